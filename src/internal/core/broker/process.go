package broker

import (
	"context"
	"os"
	"time"

	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
	"github.com/agent-core-system/agent-core-system/src/internal/core/workspace"
	"github.com/agent-core-system/agent-core-system/src/sdk/providerv1"
)

// Commands runs what the broker has judged, confined.
type Commands interface {
	// Locate finds a command's program, or says why the command could not run.
	Locate(*Command) (program string, err error)
	// Start kills the command when ctx ends. Wait must then be called.
	Start(ctx context.Context, command *Command, gate Gate) (*Process, error)
}

// Command is a command as it was judged.
type Command struct {
	Tenant             string
	Place              workspace.Place
	Program, Directory string
	Argv               []string
	Stdin              string
	Hosts              []string
	// Secrets maps each environment variable to the name of a secret.
	Secrets map[string]string
}

// Process is a command that has started.
type Process struct {
	Stdout, Stderr *os.File
	// Wait returns when nothing of it is left.
	Wait func() Ending
}

// Ending is how a command ended.
type Ending struct {
	Status uint32
	// Stopped is set if a limit ended it.
	Stopped *call.Error
	// Changes is what became of guarded files, for the caller and the audit log.
	Changes []string
	// Masked and ReadOnly name some of those files.
	Masked, ReadOnly []string
}

// running is the command of a call.
type running struct {
	ended chan struct{}
	exit  *providerv1.Exit
}

// spawn starts the call's command, once, and returns its output streams.
func (r *run) spawn(alive context.Context, request *providerv1.Spawn) ([]*os.File, error) {
	if r.tool.Operation.GetProcess() == nil || r.spawned.Swap(true) {
		return nil, r.refuseUse("run a command", call.Errorf(call.OutsideEnvelope, "a call runs one command, and only if its operation declares a process"))
	}
	timeout := r.tool.Timeout(r.Timeout)
	if ms := request.GetTimeoutMs(); ms > 0 {
		timeout = min(timeout, time.Duration(ms)*time.Millisecond)
	}
	wanted, done := context.WithTimeout(alive, timeout)
	gate, what := &gate{run: r, alive: wanted}, "run "+r.command.Program
	process, err := r.Commands.Start(wanted, &r.command, gate)
	if err != nil {
		done()
		return nil, r.refuseUse(what, call.AsError(err))
	}
	r.Log.Enqueue(r.useEntry(what))
	p := &running{ended: make(chan struct{})}
	r.running.Store(p)
	r.children.Go(func() {
		defer done()
		defer close(p.ended)
		ending := process.Wait()
		switch {
		case ending.Stopped != nil || wanted.Err() == nil || ending.Status == 0:
		case alive.Err() != nil:
			ending.Stopped = call.Errorf(call.CallCancelled, "the command was killed")
		default:
			ending.Stopped = call.Errorf(call.DeadlineExceeded, "the command ran past its %s, and was killed; give it a longer timeout", timeout)
		}
		for _, change := range ending.Changes {
			r.Log.Enqueue(r.useEntry(change))
		}
		p.exit = &providerv1.Exit{Status: ending.Status, Stopped: ending.Stopped.Wire(), Notes: append(gate.notes(), ending.Changes...), Masked: ending.Masked, ReadOnly: ending.ReadOnly}
	})
	return []*os.File{process.Stdout, process.Stderr}, nil
}

func (r *run) awaitExit() (*providerv1.Exit, error) {
	p := r.running.Load()
	if p == nil {
		return nil, call.Errorf(call.InvalidRequest, "this call has no command to wait for; start it first")
	}
	<-p.ended
	return p.exit, nil
}
