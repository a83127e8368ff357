// Package providertest runs a provider's real executable against a small
// stand-in for the host, which allows everything. It is for a provider's own
// tests, and must never be used to run one for real.
package providertest

import (
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/agent-core-system/agent-core-system/src/sdk/hostlink"
	"github.com/agent-core-system/agent-core-system/src/sdk/providerv1"
)

// Build compiles a main package, such as ".", into an executable named id.
func Build(tb testing.TB, pkg, id string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), id)
	if out, err := exec.CommandContext(tb.Context(), "go", "build", "-o", path, pkg).CombinedOutput(); err != nil {
		tb.Fatalf("building %s: %v\n%s", pkg, err, out)
	}
	return path
}

// Host talks to one running provider. Its calls run one at a time.
type Host struct {
	// Workspace is an empty directory that relative paths are sealed against.
	Workspace string
	// State is the provider's own directory.
	State string
	// Principal makes the calls, and holds Labels.
	Principal string
	Labels    []providerv1.Label
	// Descriptor is the provider's latest.
	Descriptor *providerv1.Descriptor
	// Withhold, if set, picks the files that Call.Allowed refuses.
	Withhold func(path string) bool

	tb     testing.TB
	hello  *providerv1.Hello
	client *plugin.Client
	conn   *grpc.ClientConn
	stream providerv1.Provider_SessionClient
	mu     sync.Mutex
	nonce  uint64
}

// Start runs the executable until the test ends.
func Start(tb testing.TB, executable string) *Host {
	tb.Helper()
	h := &Host{tb: tb, State: tb.TempDir(), Principal: "providertest", hello: &providerv1.Hello{Provider: filepath.Base(executable), Generation: 1, Key: []byte(rand.Text())}}
	var err error
	h.Workspace, err = filepath.EvalSymlinks(tb.TempDir())
	h.must(err)

	ctx, cancel := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, executable)
	ours, theirs, err := hostlink.Pair()
	h.must(err)
	defer theirs.Close()
	link, err := hostlink.New(ours)
	h.must(err)
	go serveLink(ctx, link)
	cmd.ExtraFiles = []*os.File{theirs}
	cmd.Env = []string{
		"PATH=/usr/bin:/bin", plugin.EnvUnixSocketDir + "=" + socketDir(tb), providerv1.LinkVariable + "=3", providerv1.StateVariable + "=" + h.State,
	}
	h.client = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig: plugin.HandshakeConfig{
			ProtocolVersion: providerv1.ProtocolVersion, MagicCookieKey: providerv1.CookieKey, MagicCookieValue: providerv1.CookieValue,
		},
		Plugins:             plugin.PluginSet{},
		Cmd:                 cmd,
		SkipHostEnv:         true,
		AllowedProtocols:    []plugin.Protocol{plugin.ProtocolGRPC},
		GRPCBrokerMultiplex: true,
		Logger:              hclog.NewNullLogger(),
		Stderr:              tb.Output(),
	})
	tb.Cleanup(func() {
		cancel()
		h.client.Kill()
	})
	protocol, err := h.client.Client()
	h.must(err)
	h.conn = protocol.(*plugin.GRPCClient).Conn
	h.stream, err = providerv1.NewProviderClient(h.conn).Session(ctx)
	h.must(err)
	h.must(h.stream.Send(&providerv1.HostMessage{Kind: &providerv1.HostMessage_Hello{Hello: h.hello}}))
	if h.Descriptor = h.receive().GetAdvertise(); h.Descriptor == nil {
		tb.Fatal("the provider did not answer hello with its descriptor")
	}
	return h
}

// Reply is how a call ended.
type Reply struct {
	*providerv1.Result
	// Progress holds the progress messages and partial output.
	Progress []string
}

// Text joins the result's text blocks with line ends.
func (r Reply) Text() string {
	var texts []string
	for _, content := range r.GetContent() {
		texts = append(texts, content.GetText())
	}
	return strings.Join(texts, "\n")
}

// Code is the error's code, or empty if the call succeeded.
func (r Reply) Code() string { return r.GetError().GetCode() }

// Call seals an envelope and waits for its result. Paths are made absolute, but
// symlinks stay in them: to the provider, that is a link swapped in after sealing.
func (h *Host) Call(operation, arguments string) Reply {
	h.tb.Helper()
	return h.deliver(h.seal(operation, arguments, func(*providerv1.Claims) {}))
}

func (h *Host) deliver(message *providerv1.HostMessage) Reply {
	h.tb.Helper()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.must(h.stream.Send(message))
	var reply Reply
	for reply.Result == nil {
		received := h.receive()
		switch kind := received.GetKind().(type) {
		case *providerv1.ProviderMessage_Advertise:
			h.Descriptor = kind.Advertise
		case *providerv1.ProviderMessage_Progress:
			reply.Progress = append(reply.Progress, kind.Progress.GetMessage())
		case *providerv1.ProviderMessage_Output:
			reply.Progress = append(reply.Progress, kind.Output.GetText())
		case *providerv1.ProviderMessage_Request:
			h.must(h.stream.Send(&providerv1.HostMessage{Call: received.GetCall(), Kind: &providerv1.HostMessage_Answer{Answer: h.answer(kind.Request)}}))
		case *providerv1.ProviderMessage_Result:
			if received.GetCall() != message.GetCall() {
				h.tb.Fatalf("got a result for call %q while waiting for %q", received.GetCall(), message.GetCall())
			}
			reply.Result = kind.Result
		}
	}
	return reply
}

// serveLink does any file request, for any path, until the provider exits.
func serveLink(ctx context.Context, link *hostlink.Conn) {
	defer link.Close()
	for {
		var message providerv1.ProviderMessage
		if _, err := link.Receive(&message, 0); err != nil {
			return
		}
		answer, files := unsupported(message.GetRequest()), []*os.File(nil)
		if request := message.GetRequest().GetFile(); request != nil {
			done := &providerv1.Answer_File{}
			done.File, files = hostlink.Perform(ctx, request)
			answer.Kind = done
		}
		_ = link.Send(answer, files...)
		hostlink.CloseFiles(files)
	}
}

func unsupported(request *providerv1.Request) *providerv1.Answer {
	why := &providerv1.Error{Code: "unsupported", Message: "providertest only serves files; test this against a real host"}
	return &providerv1.Answer{Id: request.GetId(), Kind: &providerv1.Answer_Error{Error: why}}
}

func (h *Host) answer(request *providerv1.Request) *providerv1.Answer {
	if request.GetJudge() == nil {
		return unsupported(request)
	}
	judged := &providerv1.Judged{}
	for _, path := range request.GetJudge().GetPaths() {
		judged.Allowed = append(judged.Allowed, path != "" && (h.Withhold == nil || !h.Withhold(path)))
	}
	return &providerv1.Answer{Id: request.GetId(), Kind: &providerv1.Answer_Judged{Judged: judged}}
}

func (h *Host) receive() *providerv1.ProviderMessage {
	h.tb.Helper()
	message, err := h.stream.Recv()
	h.must(err)
	return message
}

func (h *Host) must(err error) {
	h.tb.Helper()
	if err != nil {
		h.tb.Fatalf("provider %s: %v", h.hello.GetProvider(), err)
	}
}
