package guard

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
	"github.com/agent-core-system/agent-core-system/src/internal/inert"
)

// SetAside renames what has appeared since before and would run outside the broker:
// a mount can cover only what exists. Deeper in the tree only a repository's files
// count, since git looks there by itself and editors and agents do not.
func (f *Finder) SetAside(ctx context.Context, dir, start string, before []File) (changes []string) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		_ = os.Chmod(dir, 0o700) // a command can take its own directory's permissions away
		root, err = os.OpenRoot(dir)
	}
	var after []File
	if err == nil {
		defer root.Close()
		after, err = f.findOpened(ctx, root, start, before)
	}
	if err != nil {
		changes = append(changes, "the workspace could not be checked for new hooks and settings: "+call.AsError(err).Message)
	}
	for _, file := range after {
		inGit := strings.Contains(file.Path+"/", "/.git/")
		if !file.Runs || covered(file, before) || (!inGit && strings.Count(file.Path, "/") > 1) || (inGit && harmlessInGit(root, file)) {
			continue
		}
		name := file.Path[1:]
		aside := name + ".held-" + strings.ToLower(call.NewShortID())
		if err = root.Rename(name, aside); errors.Is(err, fs.ErrPermission) {
			allow(root, path.Dir(name))
			err = root.Rename(name, aside)
		}
		if err == nil {
			changes = append(changes, inert.Line(fmt.Sprintf("%s is new, and could run outside the sandbox, so it was renamed to %s; moving it back needs the user's approval", name, aside)))
		} else if !errors.Is(err, fs.ErrNotExist) {
			changes = append(changes, inert.Line(fmt.Sprintf("%s is new, could run outside the sandbox, and could not be renamed (%v); ask the user to look at it", name, errors.Unwrap(err))))
		}
	}
	return changes
}

// findOpened first undoes a change of permissions that would hide a directory from
// this search and not from git.
func (f *Finder) findOpened(ctx context.Context, root *os.Root, start string, before []File) (found []File, err error) {
	const deepest = 8
	for range deepest {
		found, err = f.Find(ctx, root.Name(), start)
		closed := slices.DeleteFunc(slices.Clone(found), func(file File) bool { return !file.Opaque || covered(file, before) })
		if len(closed) == 0 {
			break
		}
		for _, file := range closed {
			allow(root, file.Path[1:])
		}
	}
	return found, err
}

func allow(root *os.Root, dir string) {
	if info, err := root.Lstat(dir); err == nil && info.IsDir() {
		_ = root.Chmod(dir, info.Mode()|0o700)
	}
}

// covered reports whether the command saw a file only through a mount.
func covered(file File, before []File) bool {
	return slices.ContainsFunc(before, func(old File) bool {
		return (old.Secret || old.Runs || old.Opaque) && strings.HasPrefix(file.Path+"/", old.Path+"/")
	})
}
