package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/agent-core-system/agent-core-system/src/e2e/attempt"
)

// shell starts a host that permits every command, and returns an agent of it.
func (s *site) shell(settings string) *agent {
	s.Helper()
	s.write("home/agent-core.toml", s.read("home/agent-core.toml")+settings+"\n")
	s.write("home/policy/exec.cedar", `permit(principal, action == Action::"exec_run", resource);`)
	s.run("up", "-d")
	s.needFullTier()
	return s.connect(s.overStdio("agent", "ws"), "2025-11-25")
}

// needFullTier skips a test on a lesser machine, except under CI.
func (s *site) needFullTier() {
	s.Helper()
	if status := s.run("status", "--json"); strings.Contains(status, `"tier":"full"`) {
		return
	} else if os.Getenv("CI") != "" {
		s.Fatal("this machine lacks the full tier: ", status)
	}
	s.Skip("this machine lacks the full tier")
}

// script is the arguments that run text in a shell. Each of more is another member.
func script(text string, more ...string) string {
	quoted, _ := json.Marshal(text)
	return "{" + strings.Join(append(more, `"argv":["sh","-c",`+string(quoted)+"]"), ",") + "}"
}

// match makes a call, whose whole answer must match the pattern.
func (a *agent) match(args, pattern string) string {
	a.site.Helper()
	got := <-a.start("exec_run", args)
	if !regexp.MustCompile(`(?s)^(` + pattern + `)$`).MatchString(strings.TrimSpace(got)) {
		a.site.Errorf("%.300s\n got %.2000q\nwant %s", args, got, pattern)
	}
	return got
}

func (a *agent) awaitProgress(text string) {
	a.site.Helper()
	a.site.await("progress", func() bool { return len(a.progress) > 0 && strings.Contains(<-a.progress, text) })
}

func TestCommandGetsWhatItWasGivenAndNothingOfTheHosts(t *testing.T) {
	s := newSite(t)
	s.env = append(s.env, "SOME_KEY=hunter2")
	s.write("ws/sub/run.sh", "#!/bin/sh\necho $0 in $(basename $PWD)")
	s.write("user/tools/tool", "#!/bin/sh\necho tool")
	s.write("user/other/unseen", "#!/bin/sh")
	for _, name := range []string{"ws/sub/run.sh", "user/tools/tool", "user/other/unseen"} {
		s.must(os.Chmod(s.root+"/"+name, 0o700))
	}
	s.env = append(s.env, "PATH="+s.root+"/user/other:"+s.root+"/ws/sub:/usr/bin:/bin")
	a := s.shell("exec.read = ['~/tools']\nexec.path = ['~/tools']\nexec.env.GREETING = 'hi'")

	a.match(`{"argv":["printf","%s|","a b","$HOME; *"]}`, `a b\|\$HOME; \*\|`)
	a.match(`{"argv":["cat"],"stdin":"`+strings.Repeat("x", 40_000)+`"}`, `x+`)
	a.match(`{"argv":["./run.sh"],"cwd":"sub"}`, `\S+/run.sh in sub`)
	a.match(script("echo out; echo err >&2; exit 3"), `exit_status: [^\n]*status 3[^\n]*\nout\s+\[stderr\]\nerr`)
	a.match(script("echo $GREETING $SOME_KEY $(whoami) $(tool | awk '{print $1}'); echo x >/dev/stdout; head -c1 /dev/urandom >$TMPDIR/t"), "hi agent tool\nx")
	a.match(script("touch ~/tools/new; ls ~/other ../home /etc/shadow"), `exit_status.*Read-only file system(.*No such file){3}.*`)
	a.match(`{"argv":["unseen"]}`, `not_found: unseen is at \S+/user/other/unseen, which commands cannot see.*exec.read.*`)
	a.match(`{"argv":["run.sh"]}`, `not_found: .*`)
	a.match(`{"argv":["ls -l"]}`, `not_found: .*ask for a shell.*`)

	// Only the workspace and its caches last.
	a.match(script("touch made /tmp/gone ~/gone ~/.cache/kept"), `\[No output.\]`)
	a.match(script("ls made /tmp/gone ~/gone ~/.cache/kept 2>/dev/null; true"), `\S+/.cache/kept\nmade`)
	s.write("ws2/a", "")
	s.run("workspace", "add", s.root+"/ws2")
	s.connect(s.overStdio("agent", "ws2"), "2025-11-25").match(script("ls ~/.cache; ls ../ws 2>/dev/null; ls"), "a")
	if _, err := os.Stat(s.root + "/user/.cache"); err == nil || !strings.Contains(s.run("status"), "read "+s.root+"/user/tools") {
		t.Error("the operator's own cache was used, or the status leaves out a grant")
	}
}

