package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agent-core-system/agent-core-system/src/internal/authority/guard"
	"github.com/agent-core-system/agent-core-system/src/internal/core/workspace"
	"github.com/agent-core-system/agent-core-system/src/internal/plugind/sandbox"
	"github.com/agent-core-system/agent-core-system/src/internal/substrate/substratev1"
)

// DefaultAccept leaves out the tiers with no private root.
const DefaultAccept = "namespaces"

// Sandbox is how little confinement the operator accepts.
type Sandbox struct {
	Accept string `toml:"accept"`
}

// Weakest is the weakest tier for commands, and for providers that are not ours.
func (s Sandbox) Weakest() substratev1.Tier {
	tier, _ := sandbox.ParseTier(s.Accept)
	return tier
}

// CheckTier refuses a name that is no tier's.
func CheckTier(name string) error {
	if _, known := sandbox.ParseTier(name); !known {
		return fmt.Errorf(`%q is not a tier; write "full", "namespaces", "landlock" or "none"`, name)
	}
	return nil
}

// Exec is what commands get beside their workspace. After Load, its paths are absolute.
type Exec struct {
	Read         []string          `toml:"read"`
	Write        []string          `toml:"write"`
	Caches       []string          `toml:"caches"`
	Path         []string          `toml:"path"`
	Env          map[string]string `toml:"env"`
	Mask         []string          `toml:"mask"`
	Unmask       []string          `toml:"unmask"`
	MaxProcesses int               `toml:"max_processes"`
	MaxMemoryMB  int               `toml:"max_memory_mb"`
}

// UserHome is what "~" means, and where a command has its own empty home.
func UserHome() string {
	if dir, _ := os.UserHomeDir(); filepath.IsAbs(dir) && filepath.Clean(dir) != "/" {
		return filepath.Clean(dir)
	}
	return "/home/agent"
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// checkGrant refuses a path that would cover what a sandbox makes for itself, or show the home.
func checkGrant(path, home string) error {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	holds := func(own string) bool { return workspace.Within(own, path) }
	if home, _ = filepath.EvalSymlinks(home); home != "" && (holds(home) || workspace.Within(path, home)) {
		return fmt.Errorf("%s overlaps agent-core's own directory %s; name only the directories that commands need", path, home)
	}
	if workspace.Within(path, "/proc") || workspace.Within(path, "/dev") || slices.ContainsFunc([]string{"/tmp", "/etc/hosts", "/etc/gitconfig", "/etc/ssl/certs/ca-certificates.crt"}, holds) {
		return fmt.Errorf("a sandbox has its own %s; name only the files or directories that commands need", path)
	}
	return nil
}

func (e *Exec) check(home string) (key string, err error) {
	const maxPaths = 200
	for key, paths := range map[string][]string{"exec.read": e.Read, "exec.write": e.Write, "exec.caches": e.Caches, "exec.path": e.Path} {
		if len(paths) > maxPaths {
			return key, fmt.Errorf("it has over %d paths; name a directory above them", maxPaths)
		}
		for i, path := range paths {
			if rest, found := strings.CutPrefix(path+"/", "~/"); found {
				path = UserHome() + "/" + rest
			}
			if paths[i] = filepath.Clean(path); !filepath.IsAbs(path) || strings.ContainsRune(path, 0) {
				return key, fmt.Errorf(`%q is not an absolute path; start it with "/" or "~/"`, path)
			}
		}
	}
	for key, paths := range map[string][]string{"exec.read": e.Read, "exec.write": e.Write} {
		for _, path := range paths {
			if err := checkGrant(path, home); err != nil {
				return key, err
			}
		}
	}
	for _, path := range e.Caches {
		if !strings.HasPrefix(path, UserHome()+"/") {
			return "exec.caches", fmt.Errorf(`%s is not in the home directory; write it as in "~/.cargo/registry"`, path)
		}
	}
	for key, globs := range map[string][]string{"exec.mask": e.Mask, "exec.unmask": e.Unmask} {
		if i := slices.IndexFunc(globs, func(glob string) bool { return !guard.ValidGlob(glob) }); i >= 0 {
			return key, fmt.Errorf(`%q is not a glob within a workspace; write it as in "*.crt" or "testdata/**"`, globs[i])
		}
	}
	for name, value := range e.Env {
		if name == "PATH" {
			return "exec.env", errors.New("PATH comes from exec.path; list its directories there")
		} else if !variableName.MatchString(name) || strings.ContainsRune(value, 0) {
			return "exec.env", fmt.Errorf("%q cannot be a variable; use letters, digits and _, and no NUL in its value", name)
		}
	}
	if e.MaxProcesses < 16 || e.MaxProcesses > 1_000_000 {
		return "exec.max_processes", errors.New("set it between 16 and 1000000")
	} else if e.MaxMemoryMB < 16 || e.MaxMemoryMB > 1<<30 {
		return "exec.max_memory_mb", errors.New("set it to 16 or more, in MiB")
	}
	return "", nil
}
