// Package routes carries messages to the right generation of the right provider.
// It must never hold up one provider for another, and never send a message twice.
package routes

import (
	"context"
	"sync"

	"github.com/agent-core-system/agent-core-system/src/internal/bell"
	"github.com/agent-core-system/agent-core-system/src/sdk/providerv1"
)

// Limits on what waits for a provider that is not reading.
const (
	maxQueued      = 16 << 10
	maxQueuedBytes = 256 << 20
)

// Table is the open routes. Its zero value is ready.
type Table struct {
	mu     sync.Mutex
	routes map[string]*Route
	// idle rings when a route's last call ends.
	idle bell.Bell
}

// Route leads to one generation.
type Route struct {
	table      *Table
	provider   string
	generation uint64
	queue      chan *providerv1.HostMessage

	// The table's mutex guards these.
	queuedBytes int
	calls       map[string]bool
	operations  []string
}

// Open adds the route to a generation.
func (t *Table) Open(provider string, generation uint64) *Route {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.routes == nil {
		t.routes = map[string]*Route{}
	}
	r := &Route{table: t, provider: provider, generation: generation, queue: make(chan *providerv1.HostMessage, maxQueued), calls: map[string]bool{}}
	t.routes[provider] = r
	return r
}

// Close removes the route.
func (r *Route) Close() {
	r.table.mu.Lock()
	defer r.table.mu.Unlock()
	delete(r.table.routes, r.provider)
	r.table.idle.Ring()
}

// Deliver queues a message, and is false if the provider will never get it.
func (t *Table) Deliver(provider string, generation uint64, message *providerv1.HostMessage) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	r, size := t.routes[provider], weight(message)
	if r == nil || r.generation != generation || r.queuedBytes+size > maxQueuedBytes {
		return false
	}
	select {
	case r.queue <- message:
	default:
		return false
	}
	if r.queuedBytes += size; message.GetEnvelope() != nil {
		r.calls[message.GetCall()] = true
	} else if message.GetCancel() != nil {
		r.end(message.GetCall()) // the host has its own limit on how long it waits now
	}
	return true
}

// weight is the part of a message that can be large.
func weight(message *providerv1.HostMessage) int {
	return len(message.GetEnvelope().GetArguments()) + len(message.GetAnswer().GetHttp().GetBody())
}

// Pump sends queued messages until send fails or ctx ends.
func (r *Route) Pump(ctx context.Context, send func(*providerv1.HostMessage) error) {
	for {
		select {
		case <-ctx.Done():
			return
		case message := <-r.queue:
			if send(message) != nil {
				return
			}
			if size := weight(message); size > 0 {
				r.table.mu.Lock()
				r.queuedBytes -= size
				r.table.mu.Unlock()
			}
		}
	}
}

// Observe notes what a message from the provider means for the route.
func (r *Route) Observe(message *providerv1.ProviderMessage) {
	r.table.mu.Lock()
	defer r.table.mu.Unlock()
	if message.GetResult() != nil {
		r.end(message.GetCall())
	}
	if descriptor := message.GetAdvertise(); descriptor != nil {
		const maxShown, maxName = 10_000, 128
		r.operations = nil
		for _, op := range descriptor.GetOperations() {
			if len(op.GetName()) <= maxName && len(r.operations) < maxShown {
				r.operations = append(r.operations, op.GetName())
			}
		}
	}
}

func (r *Route) end(call string) {
	if delete(r.calls, call); len(r.calls) == 0 {
		r.table.idle.Ring()
	}
}

// Describe returns a provider's advertised operations and its calls in flight.
func (t *Table) Describe(provider string) (operations []string, calls int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r := t.routes[provider]; r != nil {
		return r.operations, len(r.calls)
	}
	return nil, 0
}

// Drain waits until no call is in flight, or ctx ends.
func (t *Table) Drain(ctx context.Context) {
	for idle := t.idle.Next(); t.busy(); idle = t.idle.Next() {
		select {
		case <-idle:
		case <-ctx.Done():
			return
		}
	}
}

func (t *Table) busy() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range t.routes {
		if len(r.calls) > 0 {
			return true
		}
	}
	return false
}