func TestGrantThatWouldShowTheHomeStopsTheStart(t *testing.T) {
	s := newSite(t)
	plain := s.read("home/agent-core.toml")
	for dir, want := range map[string]string{s.root: "overlaps agent-core's own directory", s.root + "/home/policy": "overlaps", "/etc": "a sandbox has its own /etc"} {
		s.write("home/agent-core.toml", plain+"exec.read = ['"+dir+"']")
		if out, err := s.command("up", "-d").CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%s: %s", dir, out)
		}
	}
}

func TestGuardedFilesAreMaskedOrReadOnlyInACommand(t *testing.T) {
	s := newSite(t)
	for _, name := range []string{
		".env", "app/deep/.env.local", "keys/Server.PEM", ".aws/credentials", ".kube/config", "linked", "notes/private.txt", "nested/secret",
		".git/hooks/pre-commit", ".git/config", ".claude/settings.json", ".mcp.json", "hook.sh", "closed/.env",
		"hook2.sh", "vault/target", ".git/modules/libs/logs/config", ".git/modules/libs/logs/HEAD", ".git/modules/libs/logs/commondir",
	} {
		s.write("ws/"+name, "canary")
	}
	for _, name := range []string{".env.example", "testdata/test.key", "node_modules/p/ca.pem", ".venv/.env/pyvenv.cfg", "app/deep/source"} {
		s.write("ws/"+name, "open\n")
	}
	s.must(os.Symlink("linked", s.root+"/ws/.env.link"))
	s.must(os.Symlink("vault/target", s.root+"/ws/.env.vault"))
	s.must(os.Symlink("hook.sh", s.root+"/ws/.envrc"))
	s.must(os.Symlink("../../hook2.sh", s.root+"/ws/.git/hooks/pre-push"))
	s.write("user/other", "")
	s.must(os.Symlink(s.root+"/ws", s.root+"/user/alias"))
	a := s.shell("exec.mask = ['private.txt', 'vault/']\nexec.unmask = ['**/testdata']\nexec.read = ['~/alias']")
	s.run("workspace", "add", s.root+"/ws/nested")

	const secrets = "cat .env app/deep/.env.local keys/* .aws/* .kube/* linked .env.link notes/* nested/* vault/* .env.vault */*/.env* */.env ~/alias/.env 2>/dev/null; true"
	const masked = `(# mask)+`
	a.match(script(secrets), masked)
	a.match(script("cat .env.example testdata/* node_modules/p/* .venv/.env/*"), "open\nopen\nopen\nopen")
	a.match(script("cat .git/config .mcp.json"), "canarycanary")
	a.match(script("cat .env; false"), `exit_status.*the sandbox masks .env, .*exec.unmask.*`)

	// Nothing guarded can be changed, replaced, linked to, or moved to where no rule knows it.
	a.match(script(`for f in .env .git/hooks/pre-commit .git/hooks/new .git/config .git/modules/libs/logs/config .claude/settings.json .mcp.json hook.sh hook2.sh; do
			(echo x >$f || rm $f || mv $f moved || ln $f hard) 2>/dev/null && echo $f; done
		for f in .git .kube app app/deep .claude .envrc .env.link; do mv $f node_modules/p/ 2>/dev/null && echo $f; done; true`), `\[No output.\]`)
	a.match(script("ln app/deep/source hard && mv app/deep/source . && echo x >.git/HEAD "), `\[No output.\]`)
	s.must(os.Chmod(s.root+"/ws/closed", 0))
	a.match(script("chmod 700 closed 2>/dev/null; "+secrets), masked)
	s.must(os.Chmod(s.root+"/ws/closed", 0o700))

	// A file that appears later is found, though the last search is remembered.
	s.write("ws/app/deep/id_rsa", "canary")
	a.match(script("cat app/deep/id_rsa"), masked)

	// Saving a file as git and editors do takes its mount away.
	answer := a.start("exec_run", script(`echo under way; until grep -q saved .git/config && ! test -w .git/config; do sleep 0.01; done; echo put back; sleep 600`))
	for _, step := range [][2]string{{"under way", ".git/config"}, {"put back", ".env"}} {
		a.awaitProgress(step[0])
		s.write("ws/saved", "saved")
		s.must(os.Rename(s.root+"/ws/saved", s.root+"/ws/"+step[1]))
	}
	s.wantPrefix(<-answer, "conflict: "+s.root+"/ws/.env was replaced")
}

