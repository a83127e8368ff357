package hostlink

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// makeDirs opens a directory, first making whatever of it is missing.
func makeDirs(path string) (*os.File, error) {
	dir, err := openDir(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return dir, err
	}
	parent, err := makeDirs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	if err := unix.Mkdirat(fd(parent), filepath.Base(path), 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	_ = parent.Sync()
	return openDir(path)
}

func move(source, destination string) error {
	from, err := openDir(filepath.Dir(source))
	if err != nil {
		return err
	}
	defer from.Close()
	// Before any directory is made for it.
	if _, err := lstatAt(from, filepath.Base(source)); err != nil {
		return err
	}
	to, err := makeDirs(filepath.Dir(destination))
	if err != nil {
		return err
	}
	defer to.Close()
	if err := renameNew(from, filepath.Base(source), to, filepath.Base(destination)); err != nil {
		return err
	}
	_, _ = from.Sync(), to.Sync()
	return nil
}

// renameNew never replaces the destination, so a move loses nothing.
func renameNew(from *os.File, oldName string, to *os.File, newName string) error {
	err := renameExclusive(fd(from), oldName, fd(to), newName)
	if !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOTSUP) {
		return err
	}
	// NFS and some FUSE filesystems have no exclusive rename.
	if _, err := lstatAt(to, newName); err == nil {
		return unix.EEXIST
	}
	return unix.Renameat(fd(from), oldName, fd(to), newName)
}

func remove(ctx context.Context, path string, recursive bool) (removed uint32, err error) {
	dir, err := openDir(filepath.Dir(path))
	if err != nil {
		return 0, err
	}
	defer dir.Close()
	removed, err = removeAt(ctx, dir, path, recursive)
	_ = dir.Sync()
	return removed, err
}

// removeAt deletes path, which is in dir, and counts what it deleted.
func removeAt(ctx context.Context, dir *os.File, path string, recursive bool) (removed uint32, err error) {
	name := filepath.Base(path)
	info, err := lstatAt(dir, name)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return 0, err
	}
	flags := 0
	if info.Mode&unix.S_IFMT == unix.S_IFDIR {
		if flags = unix.AT_REMOVEDIR; recursive {
			removed, err = removeBelow(ctx, path)
		}
	}
	if err == nil {
		err = unix.Unlinkat(fd(dir), name, flags)
	}
	if err != nil {
		return removed, err
	}
	return removed + 1, nil
}

func removeBelow(ctx context.Context, path string) (removed uint32, err error) {
	dir, err := openDir(path)
	if err != nil {
		return 0, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	for i := 0; err == nil && i < len(names); i++ {
		var n uint32
		n, err = removeAt(ctx, dir, filepath.Join(path, names[i]), true)
		removed += n
	}
	return removed, err
}
