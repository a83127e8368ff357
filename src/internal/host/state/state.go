// Package state is the host's life, as a table. The host must never reach a
// state but by a row of it.
package state

import "sync"

// State is where the host is.
type State string

// The states.
const (
	Starting State = "starting"
	Ready    State = "ready"
	// Degraded takes calls, though something needs the operator.
	Degraded State = "degraded"
	Draining State = "draining"
	Stopped  State = "stopped"
)

// Event is something that can move the host.
type Event string

// The events.
const (
	// Started and StartedUnwell end the start-up.
	Started       Event = "started"
	StartedUnwell Event = "started unwell"
	Faulted       Event = "faulted"
	Recovered     Event = "recovered"
	StopAsked     Event = "stop asked"
	Drained       Event = "drained"
)

var table = map[State]map[Event]State{
	Starting: {Started: Ready, StartedUnwell: Degraded, StopAsked: Draining},
	Ready:    {Faulted: Degraded, StopAsked: Draining},
	Degraded: {Recovered: Ready, StopAsked: Draining},
	Draining: {Drained: Stopped},
}

// Accepts reports whether calls are admitted in this state.
func (s State) Accepts() bool { return s == Ready || s == Degraded }

// Machine is safe for concurrent use.
type Machine struct {
	mu    sync.Mutex
	state State
}

// New returns a machine that is Starting.
func New() *Machine { return &Machine{state: Starting} }

// State is the current one.
func (m *Machine) State() State {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state
}

// Fire applies an event. One that the table has no row for changes nothing.
func (m *Machine) Fire(event Event) (now State, moved bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if next, ok := table[m.state][event]; ok {
		m.state, moved = next, true
	}
	return m.state, moved
}
