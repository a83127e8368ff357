package filesystem

import (
	"errors"
	"io/fs"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/agent-core-system/agent-core-system/src/sdk/provider"
)

// explain gives a system error a code and a next step.
func explain(call *provider.Call, path string, err error) error {
	if _, coded := errors.AsType[*provider.Error](err); coded || err == nil {
		return err
	}
	path = shown(call, path)
	for _, known := range []struct {
		err           error
		code, message string
	}{
		{unix.ENOTEMPTY, "not_empty", "is not empty; set recursive to delete it with everything in it"},
		{fs.ErrNotExist, "not_found", "does not exist; look for it with filesystem_list or filesystem_glob"},
		{fs.ErrExist, "already_exists", "already exists; delete it first, or pick another name"},
		{fs.ErrPermission, "permission_denied", "cannot be used this way: its permissions, or its directory's, do not allow it; ask the user to change them"},
		{unix.EROFS, "permission_denied", "is on a read-only filesystem; work elsewhere"},
		{unix.EISDIR, "is_directory", "is a directory; use filesystem_list, or name a file in it"},
		{unix.ENOTDIR, "not_directory", "is not a directory, or lies below something that is not; check the path"},
		{unix.ELOOP, "path_changed", "now leads through a symlink that was not there when it was judged; nothing was done, so make the call again"},
		{unix.E2BIG, "too_large", "holds too many entries to list; name a file in it"},
		{unix.ENXIO, "not_regular", "is a device, pipe or socket; only regular files can be used"},
		{unix.ENAMETOOLONG, "invalid_arguments", "has too long a name; use a shorter one"},
		{unix.EXDEV, "cross_device", "is on another filesystem; write it there and delete the original"},
		{unix.ENOSPC, "no_space", "cannot be written because the disk is full; nothing was changed, so ask the user to free some space"},
	} {
		if errors.Is(err, known.err) {
			return provider.Errorf(known.code, "%s %s", path, known.message)
		}
	}
	return err
}

// shown is a path as the caller would give it, on one line.
func shown(call *provider.Call, path string) string {
	return oneLine(strings.TrimPrefix(path, call.Workspace+"/"))
}

// oneLine quotes a name that could pass for several.
func oneLine(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return r < ' ' }) {
		return strconv.Quote(name)
	}
	return name
}
