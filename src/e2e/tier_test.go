package e2e

import (
	"context"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// lesser is a site whose settings accept nothing but the default.
func lesser(t *testing.T) *site {
	t.Helper()
	s := newSite(t)
	s.up().needFullTier()
	s.run("down")
	s.write("home/agent-core.toml", "mcp.listen = '127.0.0.1:0'\negress.private_hosts = ['*.example.com']\nexec.read = ['"+extra+"']\n")
	s.write("home/policy/default.cedar", `permit(principal, action, resource);`)
	s.write("canary", "canary")
	return s
}

// upWithout starts a host on what seems to be a machine that lacks these.
func (s *site) upWithout(what string, flags ...string) (said string, err error) {
	cmd := exec.CommandContext(context.Background(), extra+"/restrict", append([]string{what, bin + "/agent-core", "up", "-d"}, flags...)...)
	cmd.Env, cmd.Dir = s.env, s.root+"/ws"
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (s *site) wantMatch(got, pattern string) {
	s.Helper()
	if !regexp.MustCompile("(?s)" + pattern).MatchString(got) {
		s.Errorf("no match for %s in:\n%s", pattern, got)
	}
}

func TestWhereNamespacesAreRestrictedOurProvidersRunAndCommandsWait(t *testing.T) {
	s := lesser(t)
	w, env := newWeb(s.root)
	t.Cleanup(w.close)
	s.env = append(s.env, env...)
	said, err := s.upWithout("apparmor,mounts")
	s.must(err)
	s.wantMatch(said, `switched off: AppArmor.*\n  sudo sh -c .*apparmor_parser -r.* "`+bin+`/rpcplugind" flags=\(unconfined\) \{ userns, \}'\n.*--accept landlock`)
	s.wantMatch(s.run("status"), `sandbox +landlock; commands are switched off.*filesystem +ready +1 +first-party +landlock.*probe +down +0 +\w+ +- `)
	a := s.connect(s.overStdio("agent", "ws"), "2025-11-25")
	a.expect("filesystem_read_file", `{"path":"a.txt"}`, "hello")
	a.expect("memory_put", `{"key":"k","text":"t"}`, "Kept")
	a.match(`{"argv":["true"]}`, `not_confined: .*agent-core doctor`)
	s.must(a.Close())

	s.run("down")
	_, err = s.upWithout("mounts", "--accept", "landlock")
	s.must(err)
	s.await("the probe", func() bool { return regexp.MustCompile(`probe +ready.* landlock`).MatchString(s.run("status")) })
	s.wantMatch(s.run("doctor"), `the tier is landlock, since user namespaces cannot be used.*not-enforced +guarded files`)
	s.setSecret(webToken, "set", "api", "--host", "api.example.com")
	a = s.connect(s.overStdio("agent", "ws"), "2025-11-25")
	attempts := []string{"read", s.root + "/canary", "read", s.root + "/home/state/vault.key", "unix", s.root + "/home/run/operator.sock", "tcp", w.api.Listener.Addr().String()}
	const refused = `(\w+: refused: [^\n]*\n?){4}`
	s.wantMatch(<-a.start("probe_attempt", `{"attempts":["`+strings.Join(attempts, `","`)+`"]}`), "^"+refused+"$")
	a.match(script(extra+"/probe "+strings.Join(attempts, " "), `"hosts":["api.example.com"]`), refused)
	a.match(script("echo a >made; echo b >$TMPDIR/b; echo c >~/.cache/c; cat made $TMPDIR/b ~/.cache/c"), "a\nb\nc")
	a.match(get(`https://api.example.com/whoami "Authorization: Bearer $API"`, "api.example.com"), `200 .*friend.*`)
}

func TestWhereNothingConfinesOneConsentIsNeededAndKept(t *testing.T) {
	s := lesser(t)
	w, env := newWeb(s.root)
	t.Cleanup(w.close)
	s.env = append(s.env, env...)
	if said, err := s.upWithout("mounts,landlock"); err == nil || !strings.Contains(said, "agent-core up --accept none") {
		t.Fatalf("with no consent: %s", said)
	}
	for _, flags := range [][]string{{"--accept", "none"}, nil} {
		s.run("down")
		said, err := s.upWithout("mounts,landlock", flags...)
		if err != nil {
			t.Fatal(said)
		}
	}
	s.wantMatch(s.run("status"), `sandbox +none\n.*exec +ready +1 +first-party +none`)
	s.wantMatch(s.run("doctor"), `not-enforced +providers and commands can read and write all your files.*any network.*operator socket`)
	s.setSecret(webToken, "set", "api", "--host", "api.example.com")
	a := s.connect(s.overStdio("agent", "ws"), "2025-11-25")
	a.match(get(`https://api.example.com/whoami "Authorization: Bearer $API"`, "api.example.com"), `200 .*friend.*`)
	// Other users of the machine can reach that proxy too.
	a.match(script(`HTTPS_PROXY=http://${HTTPS_PROXY#*@} `+extra+`/probe get https://api.example.com/`, `"hosts":["api.example.com"]`), `exit_status.*Proxy Authentication Required.*`)
}

func TestWithoutLandlockNamespacesStillConfine(t *testing.T) {
	s := lesser(t)
	_, err := s.upWithout("landlock")
	s.must(err)
	s.wantMatch(s.run("doctor"), `the tier is namespaces, since this kernel has Landlock switched off`)
	s.connect(s.overStdio("agent", "ws"), "2025-11-25").match(script("cat a.txt ../canary"), `exit_status.*hello.*No such file.*`)
}
