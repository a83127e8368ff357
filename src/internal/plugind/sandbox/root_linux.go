package sandbox

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agent-core-system/agent-core-system/src/internal/substrate/substratev1"
)

// The new root is put together on a tmpfs over a directory that every machine has.
const (
	stage   = "/dev"
	newRoot = stage + "/root"
)

const (
	writable = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly = writable | unix.MOUNT_ATTR_RDONLY
	// A device on a read-only mount still works, and root cannot change its mode.
	device = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_RDONLY
)

// enterRoot leaves this mount namespace with nothing but the spec's mounts.
func enterRoot(spec *substratev1.Sandbox) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making mounts private: %w", err)
	}
	// Sources are cloned first, since the stage hides some.
	clones := make([][]int, len(spec.GetMounts()))
	for i, m := range spec.GetMounts() {
		var err error
		if clones[i], err = cloneSource(m); err != nil {
			return fmt.Errorf("opening %s: %w", m.GetSource(), err)
		}
	}
	umask := unix.Umask(0)
	defer unix.Umask(umask)
	if err := makeStage(); err != nil {
		return fmt.Errorf("making the new root: %w", err)
	}
	for i, m := range spec.GetMounts() {
		if err := attach(m, clones[i], spec.GetMaxMemory()/2); err != nil {
			return fmt.Errorf("mounting %s: %w", m.GetTarget(), err)
		}
	}
	if err := mountKernelViews(spec.GetProvider()); err != nil {
		return fmt.Errorf("mounting a new proc: %w", err)
	}
	if err := unix.Chdir(newRoot); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("changing to the new root: %w", err)
	}
	return cmp.Or(unix.Unmount(".", unix.MNT_DETACH), unix.Chdir("/"), unix.MountSetattr(unix.AT_FDCWD, "/", 0, &unix.MountAttr{Attr_set: readOnly}))
}

func makeStage() error {
	const flags = unix.MS_NOSUID | unix.MS_NODEV
	if err := unix.Mount("tmpfs", stage, "tmpfs", flags, "mode=755"); err != nil {
		return err
	}
	return cmp.Or(
		unix.Mkdir(stage+"/empty-directory", 0o555), unix.Mknod(stage+"/empty-file", unix.S_IFREG|0o444, 0),
		unix.Mkdir(stage+"/unreadable-directory", 0), unix.Mknod(stage+"/unreadable-file", unix.S_IFREG, 0),
		unix.Mkdir(newRoot, 0o755), unix.Mount("tmpfs", newRoot, "tmpfs", flags, "mode=755"),
	)
}

// cloneSource gives a mount with pins two clones: one to hold them, and one to show.
func cloneSource(m *substratev1.Mount) (clones []int, err error) {
	attributes, hasSource := map[substratev1.Mount_Kind]uint64{
		substratev1.Mount_KIND_READ: readOnly, substratev1.Mount_KIND_WRITE: writable, substratev1.Mount_KIND_DEVICE: device,
	}[m.GetKind()]
	for hasSource && len(clones) < 1+min(len(m.GetPins()), 1) {
		tree, err := clone(string(m.GetSource()), attributes)
		if err != nil {
			return nil, err
		}
		clones = append(clones, tree)
	}
	return clones, nil
}

// locate opens a path through no symlink. One at its end is opened itself.
func locate(path string) (int, error) {
	return unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

func isDirectory(fd int) bool {
	var stat unix.Stat_t
	return unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR
}

func clone(path string, attributes uint64) (int, error) {
	source, err := locate(path)
	if err != nil {
		return -1, err
	}
	defer unix.Close(source)
	tree, err := unix.OpenTree(source, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH|unix.AT_RECURSIVE)
	if err != nil {
		return -1, err
	}
	return tree, unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attributes})
}

