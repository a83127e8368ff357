package workspace

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
)

const (
	maxPath  = 4096
	maxLinks = 40
	// MaxTree bounds the entries that one move or delete has judged.
	MaxTree = 200_000
)

// Within reports whether path is dir or below it. Both are clean and absolute.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

// Resolve returns what the kernel would take path to mean from base: ".." is
// applied after the symlink before it, and a dangling link means its target.
// The part that does not exist yet is kept as written.
func Resolve(base, path string, followLast bool) (string, error) {
	switch {
	case len(path) > maxPath:
		return "", call.Errorf(call.TooLarge, "a path is over the limit of %d bytes; use a shorter one", maxPath)
	case path == "" || strings.ContainsRune(path, 0):
		return "", call.Errorf(call.InvalidArguments, "the path %q is empty or holds a NUL; use \".\" for the workspace", path)
	case path == "~" || strings.HasPrefix(path, "~/"):
		return "", call.Errorf(call.InvalidArguments, "%q starts with ~, which only a shell expands; use an absolute path, or one relative to the workspace", path)
	}
	rest := path
	if !filepath.IsAbs(path) {
		rest = base + "/" + path
	}
	resolved := "/"
	for links := 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(resolved, name)
		if name == "" || name == "." || name == ".." || (!followLast && strings.Trim(rest, "/") == "") {
			resolved = next
			continue
		}
		// Any failure means "no link here". If that is wrong, or stops being
		// right, the provider's open fails, since it follows none.
		target, err := os.Readlink(next)
		if err != nil {
			resolved = next
			continue
		}
		if links++; links > maxLinks {
			return "", call.Errorf(call.InvalidArguments, "%q passes through over %d symlinks; fix the loop", path, maxLinks)
		}
		if filepath.IsAbs(target) {
			resolved = "/"
		}
		rest = target + "/" + rest
	}
	if !utf8.ValidString(resolved) {
		return "", call.Errorf(call.InvalidArguments, "%q leads to a name that is not UTF-8; rename the file", path)
	}
	return spelledOnDisk(resolved), nil
}

// Below lists, in order, everything under a resolved path, each as a suffix
// that starts with "/". It follows no symlink. What it cannot read, it refuses.
func Below(ctx context.Context, root string) ([]string, error) {
	if info, _ := os.Lstat(root); info == nil || !info.IsDir() {
		return nil, nil
	}
	var below []string
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return call.Errorf(call.InvalidArguments, "everything below %s must be judged, but: %v; fix that, or name the files one by one", root, err)
		case ctx.Err() != nil:
			return call.Errorf(call.CallCancelled, "the caller gave up while %s was being judged; nothing ran", root)
		case len(below) == MaxTree:
			return call.Errorf(call.TooLarge, "%s holds over %d entries; do it in parts", root, MaxTree)
		case path != root:
			below = append(below, path[len(root):])
		}
		return nil
	})
	return below, err
}
