// Package diagnostic tames what a provider says about itself, on stderr or in
// a Diagnostic message, before the operator sees it. What passes through here
// must never reach a client or a decision.
package diagnostic

import (
	"regexp"
	"sync"
	"time"

	"github.com/agent-core-system/agent-core-system/src/internal/inert"
)

// Limits on one provider's diagnostics.
const (
	MaxLength = 512
	PerMinute = 120
)

var secrets = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`(?i)\b(bearer|basic)\s+\S+`), "$1 [redacted]"},
	{regexp.MustCompile(`(?i)((?:secret|token|passw(?:or)?d|credential|cookie|key)[\w-]*["']?\s*[=:]\s*)("[^"]*"|'[^']*'|\S+)`), "$1[redacted]"},
	{regexp.MustCompile(`://[^/\s@]+@`), "://[redacted]@"},
	{regexp.MustCompile(`\b(?:AKIA|ASIA|sk-|gh[pousr]_|xox[a-z]-)[\w-]{8,}|[\w+=-]{32,}`), "[redacted]"},
}

// Redact returns one short, inert line with anything shaped like a credential removed.
func Redact(text string) string {
	// Cut long first, and short last, so that no secret is cut out of recognition.
	text = inert.Cut(text, 8*MaxLength)
	for _, secret := range secrets {
		text = secret.pattern.ReplaceAllString(text, secret.with)
	}
	return inert.Cut(inert.Line(text), MaxLength)
}

// Allowance counts one provider's diagnostics. Its zero value is ready.
type Allowance struct {
	mu     sync.Mutex
	minute time.Time
	used   int
}

// Take returns text redacted, or false if the provider has said enough for now.
func (a *Allowance) Take(now time.Time, text string) (string, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if now.Sub(a.minute) >= time.Minute {
		a.minute, a.used = now, 0
	}
	switch a.used++; {
	case a.used <= PerMinute:
		return Redact(text), true
	case a.used == PerMinute+1:
		return "(too many diagnostics; the rest of this minute's are dropped)", true
	}
	return "", false
}
