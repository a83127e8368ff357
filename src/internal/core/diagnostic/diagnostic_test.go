package diagnostic

import (
	"strings"
	"testing"
	"time"
)

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		"Authorization: Bearer abc.def ok":                  "Authorization: Bearer [redacted] ok",
		`{"api_key": "a b", "n": 1}`:                        `{"api_key": [redacted], "n": 1}`,
		"DB_PASSWORD=hunter2 retrying":                      "DB_PASSWORD=[redacted] retrying",
		"postgres://me:hunter2@db/x":                        "postgres://[redacted]@db/x",
		"got ghp_0123456789 and " + strings.Repeat("f", 40): "got [redacted] and [redacted]",
		"a\x1b[2J\nb": `a\x1b[2J\nb`,
	} {
		if got := Redact(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := Redact(strings.Repeat("word ", 1<<20)); len(got) > MaxLength+3 {
		t.Errorf("kept %d bytes", len(got))
	}
}

func TestAllowanceRunsOutAndComesBack(t *testing.T) {
	var allowance Allowance
	now, passed := time.Now(), 0
	for range 1000 {
		if _, ok := allowance.Take(now, "x"); ok {
			passed++
		}
	}
	if _, ok := allowance.Take(now.Add(time.Minute), "x"); passed != PerMinute+1 || !ok {
		t.Errorf("%d passed, and a minute later: %v", passed, ok)
	}
}
