package sandbox

import (
	"os"
	"path/filepath"
	"strings"

	"google.golang.org/protobuf/proto"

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

// Cover places each of the wanted covers, which have a source with no symlinks and
// no target, wherever the mounts show that source.
func Cover(mounts, wanted []*substratev1.Mount) (covers []*substratev1.Mount) {
	// hidden holds the targets that can no longer be seen into.
	hidden, placed := map[string]bool{}, map[string]bool{}
	for _, cover := range wanted {
		readOnly := cover.GetKind() == substratev1.Mount_KIND_READ_ONLY
		for _, m := range mounts {
			rest, below := Below(string(cover.GetSource()), string(m.GetSource()))
			if !below || (m.GetKind() != substratev1.Mount_KIND_WRITE && (m.GetKind() != substratev1.Mount_KIND_READ || readOnly)) {
				continue
			}
			target := string(m.GetTarget()) + rest
			if (readOnly && placed[target]) || within(hidden, target) {
				continue
			}
			one := proto.CloneOf(cover)
			one.Target, placed[target], hidden[target] = []byte(target), true, !readOnly
			covers = append(covers, one)
		}
	}
	return covers
}

func within(dirs map[string]bool, path string) bool {
	return dirs[path] || (path != filepath.Dir(path) && within(dirs, filepath.Dir(path)))
}

// Covers makes a cover of one kind for each of the paths that exists.
func Covers(kind substratev1.Mount_Kind, paths ...string) (wanted []*substratev1.Mount) {
	for _, path := range paths {
		if _, err := os.Lstat(path); err == nil {
			wanted = append(wanted, Mount(kind, path, ""))
		}
	}
	return wanted
}

// Below returns what follows dir in path, if path is dir or lies in it.
func Below(path, dir string) (rest string, below bool) {
	rest, below = strings.CutPrefix(path, dir)
	return rest, below && (rest == "" || rest[0] == '/')
}
