package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// online is a site whose host reaches the stand-in web, and has a secret for its API.
func online(t *testing.T, settings string) (*site, *web, *agent) {
	t.Helper()
	s := newSite(t)
	w, env := newWeb(s.root)
	t.Cleanup(w.close)
	s.env = append(s.env, env...)
	a := s.shell("egress.private_hosts = ['*.example.com']\nexec.read = ['" + extra + "']\n" + settings)
	s.write("home/policy/default.cedar", "")
	s.setSecret(webToken, "set", "api-token", "--host", "api.example.com")
	return s, w, a
}

// get is a command that fetches a URL with Go's client, after the shell has read the rest.
func get(rest string, hosts ...string) string {
	return script(extra+"/probe get "+rest, fmt.Sprintf(`"hosts":["%s"]`, strings.Join(hosts, `","`)))
}

func TestCommandHoldsOnlyAStandInThatWorksOnlyAtItsHost(t *testing.T) {
	s, w, a := online(t, "")
	const login = ` "Authorization: Bearer $API_TOKEN"`
	if got := a.match(get("https://api.example.com/whoami"+login, "api.example.com"), `200 .*friend at api.example.com`); strings.Contains(got, "session") {
		t.Error("a cookie came back")
	}
	a.match(get("https://api.example.com/whoami", "api.example.com"), `401 .*stranger.*`)
	// What the command itself receives is kept, since its output is scrubbed again.
	a.match(get("https://api.example.com/echo"+login+" >echoed", "api.example.com"), `\[No output.\]`)
	if echoed := s.read("ws/echoed"); !strings.Contains(echoed, "echo Bearer ***************************") || strings.Contains(echoed, "0123") || strings.Contains(echoed, "MDEy") {
		t.Errorf("the command got %s", echoed)
	}

	arrived := w.requests()
	a.match(get("https://other.example.com/whoami"+login, "*.example.com"), `403 .*secret_refused: secret api-token may not go to.*`)
	a.match(get("http://api.example.com/whoami"+login, "api.example.com"), `403 .*secret_refused.*over HTTPS.*`)
	a.match(get(`https://api.example.com/whoami "User-Agent: $API_TOKEN"`, "api.example.com"), `403 .*cannot go in the header User-Agent.*`)
	if w.requests() != arrived {
		t.Errorf("a refused request arrived:\n%s", w.requests())
	}

	// It is nothing in a URL, in a later call, or in a call that chose no secret.
	a.match(script("echo $API_TOKEN >kept; "+extra+"/probe get https://api.example.com/whoami?$API_TOKEN", `"hosts":["api.example.com"]`), `401 .*`)
	a.match(get(`https://api.example.com/whoami "Authorization: Bearer $(cat kept)"`, "api.example.com"), `401 .*`)
	a.match(script("echo $API_TOKEN,${KEY%_*}", `"hosts":["api.example.com"],"secrets":{"KEY":"api-token"}`), ",standin")
	a.match(script("echo $API_TOKEN,", `"hosts":["other.example.com"]`), ",")
	log := s.run("audit", "export", "--details")
	if strings.Contains(w.requests()[len(arrived):]+log+s.run("logs"), webToken) || !strings.Contains(log, "GET https://api.example.com/echo") {
		t.Error("the token went where it should not, or a use was not recorded")
	}
}

func TestCommandReachesOnlyTheHostsThatItsCallNames(t *testing.T) {
	s, w, a := online(t, "")
	for _, direct := range []string{"", "env -u HTTPS_PROXY -u https_proxy "} {
		through := func(rest string, hosts ...string) string {
			return strings.Replace(get(rest, hosts...), extra, direct+extra, 1)
		}
		a.match(through("https://any.example.com/whoami", "*.example.com"), `401 .*stranger at any.example.com`)
		a.match(through("https://api.example.com:8443/whoami", "api.example.com:8443"), `401 .*stranger at api.example.com:8443`)
		arrived := w.requests()
		a.match(through("https://other.example.com/", "api.example.com"), `exit_status.*other.example.com is not among the command's hosts; to allow it, name it in the call: agent-core call exec_run --args .*"hosts":\["api.example.com","other.example.com"\].*`)
		a.match(through("https://api.example.com/", "api.example.com:8443"), `exit_status.*`)
		a.match(through(`https://api.example.com/whoami "Host: other.example.com"`, "*.example.com"), `403 .*names another host.*`)
		if w.requests() != arrived {
			t.Errorf("a refused request arrived:\n%s", w.requests())
		}
	}
	a.match(script(extra+"/probe get https://api.example.com/"), `exit_status.*no such host.*api.example.com is not among.*`)
	if log := s.run("audit", "export", "--details"); !strings.Contains(log, "reach other.example.com: other.example.com is not among") {
		t.Error("a refused host was not recorded")
	}

	// The machine's own loopback is another network, and opens only if the operator named it.
	local := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "local") }))
	defer local.Close()
	address := local.Listener.Addr().String()
	a.match(get(local.URL, "api.example.com"), `exit_status.*connection refused.*`)
	a.match(get(local.URL, address), `403 .*private_address.*egress.private_hosts.*`)
	s.setSecret("local token", "set", "local", "--host", address)
	a.match(get(local.URL, address), `200 .*local`)
	a.match(get(local.URL, "127.0.0.1"), `200 .*local`)
}

func TestRemovingASecretReachesARunningCommand(t *testing.T) {
	s, _, a := online(t, "")
	call := extra + `/probe get https://api.example.com/whoami "Authorization: Bearer $API_TOKEN" | head -n1;`
	answer := a.start("exec_run", script(call+"while [ ! -e go ]; do sleep 0.01; done;"+call, `"hosts":["api.example.com"]`))
	s.wantPrefix(<-a.progress, "200")
	s.run("secret", "rm", "api-token")
	s.write("ws/go", "")
	s.wantPrefix(<-answer, "200 OK\n403")
}
