package e2e

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/agent-core-system/agent-core-system/src/sdk/providertest"
)

func TestNetworkProviderMakesNoRequestOfItsOwn(t *testing.T) {
	h := providertest.Start(t, bin+"/plugins/network")
	// The stand-in host makes no request, and the provider has no other way.
	if code := h.Call("fetch", `{"url":"https://docs.example"}`).Code(); code != "unsupported" {
		t.Errorf("got %q", code)
	}
}

// setSecret runs a secret command with the value on stdin.
func (s *site) setSecret(value string, args ...string) {
	s.Helper()
	cmd := s.command(append([]string{"secret"}, args...)...)
	cmd.Stdin = strings.NewReader(value)
	if out, err := cmd.CombinedOutput(); err != nil {
		s.Fatalf("%v: %s", err, out)
	}
}

func TestAgentUsesASecretThatNothingEverShows(t *testing.T) {
	const first, second = "first/Secret+value", "second/Secret+value"
	var authorization atomic.Value
	api := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sent := r.Header.Get("Authorization")
		authorization.Store(sent)
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("X-Echo", sent)
		if r.URL.Path == "/wide" {
			w.Header().Set("Content-Type", "text/plain; charset=utf-16le")
			fmt.Fprint(w, strings.Join(strings.Split(sent, ""), "\x00"), "\x00")
			return
		}
		fmt.Fprintln(w, r.Method, string(body), sent, url.QueryEscape(sent), base64.StdEncoding.EncodeToString([]byte(sent)))
	}))
	t.Cleanup(api.Close)
	s := newSite(t)
	s.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw})))
	s.env = append(s.env, "SSL_CERT_FILE="+s.root+"/ca.pem")
	s.up().trust("127.0.0.1")
	s.setSecret("\uFEFF"+first+"\r\n", "set", "api", "--host", api.Listener.Addr().String())
	a, post := s.connect(s.overStdio("agent", "ws"), "2025-11-25"), `{"url":"`+api.URL+`/items","method":"POST","body":"b","secret":"api"}`

	held := a.start("network_request", post)
	id := s.waiting(1)
	seen := s.run("approvals") + s.run("approve", id, "--for", "1h")
	reply := <-held
	if authorization.Load() != "Bearer "+first || !strings.Contains(reply, "POST b Bearer [secret] Bearer+[secret] QmVhcmVyI") {
		t.Errorf("the server got %q, and the agent %q", authorization.Load(), reply)
	}
	seen += <-a.start("network_request", strings.Replace(post, "/items", "/wide", 1))
	s.setSecret(second, "rotate", "api")
	s.run("restart")
	if seen += reply + <-a.start("network_request", post); authorization.Load() != "Bearer "+second {
		t.Errorf("after a rotation the server got %q", authorization.Load())
	}
	a.expect("network_request", `{"url":"https://other.example","secret":"api"}`, "secret_refused")

	story := s.run("audit", "show", id)
	if !regexp.MustCompile(`used +with the secret api; POST https://.*/items`).MatchString(story) {
		t.Errorf("the story is:\n%s", story)
	}
	seen += story + s.run("secret", "list", "--json") + s.run("audit", "export", "--details") + s.run("logs") + s.read("home/state/agent-core.db") + s.read("home/state/agent-core.db-wal")
	if strings.Contains(seen, "Secret+value") || strings.Contains(seen, "Secret%2Bvalue") {
		t.Error("a secret's value was shown or stored in the clear")
	}
	s.run("secret", "rm", "api")
	a.expect("network_request", post, "secret_refused")
}

func TestVaultKeyFromAFileTheEnvironmentOrACredential(t *testing.T) {
	s := newSite(t)
	plain, key := s.env, strings.Repeat("ab", 32)
	s.write("credentials/agent-core-vault-key", key+"\n")
	startWith := func(env ...string) string {
		s.run("down")
		s.env = slices.Concat(plain, env)
		return s.run("up", "-d")
	}
	startWith("AGENT_CORE_VAULT_KEY=" + key)
	s.setSecret("a secret value", "set", "api", "--host", "api.example")
	s.wantPrefix(startWith("CREDENTIALS_DIRECTORY="+s.root+"/credentials"), "The host is ready")
	if s.read("home/state/vault.key") != "" {
		t.Error("a key file was made beside a key from elsewhere")
	}
	if said := startWith(); !strings.Contains(said, "secret api does not open with this vault key") {
		t.Errorf("with another key: %s", said)
	}
	s.run("down")
	s.must(os.Chmod(s.root+"/home/state/vault.key", 0o644))
	if out, err := s.command("up", "-d").CombinedOutput(); err == nil || !strings.Contains(string(out), "chmod 600") {
		t.Errorf("with a readable key file: %s", out)
	}
}

func TestFetchGivesReadablePagedText(t *testing.T) {
	pages := http.NewServeMux()
	pages.Handle("/old", http.RedirectHandler("/page", http.StatusFound))
	pages.Handle("/away", http.RedirectHandler("https://other.example/", http.StatusFound))
	pages.HandleFunc("/page", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, "<meta charset=latin1><h1>Caf\xe9</h1><script>x</script><p>", strings.Repeat("a", 39_992), "rest")
	})
	pages.HandleFunc("/drop", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	web, unnamed := httptest.NewServer(pages), httptest.NewServer(pages)
	t.Cleanup(web.Close)
	t.Cleanup(unnamed.Close)
	s := newSite(t)
	s.write("home/agent-core.toml", s.read("home/agent-core.toml")+"egress.private_hosts = ['"+web.URL+"']\n")
	s.write("home/policy/web.cedar", `permit(principal, action, resource) when { context.host == "127.0.0.1" };`)
	a := s.connect(s.overStdio("agent", "ws"), "2026-07-28")

	if got := <-a.start("network_fetch", `{"url":"`+web.URL+`/old"}`); !strings.HasPrefix(got, "# Café\n\naaa") || !strings.HasSuffix(got, "/page]\n[4 more characters. Continue with offset 40000.]") {
		t.Errorf("got %.40q…%q", got, got[max(len(got)-120, 0):])
	}
	a.expect("network_fetch", `{"url":"`+web.URL+`/page","offset":40000}`, "rest")
	a.expect("network_fetch", `{"url":"`+web.URL+`/away"}`, "redirected: the page is at https://other.example/")
	a.expect("network_fetch", `{"url":"`+web.URL+`/none"}`, "http_status: the server answered 404")
	a.expect("network_fetch", `{"url":"`+web.URL+`/drop"}`, "outcome_unknown")
	a.expect("network_fetch", `{"url":"`+unnamed.URL+`/page"}`, "private_address")
}
