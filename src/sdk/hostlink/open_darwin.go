package hostlink

import "golang.org/x/sys/unix"

func openNoSymlinks(path string, flag int, perm uint32) (int, error) {
	return unix.Open(path, flag|unix.O_NOFOLLOW_ANY, perm)
}

func renameExclusive(from int, oldName string, to int, newName string) error {
	return unix.RenameatxNp(from, oldName, to, newName, unix.RENAME_EXCL)
}
