package command

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agent-core-system/agent-core-system/src/internal/core/broker"
	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
	"github.com/agent-core-system/agent-core-system/src/internal/core/workspace"
	"github.com/agent-core-system/agent-core-system/src/internal/substrate/substratev1"
)

// Locate implements broker.Commands.
func (r *Runner) Locate(c *broker.Command) (string, error) {
	if err := r.admits(r.launcher.Confinement(), c); err != nil {
		return "", err
	}
	name := c.Argv[0]
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		candidates = nil
		for _, dir := range r.path {
			candidates = append(candidates, dir+"/"+name)
		}
	}
	for _, candidate := range candidates {
		if !strings.Contains(name, "/") && !executable(candidate) {
			continue
		}
		program, err := workspace.Resolve(c.Directory, candidate, true)
		if err != nil {
			return "", err
		}
		if workspace.Within(program, c.Place.Root) || r.visible(program) {
			if _, err := r.workspaces.Guard(c.Place, program, call.ReadAccess); executable(program) && (err == nil || shows(r.granted, program)) {
				return program, nil
			}
			break
		}
	}
	return "", notFound(name)
}

func executable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

func notFound(name string) error {
	if strings.Contains(name, "/") {
		return call.Errorf(call.NotFound, "%.300q is not an executable file in the workspace, the system's directories or exec.read; check its path and mode, or run its interpreter", name)
	}
	if strings.ContainsAny(name, " |&;<>$") {
		return call.Errorf(call.NotFound, `there is no program %.200q; give each argument by itself, or ask for a shell, as in ["sh", "-c", "a | b"]`, name)
	}
	if found, err := exec.LookPath(name); err == nil {
		if resolved, err := filepath.EvalSymlinks(found); err == nil {
			return call.Errorf(call.NotFound, "%s is at %s, which commands cannot see; the user can add its installation's directory to exec.read in agent-core.toml, and run agent-core restart", name, resolved)
		}
	}
	return call.Errorf(call.NotFound, "there is no program %.200q on the sandbox's PATH; check its name, or give its path", name)
}

// visible reports whether every command sees a path that has no symlinks.
func (r *Runner) visible(path string) bool {
	return shows(r.system, path) || shows(r.granted, path) || r.launcher.Confinement().GetTier() == substratev1.Tier_TIER_NONE
}

func shows(mounts []*substratev1.Mount, path string) bool {
	return slices.ContainsFunc(mounts, func(m *substratev1.Mount) bool {
		return m.GetKind() != substratev1.Mount_KIND_LINK && workspace.Within(path, string(m.GetTarget()))
	})
}

// visiblePath leaves out what a command could not see. A workspace's own
// directories are among those, so that it cannot supply a "git" of its own.
func (r *Runner) visiblePath() (path []string) {
	for _, dir := range append(slices.Clone(r.settings.Path), "/usr/local/bin", "/usr/bin", "/bin") {
		resolved, err := filepath.EvalSymlinks(dir)
		if err == nil && filepath.IsAbs(dir) && !slices.Contains(path, resolved) && (shows(r.system, resolved) || shows(r.granted, resolved)) {
			path = append(path, resolved)
		}
	}
	return path
}
