package sandbox

import (
	"cmp"
	"os"
	"runtime"
	"strings"

	"github.com/agent-core-system/agent-core-system/src/internal/substrate/substratev1"
)

// The first Landlock ABI that can govern each of these.
const (
	abiRefer    = 2
	abiTruncate = 3
	ABIPorts    = 4
	abiIoctl    = 5
	abiSignals  = 6
	ABISockets  = 9
)

// Hostname is the machine's name inside namespaces.
const Hostname = "sandbox"

// Isolated reports whether a tier has namespaces and a private root.
func Isolated(tier substratev1.Tier) bool { return tier >= substratev1.Tier_TIER_NAMESPACES }

// Identity is the user inside namespaces. It is never root, whose capabilities
// an exec would bring back.
func Identity() (uid, gid int) { return cmp.Or(os.Geteuid(), 1000), cmp.Or(os.Getegid(), 1000) }

// Name is a tier as people write it.
func Name(tier substratev1.Tier) string {
	return strings.ToLower(strings.TrimPrefix(tier.String(), "TIER_"))
}

// ParseTier undoes Name, in any letter case.
func ParseTier(name string) (tier substratev1.Tier, known bool) {
	tier = substratev1.Tier(substratev1.Tier_value["TIER_"+strings.ToUpper(name)])
	return tier, tier != substratev1.Tier_TIER_UNSPECIFIED
}

// Gaps lists each guarantee that a machine does not enforce.
func Gaps(c *substratev1.Confinement) (gaps []string) {
	tier, abi := c.GetTier(), c.GetLandlockAbi()
	none, landlock := tier == substratev1.Tier_TIER_NONE, tier == substratev1.Tier_TIER_LANDLOCK
	for _, gap := range []struct {
		open bool
		text string
	}{
		{none, "providers and commands can read and write all your files, the vault's key and the policy included"},
		{none, "providers and commands can use any network; the proxy binds only programs that honour HTTPS_PROXY"},
		{none, "providers and commands can reach the operator socket, and so approve calls"},
		{none && runtime.GOOS != "linux", "memory and processes are not limited, and a child that leaves its process group outlives its call"},
		{landlock, "providers and commands can see whether any path exists, and its size and times"},
		{landlock, "commands can change the mode and times of your files, and list your processes with their arguments"},
		{landlock && abi >= ABIPorts, "a command that names hosts can reach any address on the proxy's port number"},
		{landlock && abi < abiTruncate, "providers and commands can empty a file of yours that they can read"},
		{landlock && abi < abiSignals, "providers and commands can signal your other processes"},
		{none || landlock, "guarded files in the workspace, such as .env and git hooks, are open to commands, as are agent-core's programs there"},
		{(none || landlock) && runtime.GOOS == "linux", "a fork bomb is stopped only after the fact, and a process outlives a launcher that is killed"},
		{tier == substratev1.Tier_TIER_NAMESPACES, "mounts and seccomp have no Landlock behind them"},
		{tier == substratev1.Tier_TIER_NAMESPACES && abi == 0, "a provider can write to a file that a call let it read"},
		{Isolated(tier) && abi < ABISockets, "a command can connect to a socket in a directory that the settings grant, or one made in the workspace while it runs"},
		{!none && os.Geteuid() == 0, "the host runs as root, so a command owns root's files in the workspace and can make them setuid; run it as an ordinary user"},
	} {
		if gap.open {
			gaps = append(gaps, gap.text)
		}
	}
	return gaps
}
