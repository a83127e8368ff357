// Package workspace knows the directories that the operator registered, and
// what a path really names. It must never widen a workspace because of anything
// that a client says or can write.
package workspace

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agent-core-system/agent-core-system/src/internal/core/audit"
	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
)

// Workspace is a registered directory.
type Workspace struct {
	ID, Tenant string
	// Path has no symlinks.
	Path string
}

// Store keeps workspaces.
type Store interface {
	Workspaces(ctx context.Context) ([]Workspace, error)
	AddWorkspace(w Workspace, now time.Time) audit.Change
	RemoveWorkspace(id string, now time.Time) audit.Change
}

// Guarded is what no call may reach, whatever policy and approvals say.
type Guarded struct {
	// Hidden can be neither read nor written: the home and the runtime directory.
	Hidden []string
	// ReadOnly is our executables, the plugin directories and linked policy files.
	ReadOnly []string
}

// Set is the registered workspaces.
type Set struct {
	store   Store
	log     *audit.Log
	now     func() time.Time
	guarded atomic.Pointer[Guarded]

	change  sync.Mutex
	current atomic.Pointer[[]Workspace]
}

// Open loads the workspaces. The guarded paths must have no symlinks.
func Open(ctx context.Context, store Store, log *audit.Log, guarded Guarded, now func() time.Time) (*Set, error) {
	all, err := store.Workspaces(ctx)
	s := &Set{store: store, log: log, now: now}
	s.Protect(guarded)
	s.current.Store(&all)
	return s, err
}

// Protect replaces what is guarded.
func (s *Set) Protect(guarded Guarded) { s.guarded.Store(&guarded) }

// Guarded is what is guarded now.
func (s *Set) Guarded() Guarded { return *s.guarded.Load() }

// List returns the workspaces, which the caller must not change.
func (s *Set) List() []Workspace { return *s.current.Load() }

// ByID finds a workspace that is still registered.
func (s *Set) ByID(id string) (Workspace, bool) {
	return s.find(func(w Workspace) bool { return w.ID == id })
}

func (s *Set) byPath(path string) (Workspace, bool) {
	return s.find(func(w Workspace) bool { return w.Path == path })
}

func (s *Set) find(match func(Workspace) bool) (Workspace, bool) {
	all := s.List()
	if i := slices.IndexFunc(all, match); i >= 0 {
		return all[i], true
	}
	return Workspace{}, false
}

// Add registers an absolute directory. Adding one twice changes nothing.
func (s *Set) Add(dir, by string) (Workspace, error) {
	if !filepath.IsAbs(dir) {
		return Workspace{}, call.Errorf(call.InvalidRequest, "%q is not an absolute path; give the whole path", dir)
	}
	path, err := Resolve("/", dir, true)
	if err != nil {
		return Workspace{}, err
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return Workspace{}, call.Errorf(call.NotFound, "%s is not a directory; create it, or give another", dir)
	}
	if hidden, found := s.Exposes(path); found {
		return Workspace{}, call.Errorf(call.ProtectedPath, "%s overlaps agent-core's own directory %s; choose a project directory, or move AGENT_CORE_HOME", path, hidden)
	}

	s.change.Lock()
	defer s.change.Unlock()
	if known, ok := s.byPath(path); ok {
		return known, nil
	}
	added := Workspace{ID: call.NewID(s.now()), Tenant: call.DefaultTenant, Path: path}
	if err := s.record(audit.WorkspaceAdded, added, by, s.store.AddWorkspace(added, s.now())); err != nil {
		return Workspace{}, err
	}
	s.current.Store(new(append(slices.Clone(s.List()), added)))
	return added, nil
}

// Remove forgets a workspace. Its files are not touched.
func (s *Set) Remove(dir, by string) (Workspace, error) {
	s.change.Lock()
	defer s.change.Unlock()
	removed, ok := s.byPath(filepath.Clean(dir))
	if path, err := Resolve("/", dir, true); !ok && err == nil {
		removed, ok = s.byPath(path)
	}
	if !ok {
		return Workspace{}, call.Errorf(call.NotFound, "%s is not a workspace; see agent-core workspace list", dir)
	}
	if err := s.record(audit.WorkspaceRemoved, removed, by, s.store.RemoveWorkspace(removed.ID, s.now())); err != nil {
		return Workspace{}, err
	}
	s.current.Store(new(slices.DeleteFunc(slices.Clone(s.List()), func(w Workspace) bool { return w == removed })))
	return removed, nil
}

func (s *Set) record(kind audit.Kind, w Workspace, by string, change audit.Change) error {
	return s.log.Append(audit.Entry{
		Record: audit.Record{Kind: kind, Workspace: w.ID, By: []string{by}},
		Detail: &audit.Detail{Reach: call.Reach{Workspace: w.Path}},
		Change: change,
		Synced: true,
	})
}
