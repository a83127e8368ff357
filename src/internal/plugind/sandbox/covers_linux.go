package sandbox

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/agent-core-system/agent-core-system/src/internal/substrate/substratev1"
)

// keepCovers returns a function that watches the covers for good. The kernel takes
// one away when the file under it is replaced or removed from outside, as git does
// to its config. A read-only one is put back, and any other loss ends the tree.
func (t *tree) keepCovers() (watch func(), err error) {
	table, err := unix.Open("/proc/self/mountinfo", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	return func() {
		for {
			for _, m := range t.spec.GetMounts() {
				target, kind := string(m.GetTarget()), m.GetKind()
				if kind < substratev1.Mount_KIND_READ_ONLY || isMountPoint(target) {
					continue
				}
				t.noteUncovered(m.GetTarget())
				if kind != substratev1.Mount_KIND_READ_ONLY || makeReadOnly(target) != nil {
					t.stop(LimitMounts)
					return
				}
			}
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(table), Events: unix.POLLPRI}}, -1)
		}
	}, err
}

// isMountPoint also holds for what lies in a directory that has been closed.
func isMountPoint(path string) bool {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, 0, &stat)
	return errors.Is(err, unix.EACCES) || (err == nil && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0)
}
