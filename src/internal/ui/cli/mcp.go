package cli

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/agent-core-system/agent-core-system/src/internal/bell"
	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
	"github.com/agent-core-system/agent-core-system/src/internal/door/mcp"
	"github.com/agent-core-system/agent-core-system/src/internal/host/launch"
	"github.com/agent-core-system/agent-core-system/src/sdk/client"
	"github.com/agent-core-system/agent-core-system/src/sdk/operatorv1"
)

func (a *app) mcp() *cobra.Command {
	var name, workspace string
	command := &cobra.Command{
		Use: "mcp --client NAME", Short: "Serve MCP on stdio, starting a host if none runs", Args: cobra.NoArgs,
		Long: `Serve MCP on stdio, for a client's settings file. If no host runs, one is started in
the background. The client works in the workspace that holds its directory.`,
		Example: `  {"mcpServers": {"agent-core": {"command": "agent-core", "args": ["mcp", "--client", "my-agent"]}}}`,
		RunE: a.local(func(ctx context.Context, _ []string) (err error) {
			directory := currentDir()
			if workspace != "" {
				if directory, err = filepath.Abs(workspace); err != nil {
					return err
				}
			}
			line := &hostLine{launch: rand.Text(), launcher: a.launcher, flags: []string{"-first-workspace", directory}}
			host, err := line.connect(ctx)
			if err != nil {
				return err
			}
			// A later start must not bring back a workspace that the operator has removed.
			line.flags = nil
			who, err := host.EnsureClient(ctx, &operatorv1.EnsureClientRequest{Name: name})
			if err != nil {
				return err
			}
			if workspace != "" {
				added, err := host.AddWorkspace(ctx, &operatorv1.AddWorkspaceRequest{Path: directory})
				if err != nil {
					return err
				}
				if who.GetPinned() && who.GetWorkspace() != added.GetPath() {
					return fmt.Errorf("client %s is kept to %s; use another --client name for %s", who.GetName(), who.GetWorkspace(), added.GetPath())
				}
			}
			go line.watch(ctx)
			return mcp.ServeStdio(ctx, line, who.GetId(), directory, a.stdin, a.stdout)
		}),
	}
	a.clientFlag(command, &name, "")
	command.Flags().StringVar(&workspace, "workspace", "", "work in this `directory`, registering it if need be")
	_, _ = command.MarkFlagRequired("client"), command.MarkFlagDirname("workspace")
	return command
}

// hostLine is the broker as the stdio door sees it. The MCP session lives in this
// process, so a host can come and go behind it.
type hostLine struct {
	// launch names this process to the host, which keeps its labels.
	launch   string
	launcher launch.Launcher
	flags    []string
	changed  bell.Bell

	mu   sync.Mutex
	host *client.Conn
}

// connect returns the last connection, or a new one if that has been dropped.
func (l *hostLine) connect(ctx context.Context) (host *client.Conn, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.host == nil && mcp.Unasked(ctx) {
		l.host, err = client.Dial(ctx, string(l.launcher.Home))
	} else if l.host == nil {
		l.host, err = l.launcher.Ensure(ctx, l.flags...)
	}
	return l.host, err
}

// drop forgets a connection, and leaves its calls time to end by themselves.
func (l *hostLine) drop(host *client.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.host == host {
		l.host = nil
		time.AfterFunc(time.Hour, func() { _ = host.Close() })
	}
}

// live returns a connection that a host has just answered on. A call is only ever
// sent once, so it is worth a round trip not to send it to a host that has gone.
func (l *hostLine) live(ctx context.Context) (*client.Conn, error) {
	host, err := l.connect(ctx)
	if err == nil {
		if _, pingErr := host.Ping(ctx, &operatorv1.PingRequest{}); pingErr != nil && ctx.Err() == nil {
			l.drop(host)
			host, err = l.connect(ctx)
		}
	}
	if err != nil {
		return nil, call.Errorf(call.HostUnavailable, "nothing ran: %v", err)
	}
	return host, nil
}

func (l *hostLine) Call(ctx context.Context, candidate call.Candidate) call.Result {
	host, err := l.live(ctx)
	if err != nil {
		return call.Result{Outcome: call.Refused, Error: call.AsError(err)}
	}
	start := &operatorv1.CallStart{ClientId: candidate.Principal, Tool: candidate.Tool, Arguments: candidate.Arguments, Directory: candidate.Directory, Launch: l.launch}
	return callHost(ctx, host, start, candidate.Notify)
}

func (l *hostLine) Tools(ctx context.Context, principal string) (tools []call.Tool, err error) {
	host, err := l.live(ctx)
	if err != nil {
		return nil, err
	}
	stream, err := host.ListTools(ctx, &operatorv1.ListToolsRequest{ClientId: principal})
	for tool, err := range received(stream, err, func(t *operatorv1.Tool) call.Tool {
		return call.Tool{
			Name: t.GetName(), Title: t.GetTitle(), Description: t.GetDescription(), Effect: call.Effect(t.GetEffect()),
			InputSchema: t.GetInputSchema(), OutputSchema: t.GetOutputSchema(),
		}
	}) {
		if status.Code(err) == codes.FailedPrecondition {
			return nil, call.Errorf(call.Unauthorized, "this client was removed; restart it to add it afresh")
		} else if err != nil {
			return nil, call.Errorf(call.HostUnavailable, "%v", plain(err))
		}
		tools = append(tools, tool)
	}
	return tools, nil
}

func (l *hostLine) ToolsChanged() <-chan struct{} { return l.changed.Next() }

// watch follows whichever host is running. It starts none, or agent-core down
// would not last.
func (l *hostLine) watch(ctx context.Context) {
	for ctx.Err() == nil {
		if host, err := client.Dial(ctx, string(l.launcher.Home)); err == nil {
			stream, err := host.WatchTools(ctx, &operatorv1.WatchToolsRequest{})
			for err == nil {
				if _, err = stream.Recv(); err == nil {
					l.changed.Ring()
				}
			}
			_ = host.Close()
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}
