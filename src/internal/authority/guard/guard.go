// Package guard finds the files in a workspace that a command must not read or
// change, and afterwards those that it must not have made. It must never follow a
// symlink out of the workspace, and never delete anything.
package guard

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sys/unix"

	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
	"github.com/agent-core-system/agent-core-system/src/internal/core/policy"
)

// Limits on a workspace.
const (
	maxFiles       = 2000
	maxDirectories = 500_000
	maxPath        = 3000
	// maxRemembered bounds the directories, of all workspaces, whose listings are kept.
	maxRemembered = 1_000_000
)

// File is a guarded file or directory.
type File struct {
	// Path is below the root, and starts with "/".
	Path string
	Type fs.FileMode
	// Secret must not be read. Runs must not be written, since it runs outside the
	// broker. Opaque is a directory that could not be searched.
	Secret, Runs, Opaque bool
}

// Finder is safe for concurrent use.
type Finder struct {
	mask, unmask []string

	mu sync.Mutex
	// known holds each root's listings, by directory. One is never changed once stored.
	known map[string]map[string]listing
}

// NewFinder takes globs to guard beside the starting policy's, and globs not to.
func NewFinder(mask, unmask []string) *Finder {
	return &Finder{mask: mask, unmask: unmask, known: map[string]map[string]listing{}}
}

// ValidGlob reports whether NewFinder can use a glob.
func ValidGlob(glob string) bool {
	return glob != "" && glob[0] != '/' && glob[0] != '~' && doublestar.ValidatePattern(glob)
}

// matches takes a glob with no slash to mean that name anywhere.
func matches(globs []string, file string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		if glob = strings.TrimSuffix(glob, "/"); !strings.Contains(glob, "/") {
			return doublestar.MatchUnvalidated(glob, path.Base(file))
		}
		return doublestar.MatchUnvalidated(strings.TrimPrefix(glob, "./"), file[1:])
	})
}

// listing is what a search needs of one directory. It is good while the directory's
// change time stands, which no program can set.
type listing struct {
	inode   uint64
	changed unix.Timespec
	files   []File
	below   []string
}

type search struct {
	*Finder
	root      string
	old, seen map[string]listing
	began     time.Time
	found     []File
}

// Find lists what is guarded at or below start, which is "" for the whole root.
// A directory comes before what is in it.
func (f *Finder) Find(ctx context.Context, root, start string) ([]File, error) {
	f.mu.Lock()
	s := &search{Finder: f, root: root, old: f.known[root+start], began: time.Now()}
	f.mu.Unlock()
	s.seen = make(map[string]listing, len(s.old))
	if err := s.visit(ctx, start); err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	remembered := 0
	for _, listings := range f.known {
		remembered += len(listings)
	}
	if remembered > maxRemembered {
		clear(f.known)
	}
	f.known[root+start] = s.seen
	return s.found, nil
}

func (s *search) visit(ctx context.Context, dir string) error {
	l, err := s.list(dir)
	switch {
	case ctx.Err() != nil:
		return call.Errorf(call.CallCancelled, "the command was stopped before it started")
	case len(s.seen) > maxDirectories:
		return call.Errorf(call.TooLarge, "the workspace has over %d directories to search for guarded files; the operator can list the big ones in exec.unmask", maxDirectories)
	case err != nil && dir == "":
		return call.Errorf(call.CannotStart, "the workspace cannot be searched for guarded files (%v); ask the user to restore it", err)
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR):
		return nil
	case err != nil:
		l.files = []File{{Path: dir, Type: fs.ModeDir, Opaque: true}}
	}
	if s.found = append(s.found, l.files...); len(s.found) > maxFiles {
		return call.Errorf(call.TooLarge, "the workspace has over %d guarded files, such as %s; the operator can list the harmless ones in exec.unmask", maxFiles, s.found[maxFiles].Path[1:])
	}
	for _, below := range l.below {
		if err := s.visit(ctx, below); err != nil {
			return err
		}
	}
	return nil
}

func (s *search) list(dir string) (l listing, err error) {
	var stat unix.Stat_t
	if err := unix.Lstat(s.root+dir, &stat); err != nil {
		return l, err
	}
	if l = s.old[dir]; l.inode != stat.Ino || l.changed != stat.Ctim {
		if l, err = s.read(dir); err != nil {
			return listing{}, err
		}
		// A change within the same tick of the filesystem's clock would not show.
		if s.began.Sub(time.Unix(stat.Ctim.Unix())) > 2*time.Second {
			l.inode, l.changed = stat.Ino, stat.Ctim
		}
	}
	s.seen[dir] = l
	return l, nil
}

func (s *search) read(dir string) (l listing, err error) {
	if len(dir) > maxPath {
		return l, unix.ENAMETOOLONG
	}
	file, err := os.OpenFile(s.root+dir, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return l, err
	}
	defer file.Close()
	entries, err := file.ReadDir(-1)
	if err := errors.Join(err, unix.Access(file.Name(), unix.X_OK)); err != nil {
		return l, err
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	for _, entry := range entries {
		f, enter := s.classify(File{Path: dir + "/" + entry.Name(), Type: entry.Type()})
		if f.Secret || f.Runs || f.Type == fs.ModeSocket {
			l.files = append(l.files, f)
		}
		if enter {
			l.below = append(l.below, f.Path)
		}
	}
	return l, nil
}

// classify says how a file is guarded, and whether to look inside it.
func (f *Finder) classify(file File) (_ File, enter bool) {
	isDir := file.Type.IsDir()
	if matches(f.unmask, file.Path) {
		return File{}, false
	}
	if _, inside, inGit := strings.Cut(file.Path, "/.git/"); inGit {
		file.Runs, enter = classifyInGit(inside)
		return file, enter && isDir
	}
	if isDir && path.Base(file.Path) == ".git" {
		return file, true
	}
	file.Secret, file.Runs = policy.Guarded(file.Path)
	// A directory is secret if all in it would be: a virtual environment may be called .env.
	if isDir {
		secret, runs := policy.Guarded(file.Path + "/x")
		file.Secret, file.Runs = secret, file.Runs || runs
	}
	file.Secret = file.Secret || matches(f.mask, file.Path)
	// Packages are full of test keys and CA bundles, which are nobody's secret.
	installed := slices.Contains([]string{"node_modules", "site-packages"}, path.Base(file.Path))
	return file, isDir && !file.Secret && !installed
}
