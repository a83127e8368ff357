package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/agent-core-system/agent-core-system/src/e2e/attempt"
	"github.com/agent-core-system/agent-core-system/src/internal/substrate/substratev1"
)

// The test binary is also the launcher, the confined program and a daemon to kill.
func TestMain(m *testing.M) {
	Launch()
	switch os.Args[0] {
	case "attempt":
		fmt.Print(attempt.Report(os.Args[1:]...))
		syscall.Exit(0)
	case "daemon":
		spec := &substratev1.Sandbox{}
		encoded, _ := io.ReadAll(os.Stdin)
		must(0, proto.Unmarshal(encoded, spec))
		must(Start(spec, os.Stdin, os.Stdout, os.Stderr)).Wait()
		syscall.Exit(0)
	}
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var machine = sync.OnceValue(Probe)

// Older Landlock is had by asking this kernel for only its rights.
var tiers = map[string]*substratev1.Confinement{
	"full":        {Tier: substratev1.Tier_TIER_FULL, LandlockAbi: landlockABI()},
	"full, ABI 2": {Tier: substratev1.Tier_TIER_FULL, LandlockAbi: 2},
	"namespaces":  {Tier: substratev1.Tier_TIER_NAMESPACES},
	"landlock":    {Tier: substratev1.Tier_TIER_LANDLOCK, LandlockAbi: landlockABI()},
	"landlock, 4": {Tier: substratev1.Tier_TIER_LANDLOCK, LandlockAbi: 4},
	"landlock, 1": {Tier: substratev1.Tier_TIER_LANDLOCK, LandlockAbi: 1},
	"none":        {Tier: substratev1.Tier_TIER_NONE},
}

// site is a directory that a sandbox is given, beside one that it is not.
type site struct {
	*testing.T
	root string
	spec *substratev1.Sandbox
}

// newSite skips a tier that this machine lacks, except under CI.
func newSite(t *testing.T, tier string, provider bool) *site {
	t.Helper()
	c, have := tiers[tier], machine()
	needsLandlock := c.GetTier() == substratev1.Tier_TIER_FULL || c.GetTier() == substratev1.Tier_TIER_LANDLOCK
	if c.GetTier() > have.GetTier() || c.GetLandlockAbi() > have.GetLandlockAbi() || (needsLandlock && c.GetLandlockAbi() == 0) {
		if os.Getenv("CI") != "" {
			t.Fatalf("this machine lacks the tier %s: %s", tier, have.GetCause())
		}
		t.Skipf("this machine lacks the tier %s", tier)
	}
	// A short name, for the sockets in it.
	root := must(filepath.EvalSymlinks(must(os.MkdirTemp("", "sandbox"))))
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	s := &site{T: t, root: root}
	for _, name := range []string{"given/dir/file", "shown/file", "outside/canary"} {
		must(0, errors.Join(os.MkdirAll(filepath.Dir(root+"/"+name), 0o700), os.WriteFile(root+"/"+name, []byte("text"), 0o600)))
	}
	self := must(os.Executable())
	s.spec = &substratev1.Sandbox{
		Provider: provider, Program: self, Dir: root + "/given", Env: []string{"PATH=/usr/bin:/bin"}, Confinement: c, MaxProcesses: 64, MaxMemory: 1 << 30,
		Mounts: append(System("/usr"), Mount(substratev1.Mount_KIND_READ, self, self),
			Mount(substratev1.Mount_KIND_WRITE, root+"/given", root+"/given"), Mount(substratev1.Mount_KIND_READ, root+"/shown", root+"/shown")),
	}
	return s
}

func eachTier(t *testing.T, test func(s *site, tier string)) {
	t.Helper()
	for tier := range tiers {
		for kind, provider := range map[string]bool{"command": false, "provider": true} {
			t.Run(tier+"/"+kind, func(t *testing.T) {
				t.Parallel()
				test(newSite(t, tier, provider), tier)
			})
		}
	}
}

// start returns the sandbox, and a function that waits for its output.
func (s *site) start(argv []string, extra ...*os.File) (*Process, func() string) {
	s.Helper()
	output, end, err := os.Pipe()
	must(0, err)
	defer end.Close()
	s.spec.Argv, s.spec.NoInput = argv, true
	p, err := Start(s.spec, append([]*os.File{end, end, end}, extra...)...)
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(p.Kill)
	return p, func() string {
		defer output.Close()
		return string(must(io.ReadAll(output)))
	}
}

func (s *site) try(pairs ...string) string {
	s.Helper()
	_, output := s.start(append([]string{"attempt"}, pairs...))
	return output()
}

// succeeded names the attempts that a report calls ok.
func (s *site) succeeded(report string, attempts int) (names string) {
	s.Helper()
	if strings.Count(report, ": ok\n")+strings.Count(report, ": refused: ") != attempts {
		s.Fatalf("the report is:\n%s", report)
	}
	for line := range strings.Lines(report) {
		if name, ok := strings.CutSuffix(line, ": ok\n"); ok {
			names += " " + name
		}
	}
	return strings.TrimSpace(names)
}

func (s *site) want(names string, pairs ...string) {
	s.Helper()
	report := s.try(pairs...)
	if got := s.succeeded(report, len(pairs)/2); got != names {
		s.Errorf("got %q through, want %q:\n%s", got, names, report)
	}
}

func (s *site) listen(network, address string) string {
	if network == "udp" || network == "unixgram" {
		socket := must(new(net.ListenConfig).ListenPacket(s.Context(), network, address))
		s.Cleanup(func() { _ = socket.Close() })
		go func() {
			for _, from, err := socket.ReadFrom(make([]byte, 1)); err == nil && network == "udp"; _, from, err = socket.ReadFrom(make([]byte, 1)) {
				_, _ = socket.WriteTo([]byte("x"), from)
			}
		}()
		return socket.LocalAddr().String()
	}
	listener := must(new(net.ListenConfig).Listen(s.Context(), network, address))
	s.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

// bystander is another process of the same user.
func (s *site) bystander() string {
	cmd := exec.CommandContext(s.Context(), "sleep", "600")
	must(0, cmd.Start())
	s.Cleanup(func() { _ = cmd.Wait() })
	return fmt.Sprint(cmd.Process.Pid)
}

// daemon runs the sandbox from a process of its own.
func (s *site) daemon(argv ...string) *exec.Cmd {
	s.spec.Argv = argv
	cmd := exec.CommandContext(s.Context(), must(os.Executable()))
	cmd.Args, cmd.Stdin = []string{"daemon"}, bytes.NewReader(must(proto.Marshal(s.spec)))
	return cmd
}

func (s *site) await(what string, condition func() bool) {
	s.Helper()
	for giveUp := time.Now().Add(30 * time.Second); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(giveUp) {
			s.Fatalf("gave up waiting for %s", what)
		}
	}
}
