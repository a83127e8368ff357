package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-plugin"
)

// process is one run of a provider, as a go-plugin runner.
type process struct {
	id      string
	program *program
	// go-plugin supplies these before Start.
	env []string
	dir string

	stdout, stderr *os.File
	startError     error
	exited         chan struct{}

	mu       sync.Mutex
	cmd      *exec.Cmd
	stopping bool
}

func newProcess(id string, program *program) *process {
	return &process{id: id, program: program, exited: make(chan struct{})}
}

func (p *process) Start(context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopping {
		return context.Canceled
	}
	if err := p.start(); err != nil {
		p.startError = fmt.Errorf("its program cannot be run (%w); remove it, or build it for this machine", withoutPath(err))
		return p.startError
	}
	go p.reap()
	if !p.program.unchanged() {
		p.killGroup()
		p.startError = errors.New("its program changed while it was being started; run agent-core restart")
	}
	return p.startError
}

func (p *process) start() (err error) {
	// The provider works in its socket directory, so its address is short.
	cmd := &exec.Cmd{Args: []string{p.program.path}, Dir: p.dir, Env: append(p.env, "PATH=/usr/bin:/bin", plugin.EnvUnixSocketDir+"=.")}
	var stdout, stderr *os.File
	if p.stdout, stdout, err = os.Pipe(); err != nil {
		return err
	}
	defer stdout.Close()
	if p.stderr, stderr, err = os.Pipe(); err != nil {
		return err
	}
	defer stderr.Close()
	cmd.Stdout, cmd.Stderr = stdout, stderr
	if err := launch(cmd, p.id, p.program); err != nil {
		return err
	}
	p.cmd = cmd
	return nil
}

// reap ends the provider's children with it, and its pipes too, in case one
// that left the group still holds them.
func (p *process) reap() {
	_ = p.cmd.Wait()
	p.mu.Lock()
	p.killGroup()
	close(p.exited)
	p.mu.Unlock()
	lastWords := time.Now().Add(100 * time.Millisecond)
	_, _ = p.stdout.SetReadDeadline(lastWords), p.stderr.SetReadDeadline(lastWords)
}

// killGroup does nothing once the process is reaped, since its id may be another's.
func (p *process) killGroup() {
	select {
	case <-p.exited:
	default:
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
		_ = p.cmd.Process.Kill()
	}
}

// stop gives the process grace to exit, kills it, and waits until it is gone.
func (p *process) stop(grace time.Duration) {
	p.mu.Lock()
	p.stopping = true
	started := p.cmd != nil
	p.mu.Unlock()
	if !started {
		return
	}
	select {
	case <-p.exited:
	case <-time.After(grace):
		p.mu.Lock()
		p.killGroup()
		p.mu.Unlock()
		<-p.exited
	}
}

// ending says how a stopped process ended.
func (p *process) ending() string {
	if p.cmd == nil {
		return "it never started"
	}
	return p.cmd.ProcessState.String()
}

func (p *process) ended() error {
	return fmt.Errorf("its process ended (%s); see agent-core logs", p.ending())
}

func (p *process) cleanUp() {
	p.stop(0)
	_, _ = p.stdout.Close(), p.stderr.Close()
	if p.dir != "" {
		_, _ = os.RemoveAll(p.dir), os.Remove(p.socket())
	}
}

func (p *process) socket() string { return p.dir + ".sock" }

// PluginToHost moves the provider's socket out of its reach before looking at it.
// go-plugin would dial whatever address, or symlink, the provider names.
func (p *process) PluginToHost(network, address string) (string, string, error) {
	name := filepath.Clean(address)
	if network != "unix" || name != filepath.Base(name) || name == "." || !filepath.IsLocal(name) {
		return "", "", errors.New("the address is not a socket in the provider's directory")
	}
	if err := os.Rename(filepath.Join(p.dir, name), p.socket()); err != nil {
		return "", "", err
	}
	info, err := os.Lstat(p.socket())
	if err != nil || info.Mode().Type() != fs.ModeSocket || info.Sys().(*syscall.Stat_t).Nlink != 1 {
		return "", "", errors.Join(errors.New("the address is not the provider's own socket"), os.RemoveAll(p.socket()))
	}
	return network, p.socket(), nil
}

func (p *process) HostToPlugin(string, string) (string, string, error) {
	return "", "", errors.ErrUnsupported // everything shares the one connection
}

func (p *process) Wait(context.Context) error {
	<-p.exited
	return nil
}

func (p *process) Kill(context.Context) error {
	p.stop(exitGrace / 3)
	return nil
}

func (p *process) ID() string {
	if p.cmd == nil {
		return ""
	}
	return strconv.Itoa(p.cmd.Process.Pid)
}

func (p *process) Name() string                    { return p.id }
func (p *process) Stdout() io.ReadCloser           { return p.stdout }
func (p *process) Stderr() io.ReadCloser           { return p.stderr }
func (p *process) Diagnose(context.Context) string { return "" }
