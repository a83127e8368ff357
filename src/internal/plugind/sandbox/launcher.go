package sandbox

import (
	"errors"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agent-core-system/agent-core-system/src/internal/inert"
	"github.com/agent-core-system/agent-core-system/src/internal/substrate/substratev1"
	"github.com/agent-core-system/agent-core-system/src/sdk/hostlink"
)

const (
	maxFiles = 8
	killed   = 128 + uint32(unix.SIGKILL)
)

// The main thread stays main's, so that the thread which confines itself is one
// that can end.
func init() {
	if os.Args[0] == launcherName {
		runtime.LockOSThread()
	}
}

// Launch returns at once unless this process was started as a launcher, and then never.
func Launch() {
	if os.Args[0] != launcherName {
		return
	}
	const controlFD = 3
	if control, err := hostlink.New(os.NewFile(controlFD, "control")); err == nil {
		exit, err := serve(control)
		if err != nil {
			exit = &substratev1.Exited{Failure: inert.Cut(err.Error(), 2000)}
		}
		_ = control.Send(&substratev1.ProcessEvent{Kind: &substratev1.ProcessEvent_Exited{Exited: exit}})
	}
	unix.Exit(0)
}

func serve(control *hostlink.Conn) (*substratev1.Exited, error) {
	var order substratev1.ProcessOrder
	files, err := control.Receive(&order, maxFiles)
	if err != nil {
		return nil, err
	}
	spec := order.GetLaunch()
	if err := keepDescriptorsBack(); err != nil {
		return nil, err
	}
	sockets, err := prepare(spec)
	if err != nil {
		return nil, err
	}
	if spec.GetNoInput() {
		_ = files[0].Close()
		if files[0], err = os.Open(os.DevNull); err != nil {
			return nil, err
		}
	}
	t := &tree{spec: spec}
	if t.first, err = startConfined(spec, files); err != nil {
		return nil, err
	}
	hostlink.CloseFiles(files)
	_ = control.Send(&substratev1.ProcessEvent{Kind: &substratev1.ProcessEvent_Launched{Launched: true}}, sockets...)
	hostlink.CloseFiles(sockets)
	if t.first == 0 {
		return &substratev1.Exited{}, nil
	}

	go func() {
		_, _ = control.Receive(&substratev1.ProcessOrder{}, 0)
		t.kill()
	}()
	go t.watch()
	return t.reap(), nil
}

// keepDescriptorsBack covers those that the daemon itself had inherited.
func keepDescriptorsBack() error {
	open, err := os.ReadDir(descriptorDir)
	for _, entry := range open {
		if fd, err := strconv.Atoi(entry.Name()); err == nil {
			unix.CloseOnExec(fd)
		}
	}
	return err
}

// startConfined confines one thread, and forks from it. The rest of the launcher
// stays outside those rules, where the process can neither trace nor signal it.
func startConfined(spec *substratev1.Sandbox, files []*os.File) (pid int, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // never undone, so the thread ends with this goroutine
		if err = confineThread(spec, files); err != nil || spec.GetProgram() == "" {
			return
		}
		attributes := &syscall.ProcAttr{Dir: spec.GetDir(), Env: spec.GetEnv(), Sys: &syscall.SysProcAttr{Setpgid: true}}
		for i, file := range files {
			if attributes.Files = append(attributes.Files, file.Fd()); i <= unix.Stderr {
				_ = unix.SetNonblock(int(file.Fd()), false)
			}
		}
		pid, err = syscall.ForkExec(spec.GetProgram(), spec.GetArgv(), attributes)
	}()
	<-done
	return pid, err
}

// tree is the process that was started, and all below it.
type tree struct {
	spec  *substratev1.Sandbox
	first int
	// passed is the limit that it was killed for.
	passed atomic.Pointer[string]
}

// reap returns when the first process has ended, and the rest have been killed.
func (t *tree) reap() *substratev1.Exited {
	var exit *substratev1.Exited
	for flags := 0; ; {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, flags, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			t.killGroup()
			if limit := t.passed.Load(); limit != nil {
				exit.Limit = *limit
			}
			return exit
		case pid == 0:
			t.kill()
			time.Sleep(time.Millisecond)
		case pid != t.first || exit != nil:
		case status.Signaled():
			exit, flags = &substratev1.Exited{Status: 128 + uint32(status.Signal())}, unix.WNOHANG
		default:
			exit, flags = &substratev1.Exited{Status: uint32(status.ExitStatus())}, unix.WNOHANG
		}
	}
}

func (t *tree) kill() {
	// Only the first process of a pid namespace may say "everyone".
	if Isolated(t.spec.GetConfinement().GetTier()) && os.Getpid() == 1 {
		_ = unix.Kill(-1, unix.SIGKILL)
		return
	}
	t.killGroup()
	for _, p := range descendants(os.Getpid()) {
		_ = unix.Kill(p.pid, unix.SIGKILL)
	}
}

func (t *tree) killGroup() { _ = unix.Kill(-t.first, unix.SIGKILL) }

// The limits that Exited can name.
const (
	LimitProcesses = "processes"
	LimitMemory    = "memory"
)

// watch holds the tree as a whole to its limits. No rlimit can: they bind one
// process, RLIMIT_AS stops Go and Node from starting, and cgroups need root.
func (t *tree) watch() {
	interval := 500 * time.Millisecond
	if Isolated(t.spec.GetConfinement().GetTier()) && !t.spec.GetProvider() {
		interval = 100 * time.Millisecond
	}
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	for look := time.Tick(interval); ; {
		select {
		case <-asked:
			t.kill()
		case <-look:
			if limit := t.over(); limit != "" {
				t.passed.CompareAndSwap(nil, &limit)
				t.kill()
			}
		}
	}
}

func (t *tree) over() (limit string) {
	var threads, memory uint64
	for _, p := range descendants(os.Getpid()) {
		threads, memory = threads+p.threads, memory+p.memory
	}
	switch {
	case threads > uint64(t.spec.GetMaxProcesses()):
		return LimitProcesses
	case memory > t.spec.GetMaxMemory():
		return LimitMemory
	}
	return ""
}

// usage is what one process takes up.
type usage struct {
	pid             int
	threads, memory uint64
}
