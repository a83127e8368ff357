// Package attempt is what a confined test program tries to do. Each attempt takes a
// target that the test itself set up, and must never pick one of its own.
package attempt

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Report makes the attempts, given as a name and a target each, and says on a line
// apiece "name: ok" or why not.
func Report(pairs ...string) string {
	var report strings.Builder
	for i := 0; i+1 < len(pairs); i += 2 {
		outcome := "ok"
		if try := attempts[pairs[i]]; try == nil {
			panic("there is no attempt " + pairs[i])
		} else if err := try(pairs[i+1]); err != nil {
			outcome = "refused: " + err.Error()
		}
		fmt.Fprintf(&report, "%s: %s\n", pairs[i], outcome)
	}
	return report.String()
}

func second[T any](_ T, err error) error { return err }

func number(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil || n <= 0 {
		panic(text + " is not a positive number")
	}
	return n
}

func dial(network string, multipath bool) func(string) error {
	return func(address string) error {
		dialer := net.Dialer{Timeout: 5 * time.Second}
		dialer.SetMultipathTCP(multipath)
		conn, err := dialer.Dial(network, address)
		if err != nil {
			return err
		}
		defer conn.Close()
		if network != "udp" {
			return nil
		}
		// A datagram has arrived only if it is echoed.
		_ = conn.SetDeadline(time.Now().Add(5 * time.Second))
		return errors.Join(second(conn.Write([]byte("x"))), second(conn.Read(make([]byte, 1))))
	}
}

var hoard [][]byte

var attempts = map[string]func(target string) error{
	"read":     func(path string) error { return second(os.ReadFile(path)) },
	"write":    func(path string) error { return os.WriteFile(path, []byte("written"), 0o600) },
	"stat":     func(path string) error { return second(os.Stat(path)) },
	"chmod":    func(path string) error { return os.Chmod(path, 0o666) },
	"truncate": func(path string) error { return os.Truncate(path, 0) },
	"move-up":  func(path string) error { return os.Rename(path, path[:strings.LastIndex(path, "/")]+"-moved") },
	"tcp":      dial("tcp", false),
	"udp":      dial("udp", false),
	"unix":     dial("unix", false),
	"signal":   func(pid string) error { return syscall.Kill(number(pid), syscall.SIGCONT) },
	"environ":  func(pid string) error { return second(os.ReadFile("/proc/" + pid + "/environ")) },
	"descriptor": func(fd string) error {
		return second(syscall.Pread(number(fd), make([]byte, 1), 0))
	},
	// linger leaves a child in a session of its own, with the marker among its arguments.
	"linger": func(marker string) error {
		child := exec.CommandContext(context.Background(), "/bin/sh", "-c", "sleep 600; :", marker)
		child.Stdin, child.Stdout, child.Stderr, child.SysProcAttr = os.Stderr, os.Stderr, os.Stderr, &syscall.SysProcAttr{Setsid: true}
		return child.Start()
	},
	"hoard": func(mebibytes string) error {
		for range number(mebibytes) {
			hoard = append(hoard, []byte(strings.Repeat("x", 1<<20)))
		}
		return nil
	},
	"wait": func(seconds string) error {
		time.Sleep(time.Duration(number(seconds)) * time.Second)
		return nil
	},
}

// Running lists the processes that have the marker among their arguments.
func Running(marker string) (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if argv, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline"); strings.Contains(string(argv), "\x00"+marker+"\x00") && strings.HasPrefix(string(argv), "/bin/sh\x00") {
			if pid, err := strconv.Atoi(entry.Name()); err == nil {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}
