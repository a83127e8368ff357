package hostlink

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/agent-core-system/agent-core-system/src/sdk/providerv1"
)

// Perform does a file request, and decides nothing. The host resolved every
// symlink before it judged the path, so one that is there now fails with ELOOP.
// No directory descriptor is ever returned: ".." would lead out of any sandbox.
func Perform(ctx context.Context, request *providerv1.FileRequest) (answer *providerv1.FileAnswer, files []*os.File) {
	answer, path := &providerv1.FileAnswer{}, string(request.GetPath())
	var err error
	switch action := request.GetAction(); action {
	case providerv1.FileRequest_ACTION_OPEN:
		var file *os.File
		if file, err = openRegular(path, os.O_RDONLY, 0); err == nil {
			files = []*os.File{file}
		}
	case providerv1.FileRequest_ACTION_STAT:
		answer.Entries, err = stat(path)
	case providerv1.FileRequest_ACTION_LIST:
		answer.Entries, err = list(path)
	case providerv1.FileRequest_ACTION_WRITE:
		err = replace(ctx, path, request.GetContent())
	case providerv1.FileRequest_ACTION_APPEND:
		err = appendTo(path, request.GetContent())
	case providerv1.FileRequest_ACTION_MAKE_DIRECTORY:
		var dir *os.File
		if dir, err = makeDirs(path); err == nil {
			err = dir.Close()
		}
	case providerv1.FileRequest_ACTION_MOVE:
		err = move(path, string(request.GetDestination()))
	case providerv1.FileRequest_ACTION_REMOVE, providerv1.FileRequest_ACTION_REMOVE_TREE:
		answer.Removed, err = remove(ctx, path, action == providerv1.FileRequest_ACTION_REMOVE_TREE)
	default:
		err = unix.ENOSYS
	}
	switch errno, numbered := errors.AsType[unix.Errno](err); {
	case numbered:
		answer.Errno = uint32(errno)
	case err != nil && ctx.Err() != nil:
		answer.Errno = uint32(unix.ECANCELED)
	case err != nil:
		answer.Errno = uint32(unix.EIO)
	}
	return answer, files
}

// open never waits on a FIFO.
func open(path string, flag int, perm uint32) (*os.File, error) {
	for {
		fd, err := openNoSymlinks(path, flag|unix.O_CLOEXEC|unix.O_NONBLOCK|unix.O_NOCTTY, perm)
		if err == nil {
			return os.NewFile(uintptr(fd), path), nil
		} else if !errors.Is(err, unix.EINTR) {
			return nil, err
		}
	}
}

func openDir(path string) (*os.File, error) { return open(path, os.O_RDONLY|unix.O_DIRECTORY, 0) }

// openRegular refuses devices and pipes, which could block or never end, with ENXIO.
func openRegular(path string, flag int, perm uint32) (*os.File, error) {
	file, err := open(path, flag, perm)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = unix.EISDIR
	case !info.Mode().IsRegular():
		err = unix.ENXIO
	default:
		return file, nil
	}
	_ = file.Close()
	return nil, err
}

func fd(file *os.File) int { return int(file.Fd()) }

func lstatAt(dir *os.File, name string) (stat unix.Stat_t, err error) {
	err = unix.Fstatat(fd(dir), name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return stat, err
}

func stat(path string) ([]*providerv1.FileEntry, error) {
	dir, err := openDir(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	info, err := lstatAt(dir, filepath.Base(path))
	if err != nil {
		return nil, err
	}
	entry := &providerv1.FileEntry{Name: []byte(filepath.Base(path)), Size: info.Size, Permissions: uint32(info.Mode & 0o7777), ModifiedUnixNs: info.Mtim.Nano()} //nolint:unconvert // Mode is narrower on macOS
	switch info.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		entry.Type = providerv1.FileEntry_TYPE_FILE
	case unix.S_IFDIR:
		entry.Type = providerv1.FileEntry_TYPE_DIRECTORY
	case unix.S_IFLNK:
		entry.Type = providerv1.FileEntry_TYPE_SYMLINK
	}
	return []*providerv1.FileEntry{entry}, nil
}

var entryTypes = map[fs.FileMode]providerv1.FileEntry_Type{
	0: providerv1.FileEntry_TYPE_FILE, fs.ModeDir: providerv1.FileEntry_TYPE_DIRECTORY, fs.ModeSymlink: providerv1.FileEntry_TYPE_SYMLINK,
}

// list fails with E2BIG for a directory whose names would not fit in a message.
func list(path string) (entries []*providerv1.FileEntry, err error) {
	const batch, overhead = 1024, 8
	dir, err := openDir(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	for size := 0; size <= providerv1.MaxWrite; {
		found, err := dir.ReadDir(batch)
		if errors.Is(err, io.EOF) {
			slices.SortFunc(entries, func(a, b *providerv1.FileEntry) int { return bytes.Compare(a.GetName(), b.GetName()) })
			return entries, nil
		} else if err != nil {
			return nil, err
		}
		for _, f := range found {
			if size += len(f.Name()) + overhead; !strings.HasPrefix(f.Name(), temporaryPrefix) {
				entries = append(entries, &providerv1.FileEntry{Name: []byte(f.Name()), Type: entryTypes[f.Type()]})
			}
		}
	}
	return nil, unix.E2BIG
}
