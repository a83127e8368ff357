// Command restrict runs a program on what looks to it like a lesser machine.
//
//	restrict mounts,landlock PROGRAM ARGUMENT...
//
// Without mounts, namespaces can be made and not used, as on Ubuntu 24.04. With
// apparmor, the setting that says so there reads 1.
package main

import (
	"cmp"
	"context"
	"log"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func main() {
	runtime.LockOSThread()
	without := os.Args[1]
	if strings.Contains(without, "apparmor") {
		again := exec.CommandContext(context.Background(), os.Args[0], append([]string{strings.Replace(without, "apparmor", "setting", 1)}, os.Args[2:]...)...)
		again.Stdout, again.Stderr = os.Stdout, os.Stderr
		again.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS, AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN},
			UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}},
		}
		if err := again.Run(); err != nil {
			log.Fatal(err)
		}
		return
	}
	if strings.Contains(without, "setting") {
		const dir = "/proc/sys/kernel"
		if err := unix.Mount("tmpfs", dir, "tmpfs", 0, ""); err != nil {
			log.Fatal(err)
		}
		if err := os.WriteFile(dir+"/apparmor_restrict_unprivileged_userns", []byte("1\n"), 0o644); err != nil {
			log.Fatal(err)
		}
	}
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}}
	for name, refusal := range map[string][2]uint32{"mounts": {unix.SYS_MOUNT, uint32(unix.EACCES)}, "landlock": {unix.SYS_LANDLOCK_CREATE_RULESET, uint32(unix.ENOSYS)}} {
		if strings.Contains(without, name) {
			filter = append(filter, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: refusal[0], Jf: 1}, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | refusal[1]})
		}
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if err := cmp.Or(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), unix.Prctl(unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(program)), 0, 0)); err != nil {
		log.Fatal(err)
	}
	runtime.KeepAlive(program)
	log.Fatal(syscall.Exec(os.Args[2], os.Args[2:], os.Environ()))
}
