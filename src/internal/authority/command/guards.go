package command

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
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
			// Programs that load a .env stop at an error, and git takes a new size for a change.
			if info, err := os.Lstat(c.Root + file.Path); err == nil && info.Size() <= maxBlank && !info.IsDir() && !filtered() {
				cover.Kind, cover.Size, cover.Mode = substratev1.Mount_KIND_BLANK, uint32(info.Size()), uint32(info.Mode().Perm())
				l.blanked = append(l.blanked, file.Path)
			}
		case file.Runs:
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

// masked names the first few secret files.
func (l *launch) masked() string {
	const shown = 5
	var names []string
	for _, s := range l.searched {
		for _, file := range s.Files {
			if file.Secret && file.Type != fs.ModeSymlink {
				names = append(names, inert.Line(file.Path[1:]))
			}
		}
	}
	if len(names) > shown {
		names = append(names[:shown], fmt.Sprintf("and %d more", len(names)-shown))
	}
	return strings.Join(names, ", ")
}
