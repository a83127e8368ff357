package envelope

import (
	"os"

	"github.com/agent-core-system/agent-core-system/src/sdk/providerv1"
)

// Flight is an envelope on its way or at work. Nothing sent through it can start work.
type Flight interface {
	// Messages carries progress, output and requests. When the reader lags,
	// progress and output are dropped, and requests are answered busy.
	Messages() <-chan *providerv1.ProviderMessage
	// LinkRequests carries those that came over the provider's link.
	LinkRequests() <-chan LinkRequest
	// Landed carries one Landing.
	Landed() <-chan Landing
	Answer(*providerv1.Answer)
	Cancel()
	// Close forgets the call.
	Close()
}

// LinkRequest is a request whose answer can carry descriptors.
type LinkRequest struct {
	*providerv1.Request
	// Reply sends copies of the files, and may wait for the provider to read.
	Reply func(answer *providerv1.Answer, files ...*os.File)
}

// Landing is the end of a flight.
type Landing struct {
	// Result is nil if the provider went away first.
	Result *providerv1.Result
	// Undelivered means that the provider never got the envelope.
	Undelivered bool
}
