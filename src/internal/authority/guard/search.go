package guard

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
)

// Limits on a workspace.
const (
	maxFiles       = 2000
	maxDirectories = 500_000
	maxPath        = 3000
	// maxRemembered bounds the directories, of all workspaces, whose listings are kept.
	maxRemembered = 1_000_000
)

// Checkout is a directory to search, and what was guarded in it before a command ran.
type Checkout struct {
	// Start is the part of Root that a command sees: "" for all of it.
	Root, Start string
	// Files has a directory before what is in it.
	Files []File
}

// directory is what a search found in one, and is never changed once returned. Its
// own entries are good while its stamp stands, which holds a time that no program can set.
type directory struct {
	path string
	// runs means that it is, or lies in, one that is read-only.
	runs  bool
	stamp stamp
	files []File
	below []*directory
	// size counts it and the directories below, and guarded their files.
	size, guarded int
}

type stamp struct {
	inode   uint64
	changed unix.Timespec
}

type search struct {
	*Finder
	root    *os.File
	rootFD  int
	limited bool
	began   time.Time
	visited atomic.Int32
	// helpers has room for each goroutine that may join in.
	helpers chan struct{}
}

// Find fills in a checkout's files.
func (f *Finder) Find(ctx context.Context, c *Checkout) (err error) {
	if c.Files, err = f.find(ctx, c, true); len(c.Files) > maxFiles {
		return call.Errorf(call.TooLarge, "the workspace has over %d guarded files, such as %s; the operator can list the harmless ones in exec.unmask", maxFiles, c.Files[maxFiles].Path[1:])
	}
	f.showPlainNpmrc(c)
	return err
}

func (f *Finder) find(ctx context.Context, c *Checkout, limited bool) ([]File, error) {
	root, err := os.OpenFile(c.Root, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, unsearchable(errors.Unwrap(err))
	}
	defer root.Close()
	s := &search{Finder: f, root: root, rootFD: int(root.Fd()), limited: limited, began: time.Now(), helpers: make(chan struct{}, min(runtime.GOMAXPROCS(0), 8)-1)}
	f.mu.Lock()
	old := cmp.Or(f.known[c.Root+c.Start], &directory{path: c.Start})
	f.mu.Unlock()
	top := s.visit(ctx, old)
	switch {
	case ctx.Err() != nil:
		return nil, call.Errorf(call.CallCancelled, "the command was stopped before it started")
	case s.tooMany():
		return nil, call.Errorf(call.TooLarge, "the workspace has over %d directories to search for guarded files; the operator can list the big ones in exec.unmask", maxDirectories)
	case len(top.files) > 0 && top.files[0].Path == "":
		return nil, unsearchable(fs.ErrPermission)
	}
	f.remember(c.Root+c.Start, top)
	return followLinks(c, top.collect(nil)), nil
}

func unsearchable(err error) error {
	return call.Errorf(call.CannotStart, "the workspace cannot be searched for guarded files (%v); ask the user to restore it", err)
}

func (f *Finder) remember(key string, top *directory) {
	f.mu.Lock()
	defer f.mu.Unlock()
	remembered := 0
	for _, known := range f.known {
		remembered += known.size
	}
	if remembered > maxRemembered {
		clear(f.known)
	}
	f.known[key] = top
}

func (d *directory) collect(files []File) []File {
	files = append(files, d.files...)
	for _, below := range d.below {
		if below.guarded > 0 {
			files = below.collect(files)
		}
	}
	return files
}

// followLinks guards what a guarded link leads to, as far as the command could reach it.
func followLinks(c *Checkout, files []File) []File {
	for _, link := range files {
		if link.Type != fs.ModeSymlink {
			continue
		}
		target, _ := filepath.EvalSymlinks(c.Root + link.Path)
		info, err := os.Lstat(target)
		if err == nil && strings.HasPrefix(target, c.Root+c.Start+"/") && (!link.Secret || !info.IsDir()) {
			files = append(files, File{Path: target[len(c.Root):], Type: info.Mode().Type(), Secret: link.Secret, Runs: link.Runs, linked: true})
		}
	}
	return files
}

func (s *search) tooMany() bool { return s.limited && s.visited.Load() > maxDirectories }

// visit brings a directory up to date, and returns the same one if nothing has changed.
func (s *search) visit(ctx context.Context, old *directory) *directory {
	if s.visited.Add(1); ctx.Err() != nil || s.tooMany() {
		return old
	}
	d, err := s.list(old)
	if err != nil {
		d = &directory{path: old.path, runs: old.runs}
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENOTDIR) {
			d.files = []File{{Path: d.path, Type: fs.ModeDir, Opaque: true}}
		}
	}
	below := s.visitAll(ctx, d.below)
	if d == old && slices.Equal(below, old.below) {
		return old
	}
	next := &directory{d.path, d.runs, d.stamp, d.files, below, 1, len(d.files)}
	for _, b := range below {
		next.size, next.guarded = next.size+b.size, next.guarded+b.guarded
	}
	return next
}

func (s *search) visitAll(ctx context.Context, old []*directory) []*directory {
	const worthAGoroutine = 16
	if len(old) == 0 {
		return nil
	}
	now := make([]*directory, len(old))
	var helping sync.WaitGroup
	for i, d := range old {
		helpers := s.helpers
		if d.size > 0 && d.size < worthAGoroutine {
			helpers = nil
		}
		select {
		case helpers <- struct{}{}:
			helping.Go(func() {
				now[i] = s.visit(ctx, d)
				<-s.helpers
			})
		default:
			now[i] = s.visit(ctx, d)
		}
	}
	helping.Wait()
	return now
}

func (s *search) list(old *directory) (*directory, error) {
	var stat unix.Stat_t
	if err := unix.Fstatat(s.rootFD, cmp.Or(strings.TrimPrefix(old.path, "/"), "."), &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return nil, err
	}
	now := stamp{stat.Ino, stat.Ctim}
	if old.stamp == now {
		return old, nil
	}
	if !searchable(s.root.Name()+old.path, &stat) {
		return nil, fs.ErrPermission
	}
	d, err := s.read(old)
	// A change within the same tick of the filesystem's clock would not show.
	if err == nil && s.began.Sub(time.Unix(stat.Ctim.Unix())) > 2*time.Second {
		d.stamp = now
	}
	return d, err
}

// searchable answers for a sandbox, in which root has only the rights of a mode.
func searchable(path string, stat *unix.Stat_t) bool {
	switch {
	case len(path) > maxPath:
		return false
	case os.Geteuid() != 0:
		return unix.Access(path, unix.X_OK) == nil
	case stat.Uid == 0:
		return stat.Mode&0o100 != 0
	case int(stat.Gid) == os.Getegid():
		return stat.Mode&0o010 != 0
	}
	return stat.Mode&0o001 != 0
}

func (s *search) read(old *directory) (*directory, error) {
	file, err := os.OpenFile(s.root.Name()+old.path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	entries, err := file.ReadDir(-1)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	d, repository := &directory{path: old.path, runs: old.runs}, isRepository(old.path, entries)
	for _, entry := range entries {
		f, enter := s.classify(d, repository, entry)
		if f.Secret || f.Runs || f.Type == fs.ModeSocket {
			d.files = append(d.files, f)
		}
		if !enter {
			continue
		}
		below := &directory{path: f.Path, runs: d.runs || f.Runs}
		i, known := slices.BinarySearchFunc(old.below, f.Path, func(b *directory, path string) int { return strings.Compare(b.path, path) })
		if known && old.below[i].runs == below.runs {
			below = old.below[i]
		}
		d.below = append(d.below, below)
	}
	return d, nil
}
