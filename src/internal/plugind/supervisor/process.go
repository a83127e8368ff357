package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/agent-core-system/agent-core-system/src/internal/plugind/sandbox"
	"github.com/agent-core-system/agent-core-system/src/sdk/hostlink"
)

// process is one run of a provider, as a go-plugin runner.
type process struct {
	*supervised
	generation uint64
	program    *program
	// go-plugin supplies these before Start.
	env []string
	dir string

	stdout, stderr *os.File
	startError     error

	starting sync.Mutex
	running  *sandbox.Process
	stopping bool
}

func (p *process) Start(context.Context) error {
	p.starting.Lock()
	defer p.starting.Unlock()
	if p.stopping {
		return context.Canceled
	}
	if err := p.launch(); err != nil {
		p.startError = fmt.Errorf("its program cannot be run (%w); remove it, or build it for this machine", withoutPath(err))
	} else if !p.program.unchanged() {
		p.running.Kill()
		p.startError = errors.New("its program changed while it was being started; run agent-core restart")
	}
	return p.startError
}

func (p *process) launch() error {
	spec, err := p.sandbox()
	if err != nil {
		return err
	}
	var stdout, stderr *os.File
	var stdoutErr, stderrErr error
	p.stdout, stdout, stdoutErr = os.Pipe()
	p.stderr, stderr, stderrErr = os.Pipe()
	hosts, link, linkErr := hostlink.Pair()
	defer hostlink.CloseFiles([]*os.File{stdout, stderr, hosts, link})
	if err := cmp.Or(stdoutErr, stderrErr, linkErr); err != nil {
		return err
	}
	if err := p.Linked(p.id, p.generation, hosts); err != nil {
		return err
	}
	if p.running, err = sandbox.Start(spec, stdout, stdout, stderr, p.program.file, link); err != nil {
		return err
	}
	go func() {
		// Where nothing confines, a child that got away may still hold the pipes.
		p.running.Wait()
		lastWords := time.Now().Add(100 * time.Millisecond)
		_, _ = p.stdout.SetReadDeadline(lastWords), p.stderr.SetReadDeadline(lastWords)
	}()
	return nil
}

// stop gives the process grace to exit, kills it, and waits until it is gone.
func (p *process) stop(grace time.Duration) {
	p.starting.Lock()
	p.stopping = true
	running := p.running
	p.starting.Unlock()
	if running == nil {
		return
	}
	select {
	case <-running.Done():
	case <-time.After(grace):
		running.Kill()
		running.Wait()
	}
}

// ending says how a stopped process ended.
func (p *process) ending() string {
	if p.running == nil {
		return "it never started"
	}
	switch exit := p.running.Wait(); exit.GetLimit() {
	case sandbox.LimitMemory:
		return fmt.Sprintf("it used over %d MiB of memory", maxMemory>>20)
	case sandbox.LimitProcesses:
		return fmt.Sprintf("it had over %d processes and threads", maxProcesses)
	default:
		return fmt.Sprint("exit status ", exit.GetStatus())
	}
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
	if p.running != nil {
		p.running.Wait()
	}
	return nil
}

func (p *process) Kill(context.Context) error {
	p.stop(exitGrace / 3)
	return nil
}

// ID is empty until there is something to kill.
func (p *process) ID() string {
	if p.running == nil {
		return ""
	}
	return p.id
}

func (p *process) Name() string                    { return p.id }
func (p *process) Stdout() io.ReadCloser           { return p.stdout }
func (p *process) Stderr() io.ReadCloser           { return p.stderr }
func (p *process) Diagnose(context.Context) string { return "" }