// place attaches a detached mount, and closes it.
func place(tree int, path string) error {
	defer unix.Close(tree)
	target, err := locate(path)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	return unix.MoveMount(tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

func attach(m *substratev1.Mount, clones []int, scratchSize uint64) error {
	target := newRoot + string(m.GetTarget())
	switch m.GetKind() {
	case substratev1.Mount_KIND_READ, substratev1.Mount_KIND_WRITE, substratev1.Mount_KIND_DEVICE:
		return attachClones(clones, target, m.GetPins())
	case substratev1.Mount_KIND_SCRATCH:
		if err := makePoint(target, true); err != nil {
			return err
		}
		return unix.Mount("tmpfs", target, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, fmt.Sprintf("mode=700,size=%d", scratchSize))
	case substratev1.Mount_KIND_FILE:
		return cmp.Or(makePoint(filepath.Dir(target), true), os.WriteFile(target, m.GetSource(), 0o644))
	case substratev1.Mount_KIND_LINK:
		return cmp.Or(makePoint(filepath.Dir(target), true), unix.Symlink(string(m.GetSource()), target))
	case substratev1.Mount_KIND_READ_ONLY:
		return makeReadOnly(target)
	case substratev1.Mount_KIND_BLANK:
		return blank(target, m)
	case substratev1.Mount_KIND_UNREADABLE:
		return cover(target, "unreadable")
	}
	return errors.ErrUnsupported
}

// attachClones pins in a layer that the last clone hides. A name that is a mount
// point anywhere in the namespace cannot be renamed or removed; and since no path
// in sight crosses these mounts, files can still be moved in and out below them.
func attachClones(clones []int, target string, pins [][]byte) error {
	if err := makePoint(target, isDirectory(clones[0])); err != nil {
		return err
	}
	if err := place(clones[0], target); err != nil || len(pins) == 0 {
		return err
	}
	for _, pin := range pins {
		if err := cover(target+string(pin), "empty"); err != nil {
			return fmt.Errorf("%s: %w", pin, err)
		}
	}
	return place(clones[1], target)
}

func makeReadOnly(target string) error {
	tree, err := clone(target, readOnly)
	if err != nil {
		return err
	}
	return place(tree, target)
}

// cover hides a file or directory behind one of the stage's.
func cover(target, with string) error {
	fd, err := locate(target)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	kind := "-file"
	if isDirectory(fd) {
		kind = "-directory"
	}
	tree, err := clone(stage+"/"+with+kind, readOnly)
	if err != nil {
		return err
	}
	return place(tree, target)
}

// blank hides a file behind a comment, in a file of the same size, mode and time.
func blank(target string, m *substratev1.Mount) error {
	size, modified := int(m.GetSize()), time.Unix(0, m.GetModifiedUnixNs())
	name := "blank-" + rand.Text()
	path, text := stage+"/"+name+"-file", "# masked by agent-core"+strings.Repeat("\n", size)
	if err := cmp.Or(os.WriteFile(path, []byte(text[:size]), os.FileMode(m.GetMode())), os.Chtimes(path, modified, modified)); err != nil {
		return err
	}
	return cover(target, name)
}

// makePoint makes whatever is missing of a mount point, through no symlink: it
// may lie in a directory that an earlier command has written.
func makePoint(path string, directory bool) error {
	if fd, err := locate(path); err == nil {
		defer unix.Close(fd)
		if isDirectory(fd) != directory {
			return unix.ENOTDIR
		}
		return nil
	} else if !errors.Is(err, unix.ENOENT) || !strings.HasPrefix(path, newRoot+"/") {
		return err
	}
	if err := makePoint(filepath.Dir(path), true); err != nil {
		return err
	}
	parent, err := locate(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer unix.Close(parent)
	if directory {
		err = unix.Mkdirat(parent, filepath.Base(path), 0o755)
	} else {
		err = unix.Mknodat(parent, filepath.Base(path), unix.S_IFREG|0o444, 0)
	}
	if errors.Is(err, unix.EEXIST) {
		return nil // another sandbox made it
	}
	return err
}

// mountKernelViews mounts /proc read-only, since root needs no capability to
// write the kernel's settings. Commands get more than its processes: without
// cpuinfo and stat, Node counts no CPUs.
func mountKernelViews(provider bool) error {
	const flags = unix.MS_NOSUID | unix.MS_NOEXEC
	options := ""
	if provider {
		options = "subset=pid"
	}
	if err := cmp.Or(makePoint(newRoot+"/proc", true), unix.Mount("proc", newRoot+"/proc", "proc", flags|unix.MS_NODEV|unix.MS_RDONLY, options)); err != nil || provider {
		return err
	}
	for _, name := range []string{"cmdline", "keys", "timer_list", "slabinfo", "vmallocinfo", "kpageflags", "kpagecount", "kpagecgroup"} {
		if err := cover(newRoot+"/proc/"+name, "empty"); err != nil && !errors.Is(err, unix.ENOENT) {
			return err
		}
	}
	// Terminals of its own, for the programs that make one. Others do without.
	_, _ = makePoint(newRoot+"/dev/pts", true), unix.Symlink("pts/ptmx", newRoot+"/dev/ptmx")
	_ = unix.Mount("devpts", newRoot+"/dev/pts", "devpts", flags, "newinstance,ptmxmode=666,max=64")
	return nil
}
