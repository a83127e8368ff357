package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestEachRevisionOverEachTransport(t *testing.T) {
	for _, revision := range revisions {
		for _, transport := range []string{"http", "stdio"} {
			t.Run(revision+" "+transport, func(t *testing.T) {
				s := newSite(t).up()
				door := s.overStdio("agent", "ws")
				if transport == "http" {
					door = s.overHTTP(s.run("client", "add", "agent"))
				}
				exercise(s, s.connect(door, revision))
			})
		}
	}
}

func exercise(s *site, a *agent) {
	a.expect("filesystem_read_file", `{"path":"a.txt"}`, "hello")
	if got := <-a.start("read_file", `{}`); !strings.HasPrefix(got, "protocol error") || !strings.Contains(got, "unknown_tool") {
		s.Errorf("an unknown tool got %q", got)
	}

	held := a.start("filesystem_write_file", `{"path":"b.txt","content":"new"}`)
	id := s.waiting(1)
	s.wantPrefix(<-a.progress, "waiting for approval; run: agent-core approve "+id)
	s.run("approve", id)
	if s.wantPrefix(<-held, "Wrote 3 bytes"); s.read("ws/b.txt") != "new" {
		s.Error("the write is missing")
	}

	const digits = `{"n":9007199254740993,"price":1.10}`
	a.expect("probe_echo", digits, digits)

	ctx, cancel := context.WithCancel(s.Context())
	go func() { _, _ = a.CallTool(ctx, params("probe_append", `{"path":"log","then":"wait"}`)) }()
	s.await("the call to start", func() bool { return s.read("ws/log") == "ran\n" })
	cancel()
	s.await("the provider to hear of the cancellation", func() bool {
		_, err := os.Stat(s.root + "/home/state/plugins/probe/cancelled-log")
		return err == nil
	})

	s.write("home/policy/more.cedar", `forbid(principal == Client::"agent", action in Action::"destructive", resource);`)
	s.await("notice of the new list", func() bool { return len(a.changed) > 0 })
	listed, err := a.ListTools(s.Context(), nil)
	s.must(err)
	has := func(name string) bool {
		return slices.ContainsFunc(listed.Tools, func(t *sdk.Tool) bool { return t.Name == name })
	}
	if has("filesystem_delete") || !has("filesystem_move") || listed.CacheScope == "public" {
		s.Errorf("listed %d tools, with cache scope %q", len(listed.Tools), listed.CacheScope)
	}
}

func TestInvariant8OnlyAPersonApproves(t *testing.T) {
	s := newSite(t).up()
	s.write("home/policy/all.cedar", `permit(principal, action, resource);`)
	token := s.run("client", "add", "agent")
	a := s.connect(s.overHTTP(token), "2025-11-25")
	a.start("filesystem_write_file", `{"path":".envrc","content":"x"}`)
	id := s.waiting(1)

	for _, path := range []string{"/agentcore.operator.v1.Operator/Approve", "/approve", "/mcp/../approvals/" + id} {
		if code, _, _ := s.post(path, `{"id":"`+id+`"}`, "Authorization", "Bearer "+token); code != http.StatusNotFound {
			t.Errorf("%s answered %d", path, code)
		}
	}
	for _, door := range []*agent{a, s.connect(s.overStdio("agent", "ws"), "2026-07-28")} {
		door.expect("approval_approve", `{"id":"`+id+`"}`, "protocol error")
		door.expect("approval_resume", `{"id":"`+id+`","approve":true}`, "invalid_arguments")
		door.expect("filesystem_write_file", `{"path":"../home/policy/x.cedar","content":""}`, "protected_path")
		door.expect("probe_operate", `{"text":"`+s.root+`/home"}`, "provider_error")
		door.start("approval_resume", `{"id":"`+id+`"}`)
	}
	if s.waiting(3); s.read("ws/.envrc") != "" {
		t.Error("the write ran with no person's approval")
	}
	s.run("deny", id)
}

