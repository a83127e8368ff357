package attempt

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

func inet(address string) *unix.SockaddrInet4 {
	at := netip.MustParseAddrPort(address)
	return &unix.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())}
}

func withSocket(family, kind, protocol int, use func(fd int) error) error {
	fd, err := unix.Socket(family, kind, protocol)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return use(fd)
}

func init() {
	maps.Copy(attempts, map[string]func(string) error{
		"mptcp": func(address string) error {
			return withSocket(unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_MPTCP, func(fd int) error { return unix.Connect(fd, inet(address)) })
		},
		"fast-open": func(address string) error {
			return withSocket(unix.AF_INET, unix.SOCK_STREAM, 0, func(fd int) error { return unix.Sendto(fd, []byte("x"), unix.MSG_FASTOPEN, inet(address)) })
		},
		"datagram-pair": func(path string) error {
			pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
			if err != nil {
				return err
			}
			return unix.Sendto(pair[0], []byte("x"), 0, &unix.SockaddrUnix{Name: path})
		},
		"prlimit":   func(pid string) error { return unix.Prlimit(number(pid), unix.RLIMIT_CORE, nil, &unix.Rlimit{}) },
		"fchmodat2": func(path string) error { return unix.Fchmodat(unix.AT_FDCWD, path, 0o666, unix.AT_SYMLINK_NOFOLLOW) },
		"fchmod":    func(fd string) error { return unix.Fchmod(number(fd), 0o666) },
		"reopen": func(fd string) error {
			return second(os.OpenFile("/proc/self/fd/"+fd, os.O_WRONLY, 0))
		},
		// call makes a system call with arguments that mean nothing, and so is refused only if the filter does it.
		"call": func(nr string) error {
			const nonsense = ^uintptr(0) - 4096
			if _, _, errno := syscall.Syscall6(uintptr(number(nr)), nonsense, nonsense, nonsense, nonsense, nonsense, 0); errno == unix.EPERM || errno == unix.ENOSYS {
				return errno
			}
			return nil
		},
		"family": func(family string) error {
			if err := withSocket(number(family), 0xf, 0, nil); errors.Is(err, unix.EPERM) {
				return err
			}
			return nil
		},
		"namespace": func(program string) error {
			return second(syscall.ForkExec(program, []string{program}, &syscall.ProcAttr{Sys: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}}))
		},
		"capabilities": func(string) error {
			status, err := os.ReadFile("/proc/self/status")
			if strings.Contains(string(status), "CapPrm:\t0000000000000000") && strings.Contains(string(status), "NoNewPrivs:\t1") {
				return errors.New("it has none, and can gain none")
			} else if err != nil {
				panic(err)
			}
			return nil
		},
		"fork": func(count string) error {
			for i := range number(count) {
				if _, err := syscall.ForkExec("/bin/sleep", []string{"sleep", "600"}, &syscall.ProcAttr{}); err != nil {
					return fmt.Errorf("after %d: %w", i, err)
				}
			}
			return nil
		},
		"recall": recall,
	})
}

// recall searches this process's own memory for text, given backwards and in hex so
// that the question does not put it there.
func recall(backwards string) error {
	wanted, _ := hex.DecodeString(backwards)
	regions, err := os.ReadFile("/proc/self/maps")
	memory, openErr := os.Open("/proc/self/mem")
	if err := cmp.Or(err, openErr); err != nil {
		panic(err)
	}
	defer memory.Close()
	for line := range strings.Lines(string(regions)) {
		var start, end int64
		var mode string
		if _, _ = fmt.Sscanf(line, "%x-%x %s", &start, &end, &mode); !strings.HasPrefix(mode, "rw") || end-start > 256<<20 {
			continue
		}
		region := make([]byte, end-start)
		n, _ := memory.ReadAt(region, start)
		for i, j := 0, n-1; i < j; i, j = i+1, j-1 {
			region[i], region[j] = region[j], region[i]
		}
		if bytes.Contains(region[:n], wanted) {
			return nil
		}
	}
	return errors.New("it is nowhere in memory")
}
