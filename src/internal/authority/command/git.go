package command

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/agent-core-system/agent-core-system/src/internal/authority/vault"
	"github.com/agent-core-system/agent-core-system/src/internal/hostname"
)

const gitConfig = "/etc/gitconfig"

var gitValue = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func gitSetting(section, key, value string) string {
	return fmt.Sprintf("[%s]\n\t%s = \"%s\"\n", section, key, gitValue.Replace(value))
}

// operatorIdentity is the name and address on the operator's own commits. It is
// all that a command gets of their git settings, which can hold tokens.
func (r *Runner) operatorIdentity() (settings string) {
	i := slices.IndexFunc(r.path, func(dir string) bool { return shows(r.system, dir) && executable(dir+"/git") })
	if i < 0 {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	git := exec.CommandContext(ctx, r.path[i]+"/git", "config", "--global", "--includes", "--null", "--get-regexp", `^user\.(name|email)$`)
	git.Dir, git.Env = "/", []string{"HOME=" + r.settings.Home, "XDG_CONFIG_HOME=" + os.Getenv("XDG_CONFIG_HOME")}
	out, _ := git.Output() // it fails if there is none
	for setting := range strings.SplitSeq(string(out), "\x00") {
		if key, value, found := strings.Cut(strings.TrimPrefix(setting, "user."), "\n"); found {
			settings += gitSetting("user", key, value)
		}
	}
	return settings
}

// planGit writes the settings that all of git's others override.
func (l *launch) planGit(standIns vault.StandIns) (err error) {
	settings := l.identity() + gitSetting("http", "proxyAuthMethod", "basic") + l.gitLogins(standIns)
	if len(l.blanked) > 0 {
		ignored, attributes := "", ""
		for _, file := range l.blanked {
			ignored += literal(file) + "\n"
			attributes += fmt.Sprintf("\"%s\" filter=masked\n", gitValue.Replace(literal(path.Base(file))))
		}
		// So that git sees no change in a masked file that it tracks, and adds none that it does not.
		settings += gitSetting(`filter "masked"`, "clean", "if [ -w %f ] || ! git cat-file blob :%f 2>/dev/null; then cat; fi")
		// Only namespaces blank a file, and there these cannot fail.
		excludesFile, _ := l.provide("/etc/gitignore", ignored)
		attributesFile, _ := l.provide("/etc/gitattributes", attributes)
		settings += gitSetting("core", "excludesFile", excludesFile) + gitSetting("core", "attributesFile", attributesFile)
		// Going by its inode, git would try to restore one.
		settings += gitSetting("core", "checkStat", "minimal") + gitSetting("core", "trustctime", "false")
	}
	l.env["GIT_CONFIG_SYSTEM"], err = l.provide(gitConfig, settings)
	return err
}

var special = regexp.MustCompile(`[][*?\\!# ]`)

// literal is a pattern for one name.
func literal(name string) string {
	return strings.ReplaceAll(special.ReplaceAllString(name, `\$0`), "\n", "?")
}

// gitLogins has git offer a stand-in when one of its secret's hosts asks for a password.
func (l *launch) gitLogins(standIns vault.StandIns) (settings string) {
	for _, name := range slices.Sorted(maps.Keys(standIns)) {
		own := l.egress.SecretHosts(l.Tenant, name)
		for _, host := range slices.Concat(own, l.Hosts) {
			if !slices.ContainsFunc(own, func(o string) bool { return hostname.Admits(o, hostname.Name(host), hostname.Port(host)) }) {
				continue
			}
			for _, scheme := range []string{"https://", "http://"} {
				settings += gitSetting(`credential "`+scheme+hostname.Bare(host)+`"`, "helper", "!f() { echo username=x-access-token; echo password="+standIns[name]+"; }; f")
			}
		}
	}
	return settings
}
