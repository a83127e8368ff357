package sandbox

import (
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agent-core-system/agent-core-system/src/internal/substrate/substratev1"
)

// spareLife is short, since a spare keeps every mounted disk in use.
const spareLife = time.Minute

// Spare keeps one unused launcher waiting, in fresh namespaces, for a while after
// each start, so that the next need not wait for one. Its zero value is ready.
type Spare struct {
	mu      sync.Mutex
	waiting *spare
}

type spare struct {
	*Process
	tier substratev1.Tier
	// mounts tells when the launcher's copy of the mount table has gone stale.
	mounts int
	expiry *time.Timer
}

// Start is the package's Start, on the waiting launcher if there is a good one.
func (s *Spare) Start(spec *substratev1.Sandbox, files ...*os.File) (*Process, error) {
	tier := spec.GetConfinement().GetTier()
	defer func() { go s.refill(tier) }()
	if taken := s.take(nil); taken != nil {
		changes, err := unix.Poll([]unix.PollFd{{Fd: int32(taken.mounts), Events: unix.POLLPRI}}, 0)
		if _ = unix.Close(taken.mounts); changes == 0 && err == nil && taken.tier == tier {
			return taken.run(spec, files)
		}
		taken.dismiss()
	}
	return Start(spec, files...)
}

// take returns the waiting launcher, unless only is set and is another.
func (s *Spare) take(only *spare) *spare {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := s.waiting
	if taken == nil || (only != nil && only != taken) {
		return nil
	}
	s.waiting = nil
	taken.expiry.Stop()
	return taken
}

func (s *Spare) refill(tier substratev1.Tier) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting != nil {
		return
	}
	next := &spare{tier: tier}
	var err error
	if next.mounts, err = unix.Open("/proc/self/mountinfo", unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
		return
	}
	if next.Process, err = startLauncher(tier); err != nil {
		_ = unix.Close(next.mounts) // the next start will say why
		return
	}
	s.waiting, next.expiry = next, time.AfterFunc(spareLife, func() {
		if s.take(next) != nil {
			_ = unix.Close(next.mounts)
			next.dismiss()
		}
	})
}
