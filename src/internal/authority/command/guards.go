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

// searched is a part of a checkout, and what was guarded in it before the command ran.
type searched struct {
	root, start string
	files       []guard.File
}

// guard returns the mounts that cover the guarded files of a checkout.
func (l *launch) guard(ctx context.Context, s searched, checkout *substratev1.Mount) (covers []*substratev1.Mount, err error) {
	if s.files, err = l.finder.Find(ctx, s.root, s.start); err != nil {
		return nil, err
	}
	l.searched = append(l.searched, s)
	tracked := sync.OnceValue(func() func(guard.File) bool { return guard.Tracked(l.Place.Path) })
	for _, file := range s.files {
		path, kind := s.root+file.Path, substratev1.Mount_KIND_READ_ONLY
		switch {
		case file.Type == fs.ModeSocket && l.spec.GetConfinement().GetLandlockAbi() >= sandbox.ABISockets:
			continue
		case file.Opaque || file.Type == fs.ModeSocket:
			kind = substratev1.Mount_KIND_UNREADABLE
		case file.Secret && tracked()(file):
			kind = substratev1.Mount_KIND_UNREADABLE // git would commit an empty one
		case file.Secret:
			kind = substratev1.Mount_KIND_EMPTY // programs that load a .env stop at an error
		}
		if file.Type == fs.ModeSymlink {
			checkout.Pins = append(checkout.Pins, []byte(file.Path[len(s.start):]))
			path, _ = filepath.EvalSymlinks(path)
			// A link to a directory above it would cover the workspace.
			if rest, below := sandbox.Below(path, s.root+s.start); !below || rest == "" || (file.Secret && isDir(path)) {
				continue
			}
		}
		covers = append(covers, sandbox.Mount(kind, path, path))
	}
	return covers, nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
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
		for _, file := range s.files {
			if file.Secret {
				names = append(names, inert.Line(file.Path[1:]))
			}
		}
	}
	if len(names) > shown {
		names = append(names[:shown], fmt.Sprintf("and %d more", len(names)-shown))
	}
	return strings.Join(names, ", ")
}
