package hostlink

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// temporaryPrefix starts the unguessable name that new content has until it is
// complete. No rule knows that name, so no listing or search may show it.
const temporaryPrefix = ".agent-core-tmp-"

// replace gives path its new content in one step: a reader, or a crash, sees the
// old file or the new one.
func replace(ctx context.Context, path string, content []byte) error {
	dir, err := makeDirs(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	name := filepath.Base(path)
	old, err := replaceable(dir, name)
	if err != nil {
		return err
	}
	// Content that replaces a private file must not be readable on the way.
	mode := uint32(0o666)
	if old != nil {
		mode = 0o600
	}
	temporary := temporaryPrefix + rand.Text()
	created, err := unix.Openat(fd(dir), temporary, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
	if err != nil {
		return err
	}
	if err = fill(os.NewFile(uintptr(created), temporary), content, old); err == nil {
		err = ctx.Err()
	}
	if err == nil {
		err = unix.Renameat(fd(dir), temporary, fd(dir), name)
	}
	if err != nil {
		_ = unix.Unlinkat(fd(dir), temporary, 0)
		return err
	}
	_ = dir.Sync() // the change is made, so this can no longer fail the call
	return nil
}

// replaceable describes the file that is about to be replaced, or is nil if
// there is none. A rename would ignore the file's own permissions.
func replaceable(dir *os.File, name string) (*unix.Stat_t, error) {
	old, err := lstatAt(dir, name)
	switch kind := old.Mode & unix.S_IFMT; {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case kind == unix.S_IFDIR:
		return nil, unix.EISDIR
	case kind == unix.S_IFLNK:
		return nil, unix.ELOOP
	case kind != unix.S_IFREG:
		return nil, unix.ENXIO
	}
	return &old, unix.Faccessat(fd(dir), name, unix.W_OK, 0)
}

func fill(file *os.File, content []byte, old *unix.Stat_t) error {
	_, err := file.Write(content)
	if err == nil && old != nil {
		// Only root can give a file away, but anyone may keep a group they are in.
		if file.Chown(int(old.Uid), int(old.Gid)) != nil {
			_ = file.Chown(-1, int(old.Gid))
		}
		err = unix.Fchmod(fd(file), uint32(old.Mode)&0o7777) //nolint:unconvert // Mode is narrower on macOS
	}
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func appendTo(path string, content []byte) error {
	file, err := openRegular(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	return fill(file, content, nil)
}