func TestInvariant7FactsAreNotAuthority(t *testing.T) {
	s := newSite(t)
	s.write("home/policy/all.cedar", `permit(principal, action, resource);`)
	s.must(os.Symlink(extra+"/hello", s.root+"/home/plugins/hello"))
	s.write("home/plugins/broken", "#!/bin/sh\nexit 3\n")
	s.must(os.Chmod(s.root+"/home/plugins/broken", 0o700))
	a := s.connect(s.overStdio("agent", "ws"), "2025-11-25")
	s.await("a healthy route", func() bool { return strings.Contains(s.run("status", "--json"), "hello_greet") })

	seen := <-a.start("hello_greet", `{"name":"x"}`) + <-a.start("broken_x", `{}`)
	s.wantPrefix(seen, "tool_withheld")
	for tool, err := range a.Tools(s.Context(), nil) {
		s.must(err)
		if seen += tool.Description; strings.HasPrefix(tool.Name, "hello") || strings.HasPrefix(tool.Name, "broken") {
			t.Errorf("%s is listed", tool.Name)
		}
	}
	for _, fact := range []string{"generation", "pid", "sha256", "exit status", "handshake", s.root} {
		if strings.Contains(seen, fact) {
			t.Errorf("a client was shown %q", fact)
		}
	}
}

func TestHTTPDoorChecksTokenHostAndOrigin(t *testing.T) {
	s := newSite(t)
	s.write("home/agent-core.toml", s.read("home/agent-core.toml")+"mcp.allowed_origins = ['https://app.example']\nmcp.allowed_hosts = ['broker.internal']\n")
	s.up()
	token, other := s.run("client", "add", "a"), s.run("client", "add", "b")
	auth := []string{"Authorization", "Bearer " + token}
	for _, c := range []struct {
		headers []string
		want    int
	}{
		{nil, 401}, {[]string{"Authorization", "Bearer " + token + "x"}, 401}, {[]string{"Authorization", "Basic " + token}, 401},
		{auth, 200}, {[]string{"Authorization", "bearer " + token, "Host", "localhost:1"}, 200}, {append(auth, "Host", "broker.internal:7420"), 200},
		{append(auth, "Host", "rebound.example"), 403}, {append(auth, "Host", "127.0.0.1.rebound.example"), 403},
		{append(auth, "Origin", "https://page.example"), 403}, {append(auth, "Origin", "null"), 403}, {append(auth, "Origin", "http://localhost:3000"), 403},
		{append(auth, "Origin", "https://app.example"), 200},
	} {
		if code, reply, _ := s.post("/mcp", initialize, c.headers...); code != c.want || (code != 200 && !strings.Contains(reply, `"code":"unauthorized"`)) {
			t.Errorf("%q: got %d %s, want %d", c.headers, code, reply, c.want)
		}
	}
	_, _, session := s.post("/mcp", initialize, auth...)
	if code, _, _ := s.post("/mcp", toolCall("filesystem_list", "{}"), "Authorization", "Bearer "+other, "Mcp-Session-Id", session); code != 403 {
		t.Errorf("another client's session answered %d", code)
	}

	s.run("client", "add", "a", "--replace-token")
	s.run("client", "remove", "b")
	for _, ended := range []string{token, other} {
		if code, _, _ := s.post("/mcp", initialize, "Authorization", "Bearer "+ended); code != 401 {
			t.Errorf("an ended token answered %d", code)
		}
	}
	if stored := s.read("home/state/agent-core.db") + s.read("home/state/agent-core.db-wal") + s.read("home/state/host.log"); strings.Contains(stored, token) {
		t.Error("a token is stored in the clear")
	}
}

