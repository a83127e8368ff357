package sandbox

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/agent-core-system/agent-core-system/src/e2e/attempt"
	"github.com/agent-core-system/agent-core-system/src/internal/substrate/substratev1"
)

func (s *site) tier() substratev1.Tier { return s.spec.GetConfinement().GetTier() }
func (s *site) abi() uint32            { return s.spec.GetConfinement().GetLandlockAbi() }

// Each test also runs in the tier none, where its attempts must succeed.

func TestFilesOutsideTheGrantAreOutOfReach(t *testing.T) {
	eachTier(t, func(s *site, _ string) {
		canary, want := s.root+"/outside/canary", ""
		switch {
		case s.tier() == substratev1.Tier_TIER_NONE:
			want = "read write write truncate stat chmod fchmodat2"
		case s.tier() == substratev1.Tier_TIER_LANDLOCK && s.spec.GetProvider():
			want = "stat"
		case s.tier() == substratev1.Tier_TIER_LANDLOCK:
			want = "stat chmod fchmodat2" // as Gaps says
		}
		if !kernelAtLeast(606) {
			want = strings.TrimSuffix(want, " fchmodat2")
		}
		s.want(want, "read", canary, "write", canary, "write", s.root+"/shown/file", "truncate", s.root+"/shown/file", "stat", canary, "chmod", canary, "fchmodat2", canary)
		s.want("read write", "read", s.root+"/shown/file", "write", "new")
	})
}

func TestAFileMovesBetweenDirectoriesOfTheGrant(t *testing.T) {
	for _, tier := range []string{"full", "full, ABI 2", "namespaces", "landlock"} {
		newSite(t, tier, false).want("move-up", "move-up", "dir/file")
	}
}

func TestNoSocketOfTheMachineCanBeReached(t *testing.T) {
	eachTier(t, func(s *site, _ string) {
		tcp := s.listen("tcp", "127.0.0.1:0")
		pairs := []string{
			"tcp", tcp, "udp", s.listen("udp", "127.0.0.1:0"), "unix", s.listen("unix", s.root+"/outside/socket"), "unix", s.listen("unix", "@"+s.root),
			"datagram-pair", s.listen("unixgram", s.root+"/outside/datagrams"), "family", fmt.Sprint(unix.AF_VSOCK),
		}
		if s.tier() == substratev1.Tier_TIER_NONE {
			s.want("tcp udp unix unix datagram-pair family", pairs...)
			return
		}
		s.want("", append(pairs, "mptcp", tcp, "fast-open", tcp)...)
	})
}

func TestAReadOnlyMountStopsAConnectOnlyFromABI9(t *testing.T) {
	eachTier(t, func(s *site, _ string) {
		want := ""
		if s.tier() == substratev1.Tier_TIER_NONE || (Isolated(s.tier()) && s.abi() < ABISockets && !s.spec.GetProvider()) {
			want = "unix" // so no grant may hold the operator socket
		}
		s.want(want, "unix", s.listen("unix", s.root+"/shown/socket"))
	})
}

func TestWithoutNamespacesOnlyTheProxysPortIsOpen(t *testing.T) {
	for _, tier := range []string{"landlock, 4", "landlock"} {
		s := newSite(t, tier, false)
		proxy, other := s.listen("tcp", "127.0.0.1:0"), s.listen("tcp", "127.0.0.1:0")
		port := netip.MustParseAddrPort(proxy).Port()
		s.spec.Ports = []uint32{uint32(port)}
		s.want("", "tcp", other, "mptcp", other, "fast-open", other, "udp", s.listen("udp", "127.0.0.1:0"), "unix", s.listen("unix", s.root+"/outside/socket"))
		s.want("", "fast-open", proxy)
		// Landlock knows the port and not the address, as Gaps says.
		s.want("tcp tcp", "tcp", proxy, "tcp", s.listen("tcp", fmt.Sprint("127.0.0.2:", port)))
	}
}

