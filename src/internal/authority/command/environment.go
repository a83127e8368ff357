package command

import (
	"maps"
	"os"
	"slices"
	"strings"
)

const userName = "agent"

// plainEnvironment takes nothing from the host's but its time zone: that is where keys live.
func (l *launch) plainEnvironment() {
	maps.Copy(l.env, map[string]string{
		"PATH": strings.Join(l.path, ":"), "HOME": l.settings.Home, "TMPDIR": "/tmp", "PWD": l.Directory, "USER": userName, "LOGNAME": userName,
		"SHELL": "/bin/sh", "LANG": "C.UTF-8", "TERM": "dumb", "GIT_TERMINAL_PROMPT": "0",
	})
	if zone, set := os.LookupEnv("TZ"); set {
		l.env["TZ"] = zone
	}
	if !l.isolated {
		// Under Landlock alone a file is refused, not absent, which git takes for a fault.
		maps.Copy(l.env, map[string]string{"HOME": l.scratch + "/home", "TMPDIR": l.scratch + "/tmp", "GIT_ATTR_NOSYSTEM": "1"})
	}
	maps.Copy(l.env, l.settings.Env)
}

func (l *launch) environment() (env []string) {
	for _, name := range slices.Sorted(maps.Keys(l.env)) {
		env = append(env, name+"="+l.env[name])
	}
	return env
}
