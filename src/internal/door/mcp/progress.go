package mcp

import (
	"context"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// progress sends a call's notices from a goroutine of its own, so that a client
// that stops reading cannot hold up the broker.
type progress struct {
	start   func()
	pending chan string
	sent    chan struct{}
}

func newProgress(ctx context.Context, request *sdk.CallToolRequest) *progress {
	p, token := &progress{}, request.Params.GetProgressToken()
	if token == nil {
		return p
	}
	p.start = func() {
		p.pending, p.sent = make(chan string, 64), make(chan struct{})
		go func() {
			defer close(p.sent)
			count := 0.0
			for message := range p.pending {
				count++
				_ = request.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: token, Progress: count, Message: message})
			}
		}()
	}
	return p
}

func (p *progress) send(message string) {
	if p.start != nil && p.pending == nil {
		p.start()
	}
	select {
	case p.pending <- message:
	default:
	}
}

// flush returns once no notice can follow the result.
func (p *progress) flush() {
	if p.pending != nil {
		close(p.pending)
		<-p.sent
	}
}