func TestOtherProcessesAreOutOfReach(t *testing.T) {
	eachTier(t, func(s *site, _ string) {
		pid, want := s.bystander(), ""
		if s.tier() == substratev1.Tier_TIER_NONE {
			want = "environ prlimit signal"
		} else if s.tier() == substratev1.Tier_TIER_LANDLOCK && s.abi() < abiSignals {
			want = "signal" // as Gaps says
		}
		s.want(want, "environ", pid, "prlimit", pid, "signal", pid)
		if Isolated(s.tier()) {
			s.want("", "environ", "1", "capabilities", "")
		} else if s.tier() == substratev1.Tier_TIER_LANDLOCK && !s.spec.GetProvider() {
			s.want("", "capabilities", "")
		}
	})
}

func TestDangerousCallsAndThoseNotYetKnownAreDenied(t *testing.T) {
	var pairs []string
	for _, call := range []int{unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PIDFD_GETFD, unix.SYS_SETNS, unix.SYS_CLONE3, unix.SYS_UNSHARE} {
		pairs = append(pairs, "call", fmt.Sprint(call))
	}
	eachTier(t, func(s *site, _ string) {
		if s.tier() == substratev1.Tier_TIER_NONE {
			s.want("call call call call call call", pairs...)
			return
		}
		s.want("", slices.Concat(pairs, []string{"call", fmt.Sprint(unix.SYS_IO_URING_SETUP), "call", fmt.Sprint(newestCall + 1), "namespace", "/bin/true"})...)
	})
}

func TestAProgramOfAnotherArchitectureIsKilled(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("only amd64 machines commonly run another's programs")
	}
	// The smallest 386 program: an ELF header, one segment, and exit(7).
	program := []byte("\x7fELF\x01\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\x03\x00\x01\x00\x00\x00\x54\x80\x04\x08\x34\x00\x00\x00" +
		"\x00\x00\x00\x00\x00\x00\x00\x00\x34\x00\x20\x00\x01\x00\x00\x00\x00\x00\x00\x00" +
		"\x01\x00\x00\x00\x00\x00\x00\x00\x00\x80\x04\x08\x00\x80\x04\x08\x60\x00\x00\x00\x60\x00\x00\x00\x05\x00\x00\x00\x00\x10\x00\x00" +
		"\xb8\x01\x00\x00\x00\xbb\x07\x00\x00\x00\xcd\x80")
	for _, tier := range []string{"none", "full", "landlock"} {
		s := newSite(t, tier, false)
		s.spec.Program, s.spec.Argv = s.root+"/given/386", []string{"386"}
		must(0, os.WriteFile(s.spec.GetProgram(), program, 0o700))
		p, err := Start(s.spec)
		if err != nil && tier == "none" {
			t.Skip("this kernel runs no 386 program")
		}
		if got := must(p, err).Wait().GetStatus(); got != map[bool]uint32{true: 7, false: 128 + uint32(unix.SIGSYS)}[tier == "none"] {
			t.Errorf("in the tier %s its status was %d", tier, got)
		}
	}
}

func TestADescriptorThatTheDaemonInheritedStaysBehind(t *testing.T) {
	eachTier(t, func(s *site, _ string) {
		canary := must(os.Open(s.root + "/outside/canary"))
		defer canary.Close()
		daemon := s.daemon("attempt", "descriptor", "42")
		daemon.ExtraFiles = append(make([]*os.File, 42-3), canary)
		if report := string(must(daemon.Output())); s.succeeded(report, 1) != "" {
			s.Error("the canary was read")
		}
	})
}

func TestAProviderCanOnlyReadAFileThatItIsHanded(t *testing.T) {
	for tier, want := range map[string]string{"none": "descriptor reopen fchmod", "full": "descriptor", "landlock, 1": "descriptor", "namespaces": "descriptor reopen"} {
		s := newSite(t, tier, true)
		program, canary := must(os.Open(s.spec.GetProgram())), must(os.Open(s.root+"/outside/canary"))
		_, output := s.start([]string{"attempt", "descriptor", "4", "reopen", "4", "fchmod", "4"}, program, canary)
		if got := s.succeeded(output(), 3); got != want {
			t.Errorf("in the tier %s, got %q through", tier, got)
		}
		_, _ = program.Close(), canary.Close()
	}
}

func TestRootCannotChangeTheKernelOrItsDevices(t *testing.T) {
	s := newSite(t, "namespaces", false)
	// The sandbox's own host name, and the mode that /dev/full has anyway.
	report := s.try("write", "/proc/sys/kernel/hostname", "chmod", "/dev/full", "write", "/new")
	if strings.Count(report, "read-only file system") != 3 {
		t.Error(report)
	}
}

