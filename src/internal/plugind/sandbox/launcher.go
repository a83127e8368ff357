package sandbox

import (
	"os"
	"runtime"
	"strconv"
	"syscall"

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
	watchCovers := func() {}
	if Isolated(spec.GetConfinement().GetTier()) && !spec.GetProvider() {
		if watchCovers, err = t.keepCovers(); err != nil {
			return nil, err
		}
	}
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
	go watchCovers()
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
