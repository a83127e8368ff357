package host

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agent-core-system/agent-core-system/src/internal/dirlock"
	"github.com/agent-core-system/agent-core-system/src/internal/home"
	"github.com/agent-core-system/agent-core-system/src/internal/host/launch"
)

// lockVariable names the descriptor that a restarting host keeps its home by.
const lockVariable = "AGENT_CORE_RESTART_LOCK"

// claimHome makes this process the home's only host.
func claimHome(dir home.Dir) (*os.File, error) {
	if err := dir.Make(); err != nil {
		return nil, err
	}
	if kept := keptLock(dir); kept != nil {
		return kept, nil
	}
	lock, err := dirlock.Acquire(dir.State(), 100*time.Millisecond)
	if errors.Is(err, dirlock.ErrHeld) {
		return nil, fmt.Errorf("%w in %s; use it, stop it with agent-core down, or set AGENT_CORE_HOME to another directory", launch.ErrRunning, dir)
	}
	return lock, err
}

func keptLock(dir home.Dir) *os.File {
	fd, err := strconv.Atoi(os.Getenv(lockVariable))
	_ = os.Unsetenv(lockVariable)
	var kept, state unix.Stat_t
	if err != nil || unix.Fstat(fd, &kept) != nil || unix.Stat(dir.State(), &state) != nil || kept.Dev != state.Dev || kept.Ino != state.Ino {
		return nil
	}
	if unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) != nil {
		return nil
	}
	unix.CloseOnExec(fd)
	return os.NewFile(uintptr(fd), dir.State())
}

// reexec starts again in the same process and terminal, from the program now on
// disk. It keeps the lock, so that no stdio client starts a rival in between.
func reexec(program string, lock *os.File) error {
	fd, err := unix.Dup(int(lock.Fd()))
	if err == nil {
		err = syscall.Exec(program, os.Args, append(os.Environ(), lockVariable+"="+strconv.Itoa(fd)))
	}
	return fmt.Errorf("restarting %s: %w; start it with agent-core up", program, err)
}