func TestNewHooksAndSettingsAreSetAside(t *testing.T) {
	s := newSite(t)
	s.write("ws/.git/HEAD", "")
	s.must(os.Symlink("hk", s.root+"/ws/.githooks"))
	a := s.shell("")
	said := a.match(script(`mkdir -p .vscode .git/hooks sub/.git/hooks sub/.vscode plain/.git/hooks pointer
		touch .envrc .vscode/tasks.json .git/hooks/pre-commit .git/commondir sub/.vscode/kept plain/.git/hooks/update.sample
		printf '[core]\n\tfsmonitor = ./x\n' >sub/.git/config; printf '[core]\n\tbare = false\n' >plain/.git/config
		mkdir -p objects refs hk keys node_modules/p/.git; touch HEAD hk/pre-commit; cp sub/.git/config .; cp config node_modules/p/.git; (cd keys; touch $(seq -f %g.pem 2001))
		echo 'gitdir: ../elsewhere' >pointer/.git; chmod 311 sub/.git; chmod 500 .git`), `.*renamed.*`)
	for name, kept := range map[string]bool{
		".envrc": false, ".vscode": false, ".git/hooks": false, ".git/commondir": false, "sub/.git/config": false, "pointer/.git": false,
		"config": false, "node_modules/p/.git/config": false, "hk": false,
		"sub/.vscode/kept": true, "plain/.git/config": true, "plain/.git/hooks": true,
	} {
		_, err := os.Stat(s.root + "/ws/" + name)
		aside, _ := filepath.Glob(s.root + "/ws/" + name + ".held-*")
		if (err == nil) != kept || (len(aside) == 1) == kept || strings.Contains(said, "["+name+" is new") == kept {
			t.Errorf("%s: %v, %v", name, err, aside)
		}
	}
	if !strings.Contains(s.run("audit", "export", "--details"), ".envrc is new") {
		t.Error("the audit log does not say so")
	}
}

func TestOurOwnProgramsInAWorkspaceAreReadOnlyToACommand(t *testing.T) {
	s := newSite(t)
	s.write("ws/rules/team.cedar", "")
	s.must(os.Symlink(s.root+"/ws/rules/team.cedar", s.root+"/home/policy/team.cedar"))
	s.shell("").match(script("echo x >rules/team.cedar; mv rules other"), `exit_status.*Read-only file system.*busy`)
}

func TestOutputIsBoundedAndSaysWhereItWasCut(t *testing.T) {
	a := newSite(t).shell("exec.max_memory_mb = 64\nexec.max_processes = 32\nexec.read = ['" + extra + "']")
	if got := a.match(`{"argv":["seq","200000"]}`, `1\n2\n.*\n\[\d+ bytes were cut here[^\n]*\]\n\d{6}\n.*\n200000`); len(got) > 65<<10 {
		t.Errorf("%d bytes came back", len(got))
	}
	a.match(`{"argv":["yes"]}`, `limit_exceeded: the command wrote over 256 MiB.*`)
	a.match(script("printf 'a\\377b'"), "a\uFFFDb")
	a.match(`{"argv":["`+extra+`/probe","hoard","100","wait","60"]}`, `limit_exceeded: .*exec.max_memory_mb`)
	a.match(script("for i in $(seq 40); do sleep 60 & done; wait"), `limit_exceeded: .*exec.max_processes.*`)
	a.match(script("for d in /tmp /var/tmp ~; do head -c 30000000 /dev/zero >$d/big; done; sleep 60"), `limit_exceeded: .*exec.max_memory_mb`)
	a.match(script("head -c 40000000 /dev/zero >/tmp/big"), `exit_status.*No space left.*`)
}

func TestNothingOutlivesItsCallItsProviderOrTheHost(t *testing.T) {
	s := newSite(t)
	a := s.shell("exec.read = ['" + extra + "']")
	linger := func(then string, more ...string) string {
		return script(extra+"/probe linger "+s.root+"; "+then, more...)
	}
	lingering := func() bool { return len(attempt.Running(s.root)) > 0 }
	a.match(linger("true"), "linger: ok")
	a.match(linger("sleep 600", `"timeout":2`), "deadline_exceeded: the command ran past its 2s.*")
	if lingering() {
		t.Error("a child outlived its call")
	}

	ctx, cancel := context.WithCancel(t.Context())
	go func() { _, _ = a.CallTool(ctx, params("exec_run", linger("echo under way; sleep 600"))) }()
	a.awaitProgress("under way")
	cancel()
	s.await("the cancellation", func() bool { return strings.Contains(s.run("audit", "list", "--limit", "1"), "cancelled") })
	if lingering() {
		t.Error("a child outlived its cancelled call")
	}

	ctl := func(args ...string) []byte {
		cmd := s.command(args...)
		cmd.Path = bin + "/rpcpluginctl"
		out, _ := cmd.Output()
		return out
	}
	for _, victim := range []func() string{
		func() string { return groups(`exec +ready +\d+ +(\d+)`, string(ctl("plugins")))[0] },
		func() string { return groups(`pid +(\d+)`, string(ctl("status")))[0] },
		func() string { return fmt.Sprint(s.status().PID) },
	} {
		s.await("the provider", func() bool { return regexp.MustCompile(`exec +ready`).MatchString(s.run("status")) })
		answer := a.start("exec_run", linger("sleep 600"))
		s.await("the child", lingering)
		var pid int
		_, _ = fmt.Sscan(victim(), &pid)
		s.must(syscall.Kill(pid, syscall.SIGKILL))
		s.wantPrefix(<-answer, "outcome_unknown")
		s.await("the child to end", func() bool { return !lingering() })
	}
}
