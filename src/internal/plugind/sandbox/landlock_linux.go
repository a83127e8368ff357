package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/agent-core-system/agent-core-system/src/internal/substrate/substratev1"
)

const (
	mayRead   = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	mayDevice = mayRead | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	// Without REFER, a move between directories fails. RESOLVE_UNIX is never given:
	// it concerns only sockets that were made outside.
	mayWrite = mayRead | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_REFER |
		unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE | unix.LANDLOCK_ACCESS_FS_MAKE_DIR |
		unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SOCK | unix.LANDLOCK_ACCESS_FS_MAKE_FIFO | unix.LANDLOCK_ACCESS_FS_MAKE_SYM
	// onFiles is the rights that a rule on a file can have.
	onFiles = mayDevice &^ unix.LANDLOCK_ACCESS_FS_READ_DIR
)

// landlockABI is 0 if the kernel has no Landlock.
func landlockABI() uint32 {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return uint32(abi)
}

// handled asks for exactly what an ABI has, so that a kernel with less refuses.
// A sandbox's own network is free to it.
func handled(abi uint32, ownNetwork bool) (attr unix.LandlockRulesetAttr) {
	attr.Handled_access_fs = unix.LANDLOCK_ACCESS_FS_REFER - 1
	for since, right := range map[uint32]uint64{
		abiRefer: unix.LANDLOCK_ACCESS_FS_REFER, abiTruncate: unix.LANDLOCK_ACCESS_FS_TRUNCATE,
		abiIoctl: unix.LANDLOCK_ACCESS_FS_IOCTL_DEV, ABISockets: unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX,
	} {
		if abi >= since {
			attr.Handled_access_fs |= right
		}
	}
	if abi >= ABIPorts && !ownNetwork {
		attr.Handled_access_net = unix.LANDLOCK_ACCESS_NET_BIND_TCP | unix.LANDLOCK_ACCESS_NET_CONNECT_TCP
	}
	if abi >= abiSignals {
		attr.Scoped = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL
	}
	return attr
}

type ruleset struct {
	fd   uintptr
	attr unix.LandlockRulesetAttr
}

func applyLandlock(spec *substratev1.Sandbox, files []*os.File) error {
	isolated := Isolated(spec.GetConfinement().GetTier())
	r := &ruleset{attr: handled(spec.GetConfinement().GetLandlockAbi(), isolated)}
	var errno unix.Errno
	if r.fd, _, errno = unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&r.attr)), unsafe.Sizeof(r.attr), 0); errno != 0 {
		return errno
	}
	defer unix.Close(int(r.fd))
	if spec.GetProvider() && len(files) > ProgramFD {
		if err := r.allowOpen(int(files[ProgramFD].Fd()), mayRead); err != nil {
			return err
		}
	}
	for path, rights := range rules(spec, isolated) {
		if err := r.allow(path, rights); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	for _, port := range spec.GetPorts() {
		const rulePort = 2
		rule := [2]uint64{unix.LANDLOCK_ACCESS_NET_CONNECT_TCP, uint64(port)}
		if err := r.add(rulePort, unsafe.Pointer(&rule)); err != nil && !isolated {
			return err
		}
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, r.fd, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// rules gives rights to paths: a mount's target in a private root, else its source.
func rules(spec *substratev1.Sandbox, isolated bool) map[string]uint64 {
	rights := map[string]uint64{}
	if isolated {
		rights = map[string]uint64{"/": unix.LANDLOCK_ACCESS_FS_READ_DIR, "/proc": mayRead, "/dev": mayDevice}
	} else if !spec.GetProvider() {
		rights["/proc"] = mayRead
	}
	var hidden []string
	for _, m := range spec.GetMounts() {
		if m.GetKind() == substratev1.Mount_KIND_UNREADABLE && !isolated {
			hidden = append(hidden, string(m.GetSource()))
		}
	}
	for _, m := range spec.GetMounts() {
		path := string(m.GetSource())
		if isolated {
			path = string(m.GetTarget())
		}
		switch kind := m.GetKind(); {
		case kind == substratev1.Mount_KIND_READ:
			for _, part := range without(path, hidden) {
				rights[part] |= mayRead
			}
		case kind == substratev1.Mount_KIND_FILE && isolated:
			rights[path] |= mayRead
		case kind == substratev1.Mount_KIND_WRITE || (kind == substratev1.Mount_KIND_SCRATCH && isolated):
			rights[path] |= mayWrite
		case kind == substratev1.Mount_KIND_DEVICE:
			rights[path] |= mayDevice
		}
	}
	return rights
}

// without splits a directory around what must stay hidden in it, since a rule
// can only add.
func without(path string, hidden []string) (parts []string) {
	if slices.Contains(hidden, path) {
		return nil
	}
	if !slices.ContainsFunc(hidden, func(h string) bool { return strings.HasPrefix(h, path+"/") }) {
		return []string{path}
	}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		if entry.Type()&os.ModeSymlink == 0 {
			parts = append(parts, without(filepath.Join(path, entry.Name()), hidden)...)
		}
	}
	return parts
}

// allow follows no symlink, which an earlier command may have put in a grant's place.
func (r *ruleset) allow(path string, rights uint64) error {
	fd, err := locate(path)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return r.allowOpen(fd, rights)
}

func (r *ruleset) allowOpen(fd int, rights uint64) error {
	if !isDirectory(fd) {
		rights &= onFiles
	}
	return r.add(unix.LANDLOCK_RULE_PATH_BENEATH, unsafe.Pointer(&unix.LandlockPathBeneathAttr{Allowed_access: rights & r.attr.Handled_access_fs, Parent_fd: int32(fd)}))
}

func (r *ruleset) add(kind uintptr, rule unsafe.Pointer) error {
	if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, r.fd, kind, uintptr(rule), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
