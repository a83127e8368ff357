package sandbox

import (
	"crypto/sha256"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/agent-core-system/agent-core-system/src/internal/inert"
	"github.com/agent-core-system/agent-core-system/src/internal/substrate/substratev1"
	"github.com/agent-core-system/agent-core-system/src/sdk/hostlink"
)

// Probe finds the best tier by running the whole launcher in each. Nothing less
// would tell: Ubuntu lets the namespaces be made, and refuses their use.
func Probe() *substratev1.Confinement {
	found := &substratev1.Confinement{Tier: substratev1.Tier_TIER_FULL, LandlockAbi: landlockABI()}
	if found.GetLandlockAbi() < abiRefer {
		found.Tier, found.Cause = substratev1.Tier_TIER_NAMESPACES, "this kernel has Landlock switched off, or is older than 5.19"
	}
	err := try(found)
	if err == nil {
		return found
	}
	found.Tier, found.Cause = substratev1.Tier_TIER_LANDLOCK, fmt.Sprintf("user namespaces cannot be used here (%v)", err)
	if setting, _ := os.ReadFile("/proc/sys/kernel/apparmor_restrict_unprivileged_userns"); strings.TrimSpace(string(setting)) == "1" {
		program, _ := os.Executable()
		found.Cause, found.Remedy = "AppArmor keeps user namespaces from programs that have no profile", appArmorCommand(program)
	}
	if err := try(found); err != nil {
		found.Tier, found.Cause = substratev1.Tier_TIER_NONE, fmt.Sprintf("%s, and Landlock cannot either (%v)", found.GetCause(), err)
	}
	return found
}

func try(confinement *substratev1.Confinement) error {
	p, err := Start(&substratev1.Sandbox{Confinement: confinement, Mounts: Devices(), MaxProcesses: 16, MaxMemory: 1 << 20})
	if err == nil {
		hostlink.CloseFiles(p.Sockets)
	}
	return err
}

// notLiteral is what a profile would read as a pattern, a variable or a quote.
var notLiteral = regexp.MustCompile(`[*?\[\]{}^"\\@]`)

// appArmorCommand installs a profile that adds user namespaces, and nothing else,
// for one path. Each installation gets a profile of its own.
func appArmorCommand(program string) string {
	sum := sha256.Sum256([]byte(program))
	name := fmt.Sprintf("agent-core-%x", sum[:4])
	profile := fmt.Sprintf(`abi <abi/4.0>, profile %s "%s" flags=(unconfined) { userns, }`, name, notLiteral.ReplaceAllString(program, `\$0`))
	return inert.Shell("sudo", "sh", "-c", `printf "%s\n" "$1" >"$0" && apparmor_parser -r "$0"`, "/etc/apparmor.d/"+name, profile)
}
