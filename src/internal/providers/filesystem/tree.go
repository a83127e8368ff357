package filesystem

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/agent-core-system/agent-core-system/src/sdk/provider"
)

func makeDirectory(_ context.Context, call *provider.Call) (provider.Result, error) {
	path := call.Path("path")
	dir, err := makeDirs(path)
	if err != nil {
		return provider.Result{}, explain(call, path, err)
	}
	return provider.Text(fmt.Sprintf("%s is a directory.", shown(call, path))), dir.Close()
}

func move(_ context.Context, call *provider.Call) (provider.Result, error) {
	source, destination := call.Path("source"), call.Path("destination")
	if source == call.Workspace || strings.HasPrefix(destination, source+"/") {
		return provider.Result{}, provider.Errorf("invalid_arguments", "the workspace cannot be moved, nor a directory into itself; pick another source or destination")
	}
	from, err := openDir(filepath.Dir(source))
	if err != nil {
		return provider.Result{}, explain(call, source, err)
	}
	defer from.Close()
	// Before any directory is made for it.
	if _, err := lstatAt(from, filepath.Base(source)); err != nil {
		return provider.Result{}, explain(call, source, err)
	}
	to, err := makeDirs(filepath.Dir(destination))
	if err != nil {
		return provider.Result{}, explain(call, destination, err)
	}
	defer to.Close()
	if err := renameNew(from, filepath.Base(source), to, filepath.Base(destination)); err != nil {
		return provider.Result{}, explain(call, destination, err)
	}
	_, _ = from.Sync(), to.Sync()
	return provider.Text(fmt.Sprintf("Moved %s to %s.", shown(call, source), shown(call, destination))), nil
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

type deleteArgs struct {
	Recursive bool `json:"recursive"`
}

func remove(ctx context.Context, call *provider.Call, args deleteArgs) (provider.Result, error) {
	path := call.Path("path")
	if path == call.Workspace {
		return provider.Result{}, provider.Errorf("invalid_arguments", "the workspace itself cannot be deleted; name what is in it")
	}
	dir, err := openDir(filepath.Dir(path))
	if err != nil {
		return provider.Result{}, explain(call, path, err)
	}
	defer dir.Close()
	removed, err := removeAt(ctx, dir, path, args.Recursive)
	_ = dir.Sync()
	switch {
	case err != nil && removed > 0:
		return provider.Result{}, provider.Errorf("partly_deleted", "%d entries below %s were deleted, and then: %v; list it to see what is left", removed, shown(call, path), err)
	case err != nil:
		return provider.Result{}, explain(call, path, err)
	case removed > 1:
		return provider.Text(fmt.Sprintf("Deleted %s and the %d entries below it.", shown(call, path), removed-1)), nil
	}
	return provider.Text(fmt.Sprintf("Deleted %s.", shown(call, path))), nil
}

// removeAt deletes path, which is in dir, and counts what it deleted.
func removeAt(ctx context.Context, dir *os.File, path string, recursive bool) (removed int, err error) {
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

func removeBelow(ctx context.Context, path string) (removed int, err error) {
	dir, err := openDir(path)
	if err != nil {
		return 0, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	for i := 0; err == nil && i < len(names); i++ {
		var n int
		n, err = removeAt(ctx, dir, filepath.Join(path, names[i]), true)
		removed += n
	}
	return removed, err
}
