package state

import "testing"

func TestEveryStateAndEvent(t *testing.T) {
	events := []Event{Started, StartedUnwell, Faulted, Recovered, StopAsked, Drained}
	const stays State = ""
	for _, row := range []struct {
		from    State
		accepts bool
		to      [6]State
	}{
		{Starting, false, [...]State{Ready, Degraded, stays, stays, Draining, stays}},
		{Ready, true, [...]State{stays, stays, Degraded, stays, Draining, stays}},
		{Degraded, true, [...]State{stays, stays, stays, Ready, Draining, stays}},
		{Draining, false, [...]State{stays, stays, stays, stays, stays, Stopped}},
		{Stopped, false, [...]State{stays, stays, stays, stays, stays, stays}},
	} {
		if row.from.Accepts() != row.accepts {
			t.Errorf("%s accepts calls: %v", row.from, !row.accepts)
		}
		for i, event := range events {
			want := row.to[i]
			if want == stays {
				want = row.from
			}
			if got, moved := (&Machine{state: row.from}).Fire(event); got != want || moved != (row.to[i] != stays) {
				t.Errorf("%s, %s: got %s (moved: %v), want %s", row.from, event, got, moved, want)
			}
		}
	}
	if New().State() != Starting {
		t.Error("a new machine is not starting")
	}
}
