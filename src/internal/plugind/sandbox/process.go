// Package sandbox runs one process, confined, under a launcher that outlasts all
// it starts. The launcher is this program again, so main must call Launch first.
// It must never run a process in a weaker tier than it was told to.
package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/agent-core-system/agent-core-system/src/internal/substrate/substratev1"
	"github.com/agent-core-system/agent-core-system/src/sdk/hostlink"
)

const (
	// launcherName is the argv[0] that makes this program a launcher.
	launcherName = "rpcplugind-sandbox"
	// ProgramFD is the descriptor at which a provider has its own program.
	ProgramFD = 3
	// MaxPorts bounds a sandbox's listeners.
	MaxPorts = 200
	// patience is how long a launcher has to start, or to clear up.
	patience = 10 * time.Second
)

// Process is a sandbox that has started.
type Process struct {
	// Sockets is the DNS socket and a listener for each port. The caller closes them.
	Sockets []*os.File

	launcher *exec.Cmd
	// control is also the lifeline: at its end of file the launcher kills everything.
	// Pdeathsig would follow a thread, and a process can clear its own.
	control *hostlink.Conn
	kill    sync.Once
	done    chan struct{}
	exit    *substratev1.Exited
}

// Start runs spec with files as its descriptors from 0 up, and no others.
func Start(spec *substratev1.Sandbox, files ...*os.File) (*Process, error) {
	p, err := startLauncher(spec.GetConfinement().GetTier())
	if err != nil {
		return nil, err
	}
	return p.run(spec, files)
}

func (p *Process) run(spec *substratev1.Sandbox, files []*os.File) (_ *Process, err error) {
	stuck := time.AfterFunc(patience, func() { _ = p.launcher.Process.Kill() })
	defer stuck.Stop()
	var first substratev1.ProcessEvent
	if err = p.control.Send(&substratev1.ProcessOrder{Kind: &substratev1.ProcessOrder_Launch{Launch: spec}}, files...); err == nil {
		p.Sockets, err = p.control.Receive(&first, MaxPorts+1)
	}
	if first.GetLaunched() {
		go p.await()
		return p, nil
	}
	p.dismiss()
	if err != nil {
		return nil, fmt.Errorf("the launcher ended with %s", p.launcher.ProcessState)
	}
	return nil, errors.New(first.GetExited().GetFailure())
}

// dismiss ends a launcher that has started nothing.
func (p *Process) dismiss() { _, _ = p.control.Close(), p.launcher.Wait() }

func startLauncher(tier substratev1.Tier) (*Process, error) {
	ours, theirs, err := hostlink.Pair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	p := &Process{done: make(chan struct{})}
	if p.control, err = hostlink.New(ours); err != nil {
		return nil, err
	}
	p.launcher = &exec.Cmd{
		Path: self(), Args: []string{launcherName}, Env: []string{"GOMAXPROCS=1"},
		ExtraFiles: []*os.File{theirs}, SysProcAttr: launcherAttributes(tier),
	}
	if err := p.launcher.Start(); err != nil {
		_ = p.control.Close()
		return nil, fmt.Errorf("starting the launcher: %w", errors.Unwrap(err))
	}
	return p, nil
}

func (p *Process) await() {
	defer p.control.Close()
	var last substratev1.ProcessEvent
	_, _ = p.control.Receive(&last, 0)
	// The launcher reports once nothing else is left, so its own slow exit holds nobody up.
	if p.exit = last.GetExited(); p.exit != nil {
		close(p.done)
		_ = p.launcher.Wait()
		return
	}
	_ = p.launcher.Wait()
	p.exit = &substratev1.Exited{Status: killed}
	close(p.done)
}

// Kill ends the process and all that it started. It does not wait.
func (p *Process) Kill() {
	p.kill.Do(func() {
		_ = p.control.CloseWrite()
		time.AfterFunc(patience, func() { _ = p.launcher.Process.Kill() })
	})
}

// Done is closed when the process and all that it started are gone.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait says how it ended.
func (p *Process) Wait() *substratev1.Exited {
	<-p.done
	return p.exit
}

// PID is the process's id outside its namespace or, failing that, its launcher's.
func (p *Process) PID() int {
	if below := descendants(p.launcher.Process.Pid); len(below) > 0 {
		return below[0].pid
	}
	return p.launcher.Process.Pid
}
