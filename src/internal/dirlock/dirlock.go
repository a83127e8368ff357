// Package dirlock lets one process own a directory. The lock is on the directory
// itself and dies with its holder, so it must never need cleaning up.
package dirlock

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// ErrHeld means that another process owns the directory.
var ErrHeld = errors.New("the directory is locked")

// Acquire locks dir until the file is closed. It tries for as long as patience,
// which must outlast another process's look with Held.
func Acquire(dir string, patience time.Duration) (*os.File, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	for giveUp := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if errors.Is(err, unix.EWOULDBLOCK) {
			if time.Now().Before(giveUp) {
				continue
			}
			err = ErrHeld
		}
		_ = file.Close()
		return nil, err
	}
}

// Held reports whether some process owns dir.
func Held(dir string) bool {
	file, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer file.Close()
	return errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
}
