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

// namesPrograms is what in a repository names programs, or says where such files
// are. The rest stays writable, or nothing could commit.
var namesPrograms = []string{"config", "config.worktree", "hooks", "commondir", "gitdir"}

// isRepository goes by content as well as name, as git does.
func isRepository(dir string, entries []fs.DirEntry) bool {
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == name })
	}
	return path.Base(dir) == ".git" || (has("HEAD") && (has("commondir") || (has("objects") && has("refs"))))
}

func holdsOnlyObjects(dir string) bool {
	return len(path.Base(dir)) == 2 && path.Base(path.Dir(dir)) == "objects"
}

// plainSetting is a line that git init, clone or remote add writes.
var plainSetting = regexp.MustCompile(`^\s*(\[(core|user|extensions|index|submodule|(remote|branch|submodule) "[\w./@+-]+")\]` +
	`|(?i:repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|objectformat|refstorage|worktree|worktreeconfig` +
	`|sparse|sparsecheckout|sparsecheckoutcone|name|email|fetch|remote|merge|mirror|active|tagopt|promisor|partialclonefilter) = [^\\\x00-\x1f]*` +
	`|url = [\w/.][\w./@+~%-]*(:[\w./@+~%-]+)*)?\s*$`)

// harmlessInGit reports whether a new file of a repository is as git itself makes
// it. One that points must point at one of the repositories, which are guarded.
func harmlessInGit(root *os.Root, f File, repositories map[string]bool) bool {
	name := f.Path[1:]
	if f.Type.IsDir() {
		hooks, err := fs.ReadDir(root.FS(), name)
		return err == nil && path.Base(name) == "hooks" && !slices.ContainsFunc(hooks, func(hook fs.DirEntry) bool { return !strings.HasSuffix(hook.Name(), ".sample") })
	}
	text, whole := readSmall(root, name)
	if !f.Type.IsRegular() || !whole {
		return false
	}
	leadsToRepository := func(prefix string) bool {
		target, ok := strings.CutPrefix(strings.TrimSuffix(text, "\n"), prefix)
		// A ".." after a name could follow a symlink.
		if ok = ok && path.Clean(target) == target; !path.IsAbs(target) {
			target = path.Join(root.Name(), path.Dir(name), target)
		}
		return ok && repositories[target]
	}
	switch path.Base(name) {
	case "config", "config.worktree":
		return !slices.ContainsFunc(strings.Split(text, "\n"), func(line string) bool { return !plainSetting.MatchString(line) })
	case "commondir":
		return leadsToRepository("")
	case ".git":
		return leadsToRepository("gitdir: ")
	}
	return path.Base(name) == "gitdir"
}

// readSmall never waits on a FIFO.
func readSmall(root *os.Root, name string) (text string, whole bool) {
	const limit = 1 << 20
	file, err := root.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return "", false
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", false
	}
	content, err := io.ReadAll(io.LimitReader(file, limit+1))
	return string(content), err == nil && len(content) <= limit
}

// HasOwnFilter reports whether a checkout has git pass files through a program
// such as git-crypt.
func (c *Checkout) HasOwnFilter() bool {
	root, err := os.OpenRoot(c.Root)
	if err != nil {
		return false
	}
	defer root.Close()
	attributes, _ := readSmall(root, ".gitattributes")
	return strings.Contains(strings.ReplaceAll(attributes, "filter=lfs", ""), "filter=")
}
