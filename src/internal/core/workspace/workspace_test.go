package workspace

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
)

// tree makes directories ("d/"), links ("l->target") and files ("f=text", with $ for the root).
func tree(t *testing.T, entries ...string) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	for _, entry := range entries {
		entry = strings.ReplaceAll(entry, "$", root)
		name, target, isLink := strings.Cut(entry, "->")
		name, text, isFile := strings.Cut(name, "=")
		err = errors.Join(err, os.MkdirAll(filepath.Dir(root+"/"+name), 0o700))
		if isLink {
			err = errors.Join(err, os.Symlink(target, root+"/"+name))
		} else if isFile {
			err = errors.Join(err, os.WriteFile(root+"/"+name, []byte(text), 0o600))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func TestResolveAgreesWithTheKernel(t *testing.T) {
	root := tree(t, "a/b/c/", "b/", "a/up->..", "a/b/abs->$/b", "b/a->../a/b/c", "a/b/c/hop->../abs/a", "c->a/up/a")
	random, found := rand.New(rand.NewPCG(7, 8)), 0
	names := []string{"a", "b", "c", "..", ".", "", "up", "abs", "hop"}
	for range 20_000 {
		path := "a"
		for range random.IntN(7) {
			path += "/" + names[random.IntN(len(names))]
		}
		want, err := os.Stat(root + "/" + path)
		if err != nil {
			continue
		}
		found++
		got, err := Resolve(root, path, true)
		info, _ := os.Lstat(got)
		if plain, _ := filepath.EvalSymlinks(got); err != nil || !os.SameFile(info, want) || plain != got {
			t.Fatalf("%s resolved to %s (%v)", path, got, err)
		}
	}
	if found < 1000 {
		t.Errorf("only %d paths existed", found)
	}
}

func TestResolveOfWhatDoesNotExistYet(t *testing.T) {
	root := tree(t, "w/dangling->../out/new", "w/link->$/out", "w/loop->loop", "out/")
	for path, want := range map[string]string{
		"new/deeper/f": "/w/new/deeper/f", "dangling": "/out/new", "link/new/f": "/out/new/f", "missing/../link/f": "/out/f", "link/../f": "/f",
	} {
		if got, err := Resolve(root+"/w", path, true); got != root+want {
			t.Errorf("%s: got %s (%v), want %s", path, got, err, want)
		}
	}
	if got, _ := Resolve(root+"/w", "link/", false); got != root+"/w/link" {
		t.Errorf("the last link was followed to %s", got)
	}
	for _, path := range []string{"loop", "", "a\x00b", "~/a", strings.Repeat("a/", 3000)} {
		if got, err := Resolve(root+"/w", path, true); err == nil {
			t.Errorf("%.20q resolved to %s", path, got)
		}
	}
}

func set(root string, dirs ...string) *Set {
	s := &Set{}
	s.Protect(Guarded{Hidden: []string{root + "/home"}, ReadOnly: []string{root + "/a/bin"}})
	var all []Workspace
	for _, dir := range dirs {
		all = append(all, Workspace{ID: dir, Path: root + "/" + dir})
	}
	s.current.Store(&all)
	return s
}

func TestGuard(t *testing.T) {
	root := tree(t)
	s := set(root, "a", "ab", "a/inner")
	here := s.Owner(root + "/a")
	for _, c := range []struct {
		path   string
		access call.Access
		want   error
	}{
		{"/a/f", call.WriteAccess, nil},
		{"/nowhere/f", call.WriteAccess, nil},
		{"/a/bin/x", call.ReadAccess, nil},
		{"/a/bin/x", call.WriteAccess, call.ProtectedPath},
		{"/home/state/audit.key", call.ReadAccess, call.ProtectedPath},
		{"/ab/f", call.ReadAccess, call.OtherWorkspace},
		{"/a/inner/f", call.ReadAccess, call.OtherWorkspace},
	} {
		if _, err := s.Guard(here, root+c.path, c.access); !errors.Is(err, c.want) {
			t.Errorf("%s %s: got %v, want %v", c.access, c.path, err, c.want)
		}
	}
}

func TestDirectoryOnlySelectsAmongWorkspaces(t *testing.T) {
	root := tree(t, "a/sub/", "b/", "stranger/",
		"tree/.git=gitdir: $/a/.git/worktrees/tree\n", "a/.git/worktrees/tree/gitdir=$/tree/.git\n",
		"claims/.git=gitdir: $/a/.git/worktrees/tree\n", "a/.git/worktrees/grab/gitdir=$/stranger/.git\n")
	two, one := set(root, "a", "b"), set(root, "a")
	for _, c := range []struct {
		set    *Set
		choice Choice
		want   string
	}{
		{two, Choice{Directory: root + "/a/sub"}, "/a"},
		{two, Choice{Directory: root + "/tree"}, "/tree"},
		{two, Choice{Directory: root + "/b", Workspace: "a"}, "/b"},
		{two, Choice{Directory: root + "/b", Workspace: "a", Pinned: true}, "/a"},
		{two, Choice{Directory: root + "/tree", Workspace: "a", Pinned: true}, "/tree"},
		{two, Choice{Directory: root + "/claims"}, ""},
		{two, Choice{Directory: root + "/stranger", AnyDirectory: true}, ""},
		{two, Choice{Directory: "/"}, ""},
		{one, Choice{Directory: "/"}, "/a"},
		{one, Choice{Directory: root + "/stranger"}, ""},
		{one, Choice{Directory: root + "/stranger", Workspace: "a"}, ""},
		{one, Choice{Directory: root + "/stranger", AnyDirectory: true}, "/a"},
		{one, Choice{Workspace: "removed"}, ""},
	} {
		place, err := c.set.Select(c.choice)
		if strings.TrimPrefix(place.Root, root) != c.want || errors.Is(err, call.NoWorkspace) != (c.want == "") {
			t.Errorf("%+v: got %q (%v), want %q", c.choice, place.Root, err, c.want)
		}
	}
}

func TestPathInAnInnerWorktreeIsRelativeToThatWorktree(t *testing.T) {
	root := tree(t, "a/.trees/f/.git=gitdir: ../../.git/worktrees/f\n", "a/.git/worktrees/f/gitdir=$/a/.trees/f/.git\n")
	s := set(root, "a")
	here, _ := s.Select(Choice{Directory: root + "/a"})
	if owner, err := s.Guard(here, root+"/a/.trees/f/secret", call.ReadAccess); owner.Root != root+"/a/.trees/f" {
		t.Errorf("got %s (%v)", owner.Root, err)
	}
}
