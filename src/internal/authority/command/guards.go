package command

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/agent-core-system/agent-core-system/src/internal/authority/guard"
	"github.com/agent-core-system/agent-core-system/src/internal/inert"
	"github.com/agent-core-system/agent-core-system/src/internal/plugind/sandbox"
	"github.com/agent-core-system/agent-core-system/src/internal/substrate/substratev1"
)

// maxBlank bounds a masked file that keeps its size.
const maxBlank = 256 << 10

// guard returns covers for the guarded files of a checkout.
func (l *launch) guard(ctx context.Context, c *guard.Checkout, mount *substratev1.Mount) (covers []*substratev1.Mount, err error) {
	if err := l.finder.Find(ctx, c); err != nil {
		return nil, err
	}
	l.searched = append(l.searched, c)
	// Such a filter would take precedence over ours, and git would commit a blank.
	filtered := sync.OnceValue(c.HasOwnFilter)
	for _, file := range c.Files {
		cover := sandbox.Mount(substratev1.Mount_KIND_UNREADABLE, c.Root+file.Path, "")
		switch {
		case file.Type == fs.ModeSymlink:
			mount.Pins = append(mount.Pins, []byte(file.Path[len(c.Start):]))
			continue
		case file.Type == fs.ModeSocket && l.spec.GetConfinement().GetLandlockAbi() >= sandbox.ABISockets:
			continue
		case file.Secret:
			// Programs that load a .env stop at an error, and git takes a new size or time for a change.
			if info, err := os.Lstat(c.Root + file.Path); err == nil && info.Size() <= maxBlank && !info.IsDir() && !filtered() {
				cover.Kind, cover.Size, cover.Mode = substratev1.Mount_KIND_BLANK, uint32(info.Size()), uint32(info.Mode().Perm())
				cover.ModifiedUnixNs = info.ModTime().UnixNano()
				l.blanked = append(l.blanked, file.Path)
			}
		case file.Runs || file.Plain:
			cover.Kind = substratev1.Mount_KIND_READ_ONLY
		}
		covers = append(covers, cover)
	}
	return covers, nil
}

// pin keeps each directory above a covered file in its place. Otherwise a command
// could move the file to where the next search does not look, or put another there.
func pin(mounts, covers []*substratev1.Mount) {
	for _, m := range mounts {
		if m.GetKind() != substratev1.Mount_KIND_WRITE {
			continue
		}
		pins := map[string]bool{}
		add := func(path string) {
			for ; path != "/" && path != "."; path = filepath.Dir(path) {
				pins[path] = true
			}
		}
		for _, link := range m.GetPins() {
			add(string(link))
		}
		for _, cover := range covers {
			if rest, below := sandbox.Below(string(cover.GetSource()), string(m.GetSource())); below {
				add(filepath.Dir(rest))
			}
		}
		m.Pins = nil
		for path := range pins {
			m.Pins = append(m.Pins, []byte(path))
		}
		slices.SortFunc(m.Pins, func(a, b []byte) int { return bytes.Compare(b, a) })
	}
}

// guarded names the few files of each kind that are nearest the top.
func (l *launch) guarded() (masked, readOnly []string) {
	const shown = 6
	for _, c := range l.searched {
		for _, file := range c.Files {
			switch name := inert.Line(file.Path[1:]); {
			case file.Type == fs.ModeSymlink:
			case file.Secret && len(masked) < shown:
				masked = append(masked, name)
			case (file.Runs || file.Plain) && !file.Secret && len(readOnly) < shown:
				readOnly = append(readOnly, name)
			}
		}
	}
	return masked, readOnly
}
