//go:build integration

package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

const nobody = 65534

func init() { commands["web"], commands["handover"] = startWeb, handOver }

// web starts the stand-in web, and lets commands see Go and the probe.
func startWeb(ts *testscript.TestScript, _ bool, _ []string) {
	w, env := newWeb(ts.Getenv("WORK"))
	ts.Defer(w.close)
	for _, variable := range append(env, "API="+w.api.Listener.Addr().String(), "TOKEN_BACKWARDS="+backwards(webToken)) {
		name, value, _ := strings.Cut(variable, "=")
		ts.Setenv(name, value)
	}
	ts.Check(ts.Exec("go", "env", "GOROOT"))
	goRoot, settings := strings.TrimSpace(ts.ReadFile("stdout")), ts.Getenv("AGENT_CORE_HOME")+"/agent-core.toml"
	granted := fmt.Sprintf("[exec]\nread = [%q, %q]\npath = [%q]\n[exec.env]", goRoot, extra, goRoot+"/bin")
	ts.Check(os.WriteFile(settings, []byte(strings.Replace(ts.ReadFile(settings), "[exec.env]", granted, 1)), 0o600))
}

// handover gives the script's files to the user in HOST_UID, who runs agent-core from then on.
func handOver(ts *testscript.TestScript, _ bool, _ []string) {
	if ts.Getenv("HOST_UID") == fmt.Sprint(os.Geteuid()) {
		return
	}
	work := ts.Getenv("WORK")
	ts.Check(os.Chmod(filepath.Dir(work), 0o755))
	ts.Check(os.MkdirAll(work+"/wrapper", 0o755))
	wrapper := fmt.Sprintf("#!/bin/sh\nexec setpriv --reuid %d --regid %[1]d --clear-groups %s/agent-core \"$@\"\n", nobody, bin)
	ts.Check(os.WriteFile(work+"/wrapper/agent-core", []byte(wrapper), 0o755))
	ts.Check(filepath.WalkDir(work, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || strings.HasPrefix(path, work+"/git") {
			return err
		}
		return os.Lchown(path, nobody, nobody)
	}))
	ts.Setenv("PATH", work+"/wrapper:"+ts.Getenv("PATH"))
	ts.Defer(func() { _ = ts.Exec("agent-core", "down") })
}

// TestJourney has run it as whoever runs the tests.
func TestJourneyAsAnOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("that is who runs the tests; run them as root for both")
	}
	need(t, "setpriv")
	runJourneys(t, "confinement", nobody)
}

func TestWithCurlGitPythonAndNodeUnchanged(t *testing.T) {
	programs := map[string]string{
		"curl": `curl -sS -H "Authorization: Bearer $API_TOKEN" https://api.example.com/whoami
			curl -sSN https://any.example.com/stream | while read line; do echo $line; curl -s https://any.example.com/release; done`,
		"python3": `python3 -c '
import os, urllib.request as r
print(r.urlopen(r.Request("https://api.example.com/whoami", headers={"Authorization": "Bearer " + os.environ["API_TOKEN"]})).read().decode(), end="")
for line in r.urlopen("https://api.example.com/stream"):
    print(line.decode(), end="")
    r.urlopen("https://any.example.com/release")'`,
		"node": `node --input-type=module -e '
if (!(await import("node:os")).cpus().length) throw "no CPUs";
process.stdout.write(await (await fetch("https://api.example.com/whoami", {headers: {Authorization: "Bearer " + process.env.API_TOKEN}})).text());
for await (const part of (await fetch("https://api.example.com/stream")).body) {
	process.stdout.write(part);
	await fetch("https://any.example.com/release");
}'`,
	}
	for program, text := range programs {
		for way, prefix := range map[string]string{"as started": "", "with no variables": "unset HTTPS_PROXY https_proxy SSL_CERT_FILE CURL_CA_BUNDLE; "} {
			t.Run(program+" "+way, func(t *testing.T) {
				need(t, "/usr/bin/"+program)
				_, _, a := online(t, "exec.path = ['/usr/bin']")
				a.match(script(prefix+text, `"hosts":["*.example.com"],"timeout":60`), "friend at api.example.com\ndata: first\ndata: second")
			})
		}
	}
	t.Run("git", func(t *testing.T) {
		need(t, "git")
		s, _, a := online(t, "exec.env = {GIT_AUTHOR_NAME = 't', GIT_COMMITTER_NAME = 't', EMAIL = 't@example.com'}")
		git := func(args ...string) {
			s.must(exec.CommandContext(t.Context(), "git", append([]string{"-C", s.root, "-c", "user.name=t", "-c", "user.email=t@example.com"}, args...)...).Run())
		}
		s.write("ws/.npmrc", "tracked")
		git("init", "-q", "ws")
		git("-C", "ws", "add", "-A")
		git("-C", "ws", "commit", "-qm", "first")
		git("clone", "-q", "--bare", "ws", "git/project.git")
		git("-C", "ws", "worktree", "add", "-q", "../linked")

		// What git itself makes is not set aside.
		a.match(`{"argv":["bash","-c","git clone -q https://api.example.com/git/project.git clone && git init -q new && git worktree add -q --no-checkout inner && cat <(git -C clone log --format=%s)"],"hosts":["api.example.com"]}`, "first")
		a.match(script("git config core.fsmonitor x"), `exit_status.*cannot change, move or remove guarded files, such as .*\.git/config.*`)
		a.match(script("git clone -q --recurse-submodules --sparse . sparse && git init -q --bare bare.git"), `\[No output.\]`)

		a.match(script("echo x >a.txt && git reset -q --hard && git checkout -q -- . && git worktree prune -v && cat a.txt"), "hello")

		// Git sees no change in a masked file that it tracks, even one with edits, and adds no other.
		s.write("ws/odd [name] \"#.pem", "untracked")
		s.write("ws/.npmrc", "TRACKED")
		a.match(script("printf '%s\\n' inner sparse bare.git new clone >.gitignore && git add -A && git commit -qam second && git status -s && git ls-files && git show HEAD:.npmrc && echo x >a.txt && git stash -q"), ".gitignore\n.npmrc\na.txt\ntracked")
		if s.read("ws/.npmrc") != "TRACKED" {
			t.Error("the user's edit was lost")
		}
		s.write("ws/.gitattributes", ".npmrc filter=crypt")
		a.match(script("cat .npmrc"), `exit_status.*Permission denied.*masks .npmrc.*`)
		s.connect(s.overStdio("agent", "linked"), "2025-11-25").match(script("echo x >b && git add b && git commit -qm linked && git log --format=%s; cat ../ws/a.txt; touch ../ws/.git/hooks/x"), `exit_status[^\n]*\nlinked\nfirst\s+\[stderr\]\n[^\n]*No such file.*Read-only.*`)
	})
}

// Under Landlock alone a file in /etc is refused rather than absent, which stops both.
func TestWithGitAndNodeUnderLandlockAlone(t *testing.T) {
	need(t, "/usr/bin/git")
	need(t, "/usr/bin/node")
	s := lesser(t)
	s.write("user/.gitconfig", "[user]\nname = t\nemail = t@example.com\n")
	_, err := s.upWithout("mounts", "--accept", "landlock")
	s.must(err)
	s.connect(s.overStdio("agent", "ws"), "2025-11-25").match(
		script(`git init -q -b main && git add -A && git commit -qm first && git log --format=%s && /usr/bin/node -p 'require("child_process").execSync("echo child") + ""'`), "first\nchild")
}
