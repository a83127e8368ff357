package guard

import (
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// classifyInGit leaves a repository writable, or nothing could commit, but for the
// files that name programs or say where those files are.
func classifyInGit(inside string) (runs, enter bool) {
	parent, name := path.Split(inside)
	switch {
	case parent == "" && (name == "modules" || name == "worktrees"), parent == "worktrees/", path.Base(parent) == "modules":
		return false, true
	case slices.Contains([]string{"config", "config.worktree", "hooks", "commondir", "gitdir"}, name):
		return true, false
	}
	return false, parent != "" && !slices.Contains([]string{"objects", "refs", "logs", "lfs", "rr-cache"}, name)
}

// plainSetting is a line that git init, clone or remote add writes.
var plainSetting = regexp.MustCompile(`^\s*(\[(core|user|extensions|(remote|branch|submodule) "[\w./@+-]+")\]` +
	`|(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|objectformat|refstorage` +
	`|name|email|fetch|remote|merge|active|tagOpt|promisor|partialclonefilter|worktree) = [^\\\x00-\x1f]*` +
	`|url = [\w/.][\w./@+~%-]*(:[\w./@+~%-]+)*)?\s*$`)

// harmlessInGit reports whether a new file of a repository is as git itself makes it.
func harmlessInGit(root *os.Root, f File) bool {
	name := f.Path[1:]
	if f.Type.IsDir() {
		hooks, err := fs.ReadDir(root.FS(), name)
		return err == nil && path.Base(name) == "hooks" && !slices.ContainsFunc(hooks, func(hook fs.DirEntry) bool { return !strings.HasSuffix(hook.Name(), ".sample") })
	}
	text, whole := readSmall(root, name, 1<<20)
	if !f.Type.IsRegular() || !whole {
		return false
	}
	switch path.Base(name) {
	case "config", "config.worktree":
		return !slices.ContainsFunc(strings.Split(text, "\n"), func(line string) bool { return !plainSetting.MatchString(line) })
	case "commondir":
		return text == "../..\n" && path.Base(path.Dir(path.Dir(name))) == "worktrees"
	case ".git":
		return leadsToGuardedRepository(root, name, strings.TrimSuffix(text, "\n"))
	}
	return path.Base(name) == "gitdir"
}

// leadsToGuardedRepository holds for the .git file of a worktree or submodule.
func leadsToGuardedRepository(root *os.Root, name, line string) bool {
	target, ok := strings.CutPrefix(line, "gitdir: ")
	if !ok || path.Clean(target) != target {
		return false
	}
	if !path.IsAbs(target) {
		target = path.Join(root.Name(), path.Dir(name), target)
	}
	inside, ok := strings.CutPrefix(target, root.Name()+"/.git/")
	if !ok || (!strings.HasPrefix(inside, "worktrees/") && !strings.HasPrefix(inside, "modules/")) {
		return false
	}
	for at := inside; at != "."; at = path.Dir(at) {
		info, err := root.Lstat(".git/" + at)
		if _, searched := classifyInGit(at); err != nil || !info.IsDir() || !searched {
			return false
		}
	}
	return true
}

// readSmall never waits on a FIFO.
func readSmall(root *os.Root, name string, limit int64) (text string, whole bool) {
	file, err := root.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return "", false
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", false
	}
	content, err := io.ReadAll(io.LimitReader(file, limit+1))
	return string(content), err == nil && int64(len(content)) <= limit
}

// Tracked returns a test of whether the index of the repository at dir has a path.
// It errs towards no.
func Tracked(dir string) func(File) bool {
	index := ""
	if root, err := os.OpenRoot(dir); err == nil {
		defer root.Close()
		index, _ = readSmall(root, ".git/index", 256<<20)
	}
	return func(f File) bool {
		// An entry's name follows its length.
		name := f.Path[1:]
		return strings.Contains(index, string([]byte{byte(len(name))})+name+"\x00")
	}
}
