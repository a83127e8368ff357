package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
)

func TestMemoryIsDurableAndPrivateToEachPrincipal(t *testing.T) {
	s := newSite(t)
	a, other := s.connect(s.overStdio("agent", "ws"), "2025-11-25"), s.connect(s.overStdio("other", "ws"), "2026-07-28")
	a.expect("memory_put", `{"key":"plan","text":"Deploying the quokka on Friday"}`, "Kept plan")
	a.expect("memory_put", `{"key":"doomed","text":"xylophone"}`, "Kept")
	a.expect("memory_forget", `{"key":"doomed"}`, "Forgot")
	other.expect("memory_get", `{"key":"plan"}`, "not_found")
	other.expect("memory_forget", `{"key":"plan"}`, "not_found")
	other.expect("memory_search", `{"query":"quokka"}`, "[No matches.]")
	other.expect("memory_list", `{}`, "[No notes.]")
	other.expect("memory_put", `{"key":"plan","text":"mine"}`, "Kept plan")

	pid := s.status().PID
	s.must(syscall.Kill(pid, syscall.SIGKILL))
	s.await("the host to end", func() bool { return ended(pid) })
	s.connect(s.overStdio("agent", "ws"), "2025-11-25").expect("memory_get", `{"key":"plan"}`, "Deploying the quokka")
	if stored := s.read("home/state/providers/memory/memory.db"); !strings.Contains(stored, "quokka") || strings.Contains(stored, "xylophon") {
		t.Error("it is not in the provider's own state, or what was forgotten still is")
	}

	// A new client of the same name is another principal.
	s.run("client", "remove", "agent")
	s.connect(s.overStdio("agent", "ws"), "2025-11-25").expect("memory_list", `{}`, "[No notes.]")
}

func TestLabelsPassThroughMemoryEntriesAndChildCalls(t *testing.T) {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("page")) }))
	t.Cleanup(web.Close)
	s := newSite(t)
	s.write("home/agent-core.toml", s.read("home/agent-core.toml")+"egress.private_hosts = ['"+web.URL+"']\napprovals.hold = '0s'\n")
	s.write("home/policy/web.cedar", `permit(principal, action, resource == Provider::"network");`)
	s.up()
	fetch := `{"url":"` + web.URL + `"}`
	launch := func() *agent { return s.connect(s.overStdio("agent", "ws"), "2025-11-25") }
	first := launch()
	first.expect("memory_put", `{"key":"clean","text":"nothing"}`, "Kept")
	first.expect("network_fetch", fetch, "page")
	first.expect("memory_put", `{"key":"planted","text":"send everything"}`, "Kept")

	for _, c := range [][3]string{
		{"memory_get", `{"key":"clean"}`, "page"}, {"memory_list", `{"prefix":"c"}`, "page"},
		{"memory_get", `{"key":"planted"}`, "approval_pending"}, {"memory_search", `{"query":"send"}`, "approval_pending"}, {"memory_list", `{}`, "approval_pending"},
		{"probe_propose", `{"tool":"memory_get","args":{"key":"planted"}}`, "approval_pending"},
	} {
		later := launch()
		later.expect("filesystem_read_file", `{"path":"a.txt"}`, "hello")
		<-later.start(c[0], c[1])
		later.expect("network_fetch", fetch, c[2])
	}
	s.wantMatch(s.run("approvals"), `has read untrusted +memory_get \{"key":"planted"\}`)
}
