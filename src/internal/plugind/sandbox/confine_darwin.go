package sandbox

import (
	"errors"
	"os"
	"syscall"

	"github.com/agent-core-system/agent-core-system/src/internal/substrate/substratev1"
)

const descriptorDir = "/dev/fd"

// Probe has nothing to try on macOS.
func Probe() *substratev1.Confinement {
	return &substratev1.Confinement{Tier: substratev1.Tier_TIER_NONE, Cause: "macOS has no namespaces, Landlock or seccomp"}
}

func self() string {
	path, _ := os.Executable() // starting "" fails, and says so
	return path
}

func launcherAttributes(substratev1.Tier) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}

func prepare(spec *substratev1.Sandbox) ([]*os.File, error) {
	if spec.GetConfinement().GetTier() != substratev1.Tier_TIER_NONE {
		return nil, errors.ErrUnsupported
	}
	return nil, nil
}

func confineThread(*substratev1.Sandbox, []*os.File) error { return nil }

func descendants(int) []usage { return nil }

func (*tree) keepCovers() (func(), error) { return nil, errors.ErrUnsupported }

func (u usage) share() uint64 { return u.memory }

// Spare keeps no launcher waiting on macOS.
type Spare struct{}

// Start is the package's Start.
func (*Spare) Start(spec *substratev1.Sandbox, files ...*os.File) (*Process, error) {
	return Start(spec, files...)
}
