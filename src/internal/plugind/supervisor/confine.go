package supervisor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/hashicorp/go-plugin"

	"github.com/agent-core-system/agent-core-system/src/internal/plugind/sandbox"
	"github.com/agent-core-system/agent-core-system/src/internal/substrate/substratev1"
	"github.com/agent-core-system/agent-core-system/src/sdk/providerv1"
)

// Limits on a provider, with all that it starts.
const (
	maxProcesses = 512
	maxMemory    = 1 << 30
)

// linkFD follows a provider's standard three and its program.
const linkFD = sandbox.ProgramFD + 1

// system is enough for an interpreter or a dynamically linked program.
var system = sync.OnceValue(func() []*substratev1.Mount {
	return sandbox.System("/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib32", "/usr/lib64", "/usr/share", "/usr/local/bin", "/usr/local/lib")
})

// admits refuses a provider that may not run in the tier that this machine has.
func (p *supervised) admits() error {
	if tier := p.Confinement.GetTier(); tier < p.start.GetWeakest() {
		return fmt.Errorf("it needs the tier %s, and this machine has only %s; see agent-core doctor", sandbox.Name(p.start.GetWeakest()), sandbox.Name(tier))
	}
	return nil
}

// sandbox gives a provider the system's programs, and two directories of its own.
// It works in the one for its socket, so that the address is short.
func (p *process) sandbox() (*substratev1.Sandbox, error) {
	dir, err := filepath.Abs(p.dir)
	if err != nil {
		return nil, err
	}
	env := slices.DeleteFunc(p.env, func(variable string) bool { return strings.HasPrefix(variable, plugin.EnvUnixSocketDir+"=") })
	spec := &substratev1.Sandbox{
		Provider: true, NoInput: true, Program: p.program.path, Argv: []string{p.program.path}, Confinement: p.Confinement,
		Env:          append(env, "PATH=/usr/bin:/bin", plugin.EnvUnixSocketDir+"=.", providerv1.LinkVariable+"="+strconv.Itoa(linkFD)),
		Mounts:       slices.Clone(system()),
		MaxProcesses: maxProcesses, MaxMemory: maxMemory,
	}
	spec.Mounts = append(spec.Mounts, sandbox.Cover(spec.GetMounts(), sandbox.Covers(substratev1.Mount_KIND_UNREADABLE, p.start.GetHidden()...))...)
	own := func(source, target string) string {
		if !sandbox.Isolated(p.Confinement.GetTier()) {
			target = source
		}
		spec.Mounts = append(spec.Mounts, sandbox.Mount(substratev1.Mount_KIND_WRITE, source, target))
		return target
	}
	spec.Mounts = append(spec.Mounts, sandbox.Mount(substratev1.Mount_KIND_SCRATCH, "", "/tmp"))
	if spec.Dir = own(dir, "/run/provider"); p.start.GetStateDir() != "" {
		spec.Env = append(spec.Env, providerv1.StateVariable+"="+own(p.start.GetStateDir(), "/state"))
	}
	// macOS cannot execute an open file, so there the path is checked afterwards.
	if runtime.GOOS != "linux" {
		return spec, nil
	}
	// The very file that was hashed is run. The link gives it its provider's name in ps.
	spec.Program = "./" + p.id
	if err := os.Symlink("/proc/self/fd/"+strconv.Itoa(sandbox.ProgramFD), filepath.Join(dir, p.id)); err != nil {
		return nil, errors.Unwrap(err)
	}
	return spec, nil
}
