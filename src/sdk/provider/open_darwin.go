package provider

import "golang.org/x/sys/unix"

func openNoSymlinks(path string, flag int, perm uint32) (int, error) {
	return unix.Open(path, flag|unix.O_NOFOLLOW_ANY, perm)
}
