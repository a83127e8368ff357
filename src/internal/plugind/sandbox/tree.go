package sandbox

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agent-core-system/agent-core-system/src/internal/substrate/substratev1"
)

// tree is the process that was started, and all below it.
type tree struct {
	spec  *substratev1.Sandbox
	first int

	mu sync.Mutex
	// passed is the limit that it was killed for.
	passed    string
	uncovered [][]byte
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
			t.mu.Lock()
			defer t.mu.Unlock()
			exit.Limit, exit.Uncovered = t.passed, t.uncovered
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
	LimitMounts    = "mounts"
)

func (t *tree) stop(limit string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.passed = cmp.Or(t.passed, limit)
	t.kill()
}

// noteUncovered keeps the latest few, the last one last.
func (t *tree) noteUncovered(target []byte) {
	const kept = 5
	t.mu.Lock()
	defer t.mu.Unlock()
	t.uncovered = append(slices.DeleteFunc(t.uncovered, func(known []byte) bool { return bytes.Equal(known, target) }), target)
	t.uncovered = t.uncovered[max(len(t.uncovered)-kept, 0):]
}

// watch holds the tree as a whole to its limits. No rlimit can: they bind one
// process, RLIMIT_AS stops Go and Node from starting, and cgroups need root.
func (t *tree) watch() {
	interval := 500 * time.Millisecond
	if Isolated(t.spec.GetConfinement().GetTier()) && !t.spec.GetProvider() {
		interval = 100 * time.Millisecond
	}
	debug.SetGCPercent(10) // one of these idles beside every provider
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	for look := time.Tick(interval); ; {
		select {
		case <-asked:
			t.kill()
		case <-look:
			if t.over(func(p usage) uint64 { return p.memory }) == "" {
				continue
			}
			// That counts shared pages once for each process, and a child that is
			// about to exec as large as its parent.
			time.Sleep(20 * time.Millisecond)
			if limit := t.over(usage.share); limit != "" {
				t.stop(limit)
			}
		}
	}
}

func (t *tree) over(measure func(usage) uint64) (limit string) {
	const tmpfsMagic = 0x01021994
	var threads, memory uint64
	for _, p := range descendants(os.Getpid()) {
		threads, memory = threads+p.threads, memory+measure(p)
	}
	for _, m := range t.spec.GetMounts() {
		var disk unix.Statfs_t
		if m.GetKind() == substratev1.Mount_KIND_SCRATCH && Isolated(t.spec.GetConfinement().GetTier()) && unix.Statfs(string(m.GetTarget()), &disk) == nil && disk.Type == tmpfsMagic {
			memory += (disk.Blocks - disk.Bfree) * uint64(disk.Bsize)
		}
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