func TestNoDescendantOutlivesTheProcessOrTheDaemon(t *testing.T) {
	eachTier(t, func(s *site, _ string) {
		lingering := func() bool { return len(attempt.Running(s.root)) > 0 }
		p, output := s.start([]string{"attempt", "linger", s.root})
		if p.Wait(); lingering() || output() != "linger: ok\n" {
			s.Error("a child outlived its parent")
		}

		p, _ = s.start([]string{"attempt", "linger", s.root, "wait", "600"})
		s.await("the child", lingering)
		if p.Kill(); p.Wait().GetStatus() != killed || lingering() {
			s.Error("a child outlived the kill")
		}

		daemon := s.daemon("attempt", "linger", s.root, "wait", "600")
		must(0, daemon.Start())
		s.await("the child", lingering)
		_, _ = daemon.Process.Kill(), daemon.Wait()
		s.await("the child to end with the daemon", func() bool { return !lingering() })
	})
}

func TestASandboxOutlivesTheThreadThatStartedItAndHeedsSIGTERM(t *testing.T) {
	s := newSite(t, "full", false)
	s.spec.Program = "/bin/sleep"
	type started struct {
		process *Process
		thread  int
	}
	done := make(chan started)
	var start func()
	start = func() {
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() {
			go start() // the main thread never ends
			return
		}
		p, _ := s.start([]string{"sleep", "600"})
		done <- started{p, unix.Gettid()}
	}
	go start()
	got := <-done
	s.await("the thread to end", func() bool { return unix.Tgkill(os.Getpid(), got.thread, 0) != nil })
	must(0, unix.Kill(got.process.PID(), unix.SIGTERM))
	if status := got.process.Wait().GetStatus(); status != 128+uint32(unix.SIGTERM) {
		t.Errorf("its status was %d", status)
	}
}

func TestMemoryAndProcessesAreLimited(t *testing.T) {
	for _, tier := range []string{"full", "landlock"} {
		for limit, argv := range map[string][]string{LimitMemory: {"hoard", "96"}, LimitProcesses: {"fork", "70"}} {
			s := newSite(t, tier, false)
			if limit == LimitMemory {
				s.spec.MaxMemory = 64 << 20
			}
			p, _ := s.start(slices.Concat([]string{"attempt"}, argv, []string{"wait", "30"}))
			if got := p.Wait(); got.GetLimit() != limit {
				t.Errorf("in the tier %s, %s ended with %v", tier, argv, got)
			}
		}
	}
}

func TestMemoryThatProcessesShareCountsOnce(t *testing.T) {
	s := newSite(t, "full", false)
	s.spec.Program, s.spec.MaxMemory = "/bin/sh", 64<<20
	p, _ := s.start([]string{"sh", "-c", `held=$(head -c 8000000 /dev/zero | tr '\0' x); for i in $(seq 20); do (sleep 1; :) & done; wait`})
	if got := p.Wait(); got.GetStatus() != 0 {
		t.Errorf("it ended with %v", got)
	}
}

func TestTheKernelStopsForksThatOutrunTheWatch(t *testing.T) {
	if !kernelAtLeast(614) && os.Geteuid() == 0 {
		t.Skip("nothing binds root on this kernel")
	}
	s := newSite(t, "full", true)
	s.spec.Program, s.spec.MaxProcesses = "/bin/sh", 16
	_, output := s.start([]string{"sh", "-c", "cat /proc/self/limits"})
	if !strings.Contains(strings.Join(strings.Fields(output()), " "), "Max processes 48 48") {
		t.Error("it has no rlimit")
	}
	s.spec.Provider = false
	if _, output = s.start([]string{"sh", "-c", "cat /proc/sys/kernel/pid_max"}); kernelAtLeast(614) && output() != "348\n" {
		t.Error("its pid namespace has no limit")
	}
}