// badInput maps a message to what the reply must hold.
func badInput() map[string]string {
	nested := func(n int) string { return `{"a":` + strings.Repeat("[", n) + strings.Repeat("]", n) + `}` }
	sized := func(n int) string { return `{"text":"` + strings.Repeat("x", n) + `"}` }
	return map[string]string{
		`{"jsonrpc":"2.0","id":7,"method":`: `"id":7,"error":{"code":-32700`,
		"\xff\xfe":                          `"id":null,"error":{"code":-32700`,
		`7`:                                 `"code":"invalid_request"`,
		`{"jsonrpc":"1.0","id":7,"method":"ping"}`:                                                           `"id":7,"error":{"code":-32600`,
		`{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"probe_echo","name":"probe_panic"}}`: "given twice",
		`{"jsonrpc":"2.0","id":7,"method":"tools/call"}`:                                                     `"id":7,"error"`,
		toolCall("probe_echo", `{"a":1,"A":2}`):                                                              `"code":"invalid_arguments"`,
		toolCall("probe_echo", `"text"`):                                                                     `"code":"invalid_arguments"`,
		toolCall("probe_echo", nested(100)):                                                                  `"code":"too_deep"`,
		toolCall("probe_echo", nested(200_000)):                                                              `"id":7,"error":{"code":-32600,"message":"too_deep`,
		toolCall("probe_echo", sized(9<<20)):                                                                 `"code":"too_large"`,
		toolCall("probe_echo", sized(40<<20)):                                                                `"code":"too_large"`,
	}
}

func TestBadInputGetsATypedErrorAndTheNextCallWorks(t *testing.T) {
	s := newSite(t).up()
	headers := []string{"Authorization", "Bearer " + s.run("client", "add", "agent")}
	_, _, session := s.post("/mcp", initialize, headers...)
	stdio := s.command("mcp", "--client", "agent")
	in, _ := stdio.StdinPipe()
	out, _ := stdio.StdoutPipe()
	s.must(stdio.Start())
	defer func() { _, _ = in.Close(), stdio.Wait() }()
	replies := bufio.NewReader(out)

	doors := map[string]func(string) string{
		"http": func(message string) string {
			_, reply, _ := s.post("/mcp", message, append(headers, "Mcp-Session-Id", session)...)
			return reply
		},
		"stdio": func(message string) string {
			fmt.Fprint(in, message, "\r\n")
			reply, _ := replies.ReadString('\n')
			return reply
		},
	}
	doors["stdio"](initialize)
	for name, send := range doors {
		for message, want := range badInput() {
			if reply := send(message); !strings.Contains(reply, want) {
				t.Errorf("%s, %.90q:\n got %.300s\nwant %s", name, message, reply, want)
			}
			if reply := send(toolCall("filesystem_read_file", `{"path":"a.txt"}`)); !strings.Contains(reply, "hello") {
				t.Fatalf("%s, after %.90q: %.300s", name, message, reply)
			}
		}
	}
}

func TestLargeWriteGoesThroughWhole(t *testing.T) {
	s := newSite(t).up()
	content := strings.Repeat("é<", 1<<20)
	held := s.connect(s.overStdio("agent", "ws"), "2025-11-25").start("filesystem_write_file", `{"path":"big","content":"`+content+`"}`)
	s.run("approve", s.waiting(1))
	if s.wantPrefix(<-held, "Wrote"); s.read("ws/big") != content {
		t.Error("the content differs")
	}
}

func TestCallerThatHasGoneIsNotAsking(t *testing.T) {
	s := newSite(t).up()
	write := toolCall("filesystem_write_file", `{"path":"b","content":"x"}`)

	// A 2025 client that drops its connection, with no cancellation.
	auth := "Bearer " + s.run("client", "add", "agent")
	_, _, session := s.post("/mcp", initialize, "Authorization", auth)
	ctx, drop := context.WithCancel(s.Context())
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, s.url, strings.NewReader(write))
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Authorization": {auth}, "Mcp-Session-Id": {session}}
	go func() {
		if response, err := http.DefaultClient.Do(request); err == nil {
			_, _ = io.Copy(io.Discard, response.Body)
			_ = response.Body.Close()
		}
	}()
	s.waiting(1)
	drop()
	id := s.waiting(0)

	// A stdio client whose input ends still gets its replies.
	piped := s.command("mcp", "--client", "agent")
	piped.Stdin = strings.NewReader(initialize + "\n" + write + "\n" + strings.Replace(toolCall("filesystem_read_file", `{"path":"a.txt"}`), ":7", ":8", 1))
	out, err := piped.Output()
	if s.must(err); !strings.Contains(string(out), "hello") || !strings.Contains(string(out), "agent-core approve "+id) {
		t.Errorf("got %s", out)
	}
	if said := s.run("approve", s.waiting(0)); !strings.Contains(said, "Nobody is waiting") || s.read("ws/b") != "" {
		t.Errorf("approve said %q, and the file holds %q", said, s.read("ws/b"))
	}
}

