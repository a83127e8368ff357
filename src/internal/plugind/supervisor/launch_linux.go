package supervisor

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
)

// launcher is one thread that never exits: the kernel sends Pdeathsig when the
// thread that forked a child ends, not the process.
var launcher = sync.OnceValue(func() chan<- func() {
	jobs := make(chan func())
	go func() {
		runtime.LockOSThread()
		for job := range jobs {
			job()
		}
	}()
	return jobs
})

// launch executes the very file that was hashed. The link gives the process its
// provider's name in ps, where it would otherwise be "3".
func launch(cmd *exec.Cmd, id string, program *program) error {
	link := filepath.Join(cmd.Dir, id)
	if err := os.Symlink("/proc/self/fd/3", link); err != nil {
		return err
	}
	cmd.Path, cmd.ExtraFiles = "./"+id, []*os.File{program.file}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	started := make(chan error)
	launcher() <- func() { started <- cmd.Start() }
	return <-started
}
