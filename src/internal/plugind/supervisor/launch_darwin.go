package supervisor

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// launch runs the path, since macOS cannot execute an open file, and then checks
// that the path still names the file that was hashed.
func launch(cmd *exec.Cmd, _ string, program *program) error {
	cmd.Path, cmd.SysProcAttr = program.path, &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	hashed, _ := program.file.Stat()
	if now, _ := os.Stat(program.path); !os.SameFile(hashed, now) {
		_, _ = cmd.Process.Kill(), cmd.Wait()
		return errors.New("it was replaced while it was being started")
	}
	return nil
}
