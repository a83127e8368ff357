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

// SetAside renames what has appeared in the checkouts and would run outside the
// broker, since a mount can cover only what exists. It says what it did.
func (f *Finder) SetAside(ctx context.Context, checkouts []*Checkout) (changes []string) {
	const mostTold = 20
	roots, after, repositories := make([]*os.Root, len(checkouts)), make([][]File, len(checkouts)), map[string]bool{}
	for i, c := range checkouts {
		var err error
		if roots[i], err = openRoot(c.Root); err == nil {
			defer roots[i].Close()
			after[i], err = f.findOpened(ctx, roots[i], c)
		}
		if err != nil {
			changes = append(changes, "the workspace could not be checked for new hooks and settings: "+call.AsError(err).Message)
		}
		for _, file := range after[i] {
			if file.git && path.Base(file.Path) != ".git" {
				repositories[path.Dir(c.Root+file.Path)] = true
			}
		}
	}
	for i, c := range checkouts {
		for _, file := range after[i] {
			// Git looks deeper in the tree by itself. Editors and agents look only at its top.
			live := file.git || file.linked || strings.Count(file.Path, "/") == 1
			if file.Runs && live && !c.covered(file) && (!file.git || !harmlessInGit(roots[i], file, repositories)) {
				changes = append(changes, setAside(roots[i], file.Path[1:])...)
			}
		}
	}
	if len(changes) > mostTold {
		changes = append(changes[:mostTold], fmt.Sprintf("the same goes for %d more files", len(changes)-mostTold))
	}
	return changes
}

func setAside(root *os.Root, name string) (change []string) {
	aside := name + ".held-" + strings.ToLower(call.NewShortID())
	err := root.Rename(name, aside)
	if errors.Is(err, fs.ErrPermission) {
		allow(root, path.Dir(name))
		err = root.Rename(name, aside)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil // it went with its directory
	case err != nil:
		return []string{inert.Line(fmt.Sprintf("%s is new, could run outside the sandbox, and could not be renamed (%v); ask the user to look at it", name, errors.Unwrap(err)))}
	}
	return []string{inert.Line(fmt.Sprintf("%s is new, and could run outside the sandbox, so it was renamed to %s; if it is wanted, ask the user to move it back", name, aside))}
}

// openRoot gives back the permissions that a command can take from its own workspace.
func openRoot(dir string) (*os.Root, error) {
	if info, err := os.Lstat(dir); err == nil && info.IsDir() && info.Mode()&0o500 != 0o500 {
		_ = os.Chmod(dir, info.Mode()|0o500)
	}
	return os.OpenRoot(dir)
}

// findOpened first undoes any change of permissions that would hide a directory
// from this search and not from git.
func (f *Finder) findOpened(ctx context.Context, root *os.Root, c *Checkout) (found []File, err error) {
	for tried, opened := map[string]bool{}, true; opened && err == nil; {
		found, err = f.find(ctx, c, false)
		opened = false
		for _, file := range found {
			if file.Opaque && !tried[file.Path] && !c.covered(file) {
				allow(root, file.Path[1:])
				tried[file.Path], opened = true, true
			}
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
func (c *Checkout) covered(file File) bool {
	return slices.ContainsFunc(c.Files, func(old File) bool {
		return (old.Secret || old.Runs || old.Opaque) && strings.HasPrefix(file.Path+"/", old.Path+"/")
	})
}