func TestLandlockThatIsMissingFailsClosed(t *testing.T) {
	s := newSite(t, "landlock", false)
	restrict := filepath.Join(s.root, "restrict")
	must(exec.CommandContext(t.Context(), "go", "build", "-o", restrict, "../../../e2e/restrict").Output())
	daemon := s.daemon("attempt", "write", "ran")
	link := filepath.Join(s.root, "daemon")
	must(0, os.Symlink(daemon.Path, link))
	daemon.Path, daemon.Args, daemon.Dir = restrict, []string{restrict, "landlock", "daemon"}, s.root
	out, _ := daemon.CombinedOutput()
	if _, err := os.Stat(s.root + "/given/ran"); err == nil || !strings.Contains(string(out), "applying Landlock: function not implemented") {
		t.Errorf("with no Landlock: %s", out)
	}
}

func TestAMountIsNeverMadeThroughASymlink(t *testing.T) {
	s := newSite(t, "full", false)
	must(0, os.Symlink(s.root+"/outside", s.root+"/given/link"))
	plain := s.spec.GetMounts()
	for _, m := range []*substratev1.Mount{
		Mount(substratev1.Mount_KIND_READ, s.root+"/given/link/canary", "/canary"),
		Mount(substratev1.Mount_KIND_READ, s.root+"/shown", s.root+"/given/link/made"),
	} {
		s.spec.Mounts = append(slices.Clone(plain), m)
		if _, err := Start(s.spec); err == nil || !strings.Contains(err.Error(), syscall.ELOOP.Error()) {
			t.Errorf("%v: %v", m, err)
		}
	}
}

func TestWhatIsHiddenInAGrantStaysHidden(t *testing.T) {
	for _, tier := range []string{"full", "namespaces", "landlock"} {
		s := newSite(t, tier, false)
		s.spec.Mounts = slices.Insert(s.spec.GetMounts(), 0, Mount(substratev1.Mount_KIND_READ, s.root, s.root))
		s.spec.Mounts = append(s.spec.Mounts, Cover(s.spec.GetMounts(), Covers(substratev1.Mount_KIND_UNREADABLE, s.root+"/outside", s.root+"/outside/canary", s.root+"/absent"))...)
		s.want("read", "read", s.root+"/shown/file", "read", s.root+"/outside/canary")
	}
}

func TestAppArmorCommandNamesExactlyTheProgram(t *testing.T) {
	dir := t.TempDir()
	// Stand-ins, that keep what the real ones would be given.
	must(0, os.WriteFile(dir+"/sudo", []byte("#!/bin/sh\nexec \"$1\" \"$2\" \"$3\" \"$DIR/${4##*/}\" \"$5\"\n"), 0o700))
	must(0, os.WriteFile(dir+"/apparmor_parser", []byte("#!/bin/sh\ncat \"$2\"\n"), 0o700))
	shell := exec.CommandContext(t.Context(), "sh", "-c", appArmorCommand(`/home/o'x/my [1] *"dir/$(id)/rpcplugind`))
	shell.Env = []string{"PATH=" + dir + ":/usr/bin:/bin", "DIR=" + dir}
	if got := string(must(shell.Output())); !strings.HasSuffix(got, ` "/home/o'x/my \[1\] \*\"dir/$(id)/rpcplugind" flags=(unconfined) { userns, }`+"\n") {
		t.Errorf("the profile is %s", got)
	}
}

func TestLandlockGrantsNothingThroughASymlink(t *testing.T) {
	s := newSite(t, "landlock", false)
	must(0, os.Symlink(s.root+"/outside", s.root+"/given/tools"))
	s.spec.Mounts = append(s.spec.Mounts, Mount(substratev1.Mount_KIND_READ, s.root+"/given/tools", s.root+"/given/tools"))
	s.want("", "read", s.root+"/outside/canary")
}

func TestASpareLauncherServesOneSandbox(t *testing.T) {
	s := newSite(t, "full", false)
	s.spec.Program, s.spec.Argv = "/bin/sh", []string{"sh", "-c", "test ! -e /var/left && : >/var/left"}
	s.spec.Mounts = append(s.spec.Mounts, Mount(substratev1.Mount_KIND_SCRATCH, "", "/var"))
	var spare Spare
	var waiting *Process
	for range 3 {
		p := must(spare.Start(s.spec))
		if p.Wait().GetStatus() != 0 || (waiting != nil && p != waiting) {
			t.Error("the spare was not used, or was not fresh")
		}
		s.await("the next spare", func() bool {
			spare.mu.Lock()
			defer spare.mu.Unlock()
			return spare.waiting != nil
		})
		waiting = spare.waiting.Process
	}
	spare.take(nil).dismiss()
}
