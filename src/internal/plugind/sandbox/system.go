package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agent-core-system/agent-core-system/src/internal/substrate/substratev1"
)

// Mount makes a mount of any kind.
func Mount(kind substratev1.Mount_Kind, source, target string) *substratev1.Mount {
	return &substratev1.Mount{Kind: kind, Source: []byte(source), Target: []byte(target)}
}

// Devices is the harmless ones, and the links that shells expect beside them.
func Devices() (mounts []*substratev1.Mount) {
	for _, name := range []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"} {
		if _, err := os.Stat(name); err == nil {
			mounts = append(mounts, Mount(substratev1.Mount_KIND_DEVICE, name, name))
		}
	}
	for name, fd := range map[string]string{"fd": "", "stdin": "/0", "stdout": "/1", "stderr": "/2"} {
		mounts = append(mounts, Mount(substratev1.Mount_KIND_LINK, "/proc/self/fd"+fd, "/dev/"+name))
	}
	return mounts
}

// System shows, read-only, those of the machine's paths that exist and match the
// globs, with what every program needs to start. /etc is never shown whole: it
// holds keys, and root could read them.
func System(globs ...string) (mounts []*substratev1.Mount) {
	for _, glob := range append([]string{"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/etc/ld.so.cache", "/etc/alternatives", "/etc/localtime"}, globs...) {
		paths, _ := filepath.Glob(glob)
		for _, path := range paths {
			if target, err := os.Readlink(path); err == nil && filepath.Dir(path) == "/" {
				mounts = append(mounts, Mount(substratev1.Mount_KIND_LINK, target, path))
			} else if source, err := filepath.EvalSymlinks(path); err == nil {
				mounts = append(mounts, Mount(substratev1.Mount_KIND_READ, source, path))
			}
		}
	}
	return append(mounts, Devices()...)
}

// Cover returns a mount of a covering kind for each place where the mounts show one
// of the paths, which have no symlinks.
func Cover(mounts []*substratev1.Mount, kind substratev1.Mount_Kind, paths []string) (covers []*substratev1.Mount) {
	for _, m := range mounts {
		if m.GetKind() != substratev1.Mount_KIND_WRITE && (m.GetKind() != substratev1.Mount_KIND_READ || kind == substratev1.Mount_KIND_READ_ONLY) {
			continue
		}
		for _, path := range paths {
			rest, below := Below(path, string(m.GetSource()))
			if !below || slices.ContainsFunc(paths, func(other string) bool { return strings.HasPrefix(path, other+"/") && len(other) >= len(m.GetSource()) }) {
				continue
			}
			if _, err := os.Lstat(path); err == nil {
				covers = append(covers, Mount(kind, path, string(m.GetTarget())+rest))
			}
		}
	}
	return covers
}

// Below returns what follows dir in path, if path is dir or lies in it.
func Below(path, dir string) (rest string, below bool) {
	rest, below = strings.CutPrefix(path, dir)
	return rest, below && (rest == "" || rest[0] == '/')
}
