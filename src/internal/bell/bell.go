// Package bell wakes everyone who waits for a change. A ring carries no news:
// a listener must look again, and must take Next before it looks.
package bell

import "sync"

// Bell is ready at its zero value.
type Bell struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next is closed by the next Ring.
func (b *Bell) Next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

// Ring wakes the listeners.
func (b *Bell) Ring() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}
