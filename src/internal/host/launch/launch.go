// Package launch starts and waits for agent-core-host on the CLI's behalf. It
// must never signal a host: it asks over the operator API, or does nothing.
package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/agent-core-system/agent-core-system/src/internal/dirlock"
	"github.com/agent-core-system/agent-core-system/src/internal/home"
	"github.com/agent-core-system/agent-core-system/src/internal/host/state"
	"github.com/agent-core-system/agent-core-system/src/sdk/client"
	"github.com/agent-core-system/agent-core-system/src/sdk/operatorv1"
)

// ErrRunning is what a host says when its home already has one.
var ErrRunning = errors.New("a host is already running")

const (
	patience = 45 * time.Second
	poll     = 10 * time.Millisecond
)

// Launcher starts the host that sits beside the running program.
type Launcher struct {
	Home     home.Dir
	Programs home.Programs
}

// Command is the host with these flags.
func (l Launcher) Command(ctx context.Context, flags ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, l.Programs.Path("agent-core-host"), flags...)
	cmd.Env = append(os.Environ(), "AGENT_CORE_HOME="+string(l.Home))
	return cmd
}

// Become replaces this process with the host.
func (l Launcher) Become(ctx context.Context, flags ...string) error {
	cmd := l.Command(ctx, flags...)
	err := syscall.Exec(cmd.Path, cmd.Args, cmd.Environ())
	return fmt.Errorf("running %s: %w; build it with make build", cmd.Path, err)
}

// Ensure returns a connection to a host that takes calls, starting a detached one
// if need be. Racing callers may each start one; the home's lock keeps just one.
func (l Launcher) Ensure(ctx context.Context, flags ...string) (*client.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var ended <-chan error
	for {
		if conn, status := l.Probe(ctx); state.State(status.GetState()).Accepts() {
			return conn, nil
		} else if conn != nil {
			_ = conn.Close()
		}
		if ended == nil && !l.Running() {
			var err error
			if ended, err = l.detach(context.WithoutCancel(ctx), flags); err != nil {
				return nil, err
			}
		}
		select {
		case err := <-ended:
			if ended = nil; !strings.Contains(err.Error(), ErrRunning.Error()) {
				return nil, err
			}
		case <-ctx.Done():
			return nil, fmt.Errorf("no host was ready in %s after %s; see agent-core logs", l.Home, patience)
		case <-time.After(poll):
		}
	}
}

// Probe returns the host's status, and the connection it came over, or nils.
func (l Launcher) Probe(ctx context.Context) (*client.Conn, *operatorv1.Status) {
	conn, err := client.Dial(ctx, string(l.Home))
	if err != nil {
		return nil, nil
	}
	status, err := conn.GetStatus(ctx, &operatorv1.GetStatusRequest{})
	if err != nil {
		_ = conn.Close()
		return nil, nil
	}
	return conn, status
}

// Running reports whether any host, in any state, has the home.
func (l Launcher) Running() bool { return dirlock.Held(l.Home.State()) }

// Replaced waits until the host that gave this status is gone, and no other is
// still starting. It returns the status of the one that took its place, if any.
func (l Launcher) Replaced(ctx context.Context, old *operatorv1.Status) (*operatorv1.Status, error) {
	for l.Running() {
		conn, status := l.Probe(ctx)
		if conn != nil {
			_ = conn.Close()
		}
		if state.State(status.GetState()).Accepts() && !status.GetStarted().AsTime().Equal(old.GetStarted().AsTime()) {
			return status, nil
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("the host (pid %d) is still stopping; see agent-core logs", old.GetPid())
		case <-time.After(poll):
		}
	}
	return nil, nil
}

// detach starts a host that outlives this process and holds none of its streams.
func (l Launcher) detach(ctx context.Context, flags []string) (ended <-chan error, err error) {
	lastWords, err := os.CreateTemp("", "agent-core-host")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(lastWords.Name())
	cmd := l.Command(ctx, append([]string{"-detached"}, flags...)...)
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = "/", lastWords, &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the host: %w; build it with make build", err), lastWords.Close())
	}
	result := make(chan error, 1)
	go func() {
		defer lastWords.Close()
		_ = cmd.Wait()
		said, _ := io.ReadAll(io.NewSectionReader(lastWords, 0, 4<<10))
		result <- fmt.Errorf("the host did not start (%s): %s", cmd.ProcessState, strings.TrimSpace(strings.TrimPrefix(string(said), "agent-core-host: ")))
	}()
	return result, nil
}
