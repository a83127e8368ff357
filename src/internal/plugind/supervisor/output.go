package supervisor

import (
	"bytes"
	"time"

	"github.com/agent-core-system/agent-core-system/src/internal/core/diagnostic"
)

// output logs what a provider prints, a redacted line at a time.
type output struct {
	*supervised
	line []byte
}

func (p *supervised) newOutput() *output { return &output{supervised: p} }

func (o *output) Write(data []byte) (int, error) {
	const maxLine = 16 * diagnostic.MaxLength
	for part := range bytes.Lines(data) {
		text, ended := bytes.CutSuffix(part, []byte("\n"))
		o.line = append(o.line, text[:min(len(text), maxLine-len(o.line))]...)
		if !ended {
			continue
		}
		if said, ok := o.diagnostics.Take(time.Now(), string(o.line)); ok && said != "" {
			o.Logger.Info("provider said", "provider", o.id, "text", said)
		}
		o.line = o.line[:0]
	}
	return len(data), nil
}
