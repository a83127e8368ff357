// Package mcp is the door for agents: MCP in, candidates out, over Streamable
// HTTP or stdio. It must never decide anything, and never offer a way to approve.
package mcp

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
	"github.com/agent-core-system/agent-core-system/src/internal/version"
)

// Broker is what stands behind the door: the broker itself, or a line to it.
type Broker interface {
	Tools(ctx context.Context, principal string) ([]call.Tool, error)
	Call(ctx context.Context, candidate call.Candidate) call.Result
	// ToolsChanged is closed when a list may next have changed.
	ToolsChanged() <-chan struct{}
}

// caller is who a request is from, as its transport knows.
type caller struct {
	principal, directory string
	// gone ends when no reply could reach the caller any more.
	gone context.Context
	// leaving ends when the caller will send nothing more, and so cannot be
	// counted as waiting for an approval.
	leaving context.Context
}

// instructions is a copy of tool-skills.md, which embed cannot reach from here.
//
//go:embed instructions.md
var instructions string

type door struct {
	broker   Broker
	identify func(sdk.Request) caller
}

func (d *door) newServer() *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "agent-core", Version: version.Version}, &sdk.ServerOptions{
		Instructions: instructions,
		Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{ListChanged: true}},
		SetCacheable: func(_ context.Context, _ sdk.Request, c *sdk.Cacheable) { c.CacheScope = "private" },
	})
	server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
			switch request := request.(type) {
			case *sdk.CallToolRequest:
				return d.callTool(ctx, request)
			case *sdk.ListToolsRequest:
				return d.listTools(ctx, request)
			}
			if method == "initialize" {
				closeOldestSession(server)
			}
			return next(ctx, method, request)
		}
	})
	return server
}

func (d *door) listTools(ctx context.Context, request *sdk.ListToolsRequest) (sdk.Result, error) {
	tools, err := d.broker.Tools(ctx, d.identify(request).principal)
	if err != nil {
		return nil, protocolError(jsonrpc.CodeInternalError, call.AsError(err))
	}
	// Each principal has its own list, so no shared cache may keep it.
	return &sdk.ListToolsResult{Tools: listing(tools), Cacheable: sdk.Cacheable{CacheScope: "private"}}, nil
}

func listing(tools []call.Tool) []*sdk.Tool {
	all := []*sdk.Tool{}
	for _, tool := range tools {
		listed := &sdk.Tool{
			Name: tool.Name, Title: tool.Title, Description: tool.Description, InputSchema: tool.InputSchema,
			Annotations: &sdk.ToolAnnotations{ReadOnlyHint: tool.Effect == call.Read, DestructiveHint: new(tool.Effect != call.Read && tool.Effect != call.Send)},
		}
		if len(tool.OutputSchema) > 0 {
			listed.OutputSchema = tool.OutputSchema
		}
		all = append(all, listed)
	}
	return all
}

func (d *door) callTool(ctx context.Context, request *sdk.CallToolRequest) (sdk.Result, error) {
	from, params := d.identify(request), request.Params
	progress := newProgress(ctx, request)
	defer progress.flush()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(from.gone, cancel)()

	// While the call is held, a caller that is leaving takes it along.
	held, release := "", func() bool { return false }
	result := d.broker.Call(ctx, call.Candidate{
		Principal: from.principal, Directory: from.directory, Tool: params.Name, Arguments: params.Arguments,
		Notify: func(news call.Progress) {
			if release(); news.Approval != "" {
				release = context.AfterFunc(from.leaving, cancel)
			}
			held = news.Approval
			progress.send(news.Message)
		},
	})
	if release(); held != "" && from.leaving.Err() != nil && errors.Is(ctx.Err(), context.Canceled) && result.ID == "" {
		result = call.Result{Outcome: call.Pending, Approval: held, Error: call.StillPending(params.Name, held)}
	}
	if result.Error != nil && result.Error.Code == call.UnknownTool {
		return nil, protocolError(jsonrpc.CodeInvalidParams, result.Error)
	}
	return toolResult(result), nil
}

// summary is what a program needs to know of a call, under _meta["agent-core/call"].
type summary struct {
	ID       string       `json:"id,omitempty"`
	Outcome  call.Outcome `json:"outcome,omitempty"`
	Code     call.Code    `json:"code,omitempty"`
	Approval string       `json:"approval,omitempty"`
	Replayed bool         `json:"replayed,omitempty"`
}

func toolResult(result call.Result) *sdk.CallToolResult {
	about := summary{ID: result.ID, Outcome: result.Outcome, Approval: result.Approval, Replayed: result.Replayed}
	out := &sdk.CallToolResult{Content: []sdk.Content{}, IsError: result.Error != nil}
	if result.Error != nil {
		about.Code, out.Content = result.Error.Code, append(out.Content, &sdk.TextContent{Text: result.Error.Error()})
	}
	for _, content := range result.Content {
		if image := content.GetImage(); image != nil {
			out.Content = append(out.Content, &sdk.ImageContent{MIMEType: image.GetMimeType(), Data: image.GetData()})
		} else {
			out.Content = append(out.Content, &sdk.TextContent{Text: content.GetText()})
		}
	}
	if result.Replayed {
		out.Content = append(out.Content, &sdk.TextContent{Text: "[replayed: this is the outcome of an earlier, identical call. Nothing ran again.]"})
	}
	if len(result.Structured) > 0 {
		out.StructuredContent = result.Structured
	}
	out.Meta = sdk.Meta{"agent-core/call": about}
	return out
}

func protocolError(code int64, cause *call.Error) *jsonrpc.Error {
	data, _ := json.Marshal(summary{Code: cause.Code})
	return &jsonrpc.Error{Code: code, Message: cause.Error(), Data: data}
}
