package e2e

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
)

func TestSendingAsksAgainOnceAnAgentHoldsPrivateAndUntrustedData(t *testing.T) {
	var requests atomic.Int32
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { requests.Add(1); _, _ = w.Write([]byte("page")) }))
	t.Cleanup(web.Close)
	s := newSite(t)
	s.write("home/agent-core.toml", s.read("home/agent-core.toml")+"egress.private_hosts = ['"+web.URL+"']\napprovals.hold = '0s'\n")
	s.write("home/policy/web.cedar", `permit(principal, action, resource == Provider::"network");`)
	s.up()
	token := s.run("client", "add", "agent")
	overHTTP := func() *agent { return s.connect(s.overHTTP(token), "2026-07-28") }
	fetch := func(a *agent, path, want string) {
		t.Helper()
		a.expect("network_fetch", `{"url":"`+web.URL+path+`"}`, want)
	}

	// Either kind alone is no reason to ask.
	launch := s.connect(s.overStdio("agent", "ws"), "2025-11-25")
	for _, a := range []*agent{launch, overHTTP()} {
		fetch(a, "/first", "page")
		fetch(a, "/planted", "page")
		a.expect("filesystem_read_file", `{"path":"a.txt"}`, "hello")
	}

	// Neither reconnecting nor a restart clears them, but a new launch has none.
	s.run("restart")
	s.url = s.status().URL
	fetch(launch, "/?leak=hello", "approval_pending")
	fetch(overHTTP(), "/?leak=hello", "approval_pending")
	if shown := s.run("approvals"); requests.Load() != 4 || !regexp.MustCompile(`(?s)data-could-leave.*untrusted +network_fetch \S+/planted.*private +filesystem_read_file a.txt`).MatchString(shown) {
		t.Errorf("after %d requests, the approval reads:\n%s", requests.Load(), shown)
	}
	id := s.waiting(0)
	if s.command("approve", id, "--for", "1h").Run() == nil {
		t.Error("a grant was made")
	}

	// A result that is shared labels everyone who gets it.
	fresh := s.connect(s.overStdio("agent", "ws"), "2025-11-25")
	fresh.expect("filesystem_read_file", `{"path":"a.txt"}`, "hello")
	s.run("approve", id)
	fetch(launch, "/?leak=hello", "page")
	fresh.expect("approval_resume", `{"id":"`+id+`"}`, "page")
	fetch(fresh, "/more", "approval_pending")

	s.run("client", "clear-labels", "agent")
	fetch(overHTTP(), "/cleared", "page")
	overHTTP().expect("filesystem_list", `{}`, "a.txt")
	s.trust("127.0.0.1")
	fetch(overHTTP(), "/trusted", "page")
}

// trust names a destination in the starting policy, as its comment says to.
func (s *site) trust(host string) {
	s.write("home/policy/default.cedar", strings.Replace(s.read("home/policy/default.cedar"), "[].contains", `["`+host+`"].contains`, 1))
	s.run("status")
}
