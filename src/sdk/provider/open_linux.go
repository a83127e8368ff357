package provider

import "golang.org/x/sys/unix"

func openNoSymlinks(path string, flag int, perm uint32) (int, error) {
	how := &unix.OpenHow{Flags: uint64(flag), Resolve: unix.RESOLVE_NO_SYMLINKS}
	if flag&unix.O_CREAT != 0 {
		how.Mode = uint64(perm)
	}
	return unix.Openat2(unix.AT_FDCWD, path, how)
}