func TestRacingStdioClientsStartOneHost(t *testing.T) {
	s := newSite(t)
	var racers sync.WaitGroup
	for i := range 8 {
		racers.Go(func() {
			cmd := s.command("mcp", "--client", fmt.Sprint("agent", i%2))
			cmd.Stdin = strings.NewReader(initialize + "\n" + toolCall("filesystem_read_file", `{"path":"a.txt"}`))
			// This returns only if the host holds none of the client's streams.
			if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "hello") {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	racers.Wait()
	if started, clients := strings.Count(s.run("logs"), "host is ready"), strings.Count(s.run("client", "list"), "agent"); started != 1 || clients != 2 {
		t.Errorf("%d hosts started, and there are %d clients", started, clients)
	}
}

func TestStdioSurvivesARestartWithoutResending(t *testing.T) {
	s := newSite(t).up()
	a := s.connect(s.overStdio("agent", "ws"), "2025-11-25")
	s.run("restart")
	a.expect("filesystem_read_file", `{"path":"a.txt"}`, "hello")
	s.await("the probe", func() bool { return strings.Contains(s.run("tools"), "probe_append") })

	running, held := a.start("probe_append", `{"path":"log","then":"ignore"}`), a.start("filesystem_write_file", `{"path":"b","content":"x"}`)
	id := s.waiting(1)
	s.await("the calls to start", func() bool { return s.read("ws/log") == "ran\n" && len(a.progress) > 0 })
	s.must(syscall.Kill(s.status().PID, syscall.SIGKILL))
	s.wantPrefix(<-running, "outcome_unknown")
	s.wantPrefix(<-held, "approval_pending")

	// The next call starts a host, and nothing else does.
	if s.command("status").Run() == nil {
		t.Error("a host was started with no call")
	}
	a.expect("filesystem_read_file", `{"path":"a.txt"}`, "hello")
	s.run("approve", id)
	a.expect("approval_resume", `{"id":"`+id+`"}`, "Wrote")
	if s.read("ws/log") != "ran\n" || !strings.Contains(s.run("audit", "list", "--tool", "probe_append"), "unknown") {
		t.Errorf("the log holds %q", s.read("ws/log"))
	}
}

func TestTwoWorkspacesNeverTouchEachOthersFiles(t *testing.T) {
	s := newSite(t).up()
	s.write("home/policy/all.cedar", `permit(principal, action, resource);`)
	s.write("other/sub/.keep", "")
	s.write("other/a.txt", "other")
	s.write("unregistered/a.txt", "unregistered")
	s.must(os.Symlink("../ws", s.root+"/other/link"))
	token := s.run("client", "add", "pinned", "--workspace", s.root+"/other")

	s.connect(s.overStdio("same", "ws"), "2025-11-25").expect("filesystem_read_file", `{"path":"a.txt"}`, "hello")
	for _, door := range []sdk.Transport{s.overHTTP(token), s.overStdio("same", "other/sub"), s.overStdio("pinned", "ws")} {
		a := s.connect(door, "2025-11-25")
		a.expect("filesystem_read_file", `{"path":"a.txt"}`, "other")
		a.expect("filesystem_read_file", `{"path":"../ws/a.txt"}`, "other_workspace")
		a.expect("filesystem_write_file", `{"path":"link/a.txt","content":""}`, "other_workspace")
		a.expect("filesystem_move", `{"source":"a.txt","destination":"`+s.root+`/ws/b"}`, "other_workspace")
		a.expect("filesystem_grep", `{"path":"..","pattern":"^hello$"}`, "[No matches.]")
	}
	s.connect(s.overStdio("same", "unregistered"), "2025-11-25").expect("filesystem_read_file", `{"path":"a.txt"}`, "no_workspace")
}
