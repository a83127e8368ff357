package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
	"github.com/agent-core-system/agent-core-system/src/internal/inert"
	"github.com/agent-core-system/agent-core-system/src/internal/textfile"
	"github.com/agent-core-system/agent-core-system/src/internal/ui/table"
	"github.com/agent-core-system/agent-core-system/src/sdk/client"
	"github.com/agent-core-system/agent-core-system/src/sdk/operatorv1"
	"github.com/agent-core-system/agent-core-system/src/sdk/providerv1"
)

// ownClient is who the command line asks as, unless told otherwise.
const ownClient = "cli"

func (a *app) clientFlag(command *cobra.Command, name *string, standard string) {
	command.Flags().StringVar(name, "client", standard, "act as the client of this `name`, which is made if it is new")
	_ = command.RegisterFlagCompletionFunc("client", a.complete(clientNames))
}

type toolView struct {
	Name        string          `json:"name"`
	Effect      string          `json:"effect"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"input_schema"`
}

func (a *app) tools() *cobra.Command {
	var name string
	command := a.withJSON(&cobra.Command{
		Use: "tools", Short: "List the tools that a client could call", Args: cobra.NoArgs,
		RunE: a.connected(func(ctx context.Context, host *client.Conn, _ []string) error {
			who, err := host.EnsureClient(ctx, &operatorv1.EnsureClientRequest{Name: name})
			if err != nil {
				return err
			}
			stream, err := host.ListTools(ctx, &operatorv1.ListToolsRequest{ClientId: who.GetId()})
			return table.Listing[toolView]{
				Header: "TOOL EFFECT DESCRIPTION", Empty: "No tools. See agent-core status.",
				Cells: func(t toolView) []string {
					sentence, _, _ := strings.Cut(t.Description, ". ")
					return []string{t.Name, t.Effect, inert.Cut(strings.TrimSuffix(sentence, "."), 90)}
				},
			}.Print(a.stdout, a.json, received(stream, err, func(t *operatorv1.Tool) toolView {
				return toolView{t.GetName(), t.GetEffect(), t.GetDescription(), t.GetInputSchema()}
			}))
		}),
	})
	a.clientFlag(command, &name, ownClient)
	return command
}

func (a *app) call() *cobra.Command {
	var name, arguments string
	var wait time.Duration
	command := a.withJSON(&cobra.Command{
		Use: "call TOOL", Short: "Call a tool as an agent would", Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeFirst(toolNames),
		Long: `Call a tool as an agent would: policy, approval and audit all apply.
Exits 3 if the call still needs an approval when the wait is over.`,
		Example: `  agent-core call filesystem_read_file --args '{"path":"README.md"}'
  agent-core call filesystem_write_file --args '{"path":"a.txt","content":"hi"}' --wait 0`,
	})
	command.RunE = a.connected(func(ctx context.Context, host *client.Conn, args []string) (err error) {
		start := &operatorv1.CallStart{Tool: strings.ToValidUTF8(args[0], "?"), Arguments: []byte(arguments), Directory: currentDir(), AnyDirectory: true}
		if arguments == "-" {
			// One byte over, for the host to refuse.
			if start.Arguments, err = io.ReadAll(io.LimitReader(textfile.Decode(a.stdin), providerv1.MaxArguments+1)); err != nil {
				return err
			}
		}
		if command.Flags().Changed("wait") {
			start.Hold = durationpb.New(wait)
		}
		who, err := host.EnsureClient(ctx, &operatorv1.EnsureClientRequest{Name: name})
		if err != nil {
			return err
		}
		start.ClientId = who.GetId()
		last := ""
		return a.printResult(callHost(ctx, host, start, func(news call.Progress) {
			if news.Message != last {
				a.note("%s", news.Message)
			}
			last = news.Message
		}))
	})
	command.Flags().StringVar(&arguments, "args", "{}", "the arguments, as a `JSON` object; - reads them from stdin")
	command.Flags().DurationVar(&wait, "wait", 0, "how long to wait for an approval (default: the client's hold, 45s)")
	a.clientFlag(command, &name, ownClient)
	return command
}

// callHost sends a call once. If the line drops, it cannot know what happened.
func callHost(ctx context.Context, host *client.Conn, start *operatorv1.CallStart, notify func(call.Progress)) call.Result {
	stream, err := host.Call(ctx)
	if err != nil {
		return call.Result{Outcome: call.Refused, Error: call.Errorf(call.HostUnavailable, "the host did not take the call, so nothing ran; call again")}
	}
	_ = stream.Send(&operatorv1.CallRequest{Kind: &operatorv1.CallRequest_Start{Start: start}}) // a failure shows below
	for held := ""; ; {
		event, err := stream.Recv()
		switch r := event.GetResult(); {
		case err != nil && ctx.Err() != nil:
			return call.Result{Outcome: call.Cancelled, Error: call.Errorf(call.CallCancelled, "%s was cancelled; agent-core audit list shows how it ended", start.GetTool())}
		case err != nil && held != "":
			return call.Result{Outcome: call.Pending, Approval: held, Error: call.Errorf(call.ApprovalPending,
				"the host went away while %s waited for approval %s, and the call was not sent again; repeat it to join that approval", start.GetTool(), held)}
		case err != nil:
			return call.Result{Outcome: call.Unknown, Error: call.Errorf(call.OutcomeUnknown,
				"the host went away during %s, which may or may not have run; it was not sent again, so check before you repeat it", start.GetTool())}
		case r != nil:
			return call.Result{
				ID: r.GetId(), Outcome: call.Outcome(r.GetOutcome()), Content: r.GetContent(), Structured: r.GetStructured(),
				Error: call.ErrorFromWire(r.GetError()), Approval: r.GetApproval(), Replayed: r.GetReplayed(),
			}
		case event.GetProgress() != nil:
			held = event.GetProgress().GetApproval()
			notify(call.Progress{Message: event.GetProgress().GetMessage(), Approval: held})
		}
	}
}

type resultView struct {
	ID         string          `json:"id"`
	Outcome    call.Outcome    `json:"outcome"`
	Content    []contentView   `json:"content"`
	Structured json.RawMessage `json:"structured,omitempty"`
	Error      *errorView      `json:"error,omitempty"`
	Approval   string          `json:"approval,omitempty"`
	Replayed   bool            `json:"replayed"`
}

type contentView struct {
	Type     string  `json:"type"`
	Text     *string `json:"text,omitempty"`
	MIMEType string  `json:"mime_type,omitempty"`
	Data     []byte  `json:"data,omitempty"`
}

type errorView struct {
	Code    call.Code `json:"code"`
	Message string    `json:"message"`
}

func (a *app) printResult(result call.Result) error {
	ended := &exit{status: exitFailed}
	if result.Outcome == call.Pending {
		ended.status = exitPending
	}
	if a.json {
		if err := table.JSON(a.stdout, viewResult(result)); err != nil {
			return err
		}
	} else {
		a.printContent(result.Content)
		if result.Replayed {
			a.note("replayed: this is the outcome of an earlier, identical call; nothing ran again")
		}
		if result.Error != nil {
			ended.err = fmt.Errorf("%s", inert.Line(result.Error.Error()))
		}
	}
	if result.Outcome == call.Succeeded {
		return nil
	}
	return ended
}

func viewResult(result call.Result) resultView {
	view := resultView{result.ID, result.Outcome, []contentView{}, result.Structured, nil, result.Approval, result.Replayed}
	if result.Error != nil {
		view.Error = &errorView{result.Error.Code, result.Error.Message}
	}
	for _, content := range result.Content {
		if image := content.GetImage(); image != nil {
			view.Content = append(view.Content, contentView{Type: "image", MIMEType: image.GetMimeType(), Data: image.GetData()})
		} else {
			view.Content = append(view.Content, contentView{Type: "text", Text: new(content.GetText())})
		}
	}
	return view
}

// printContent gives a pipe the exact text, and a terminal the inert one.
func (a *app) printContent(blocks []*providerv1.Content) {
	terminal := false
	if file, ok := a.stdout.(*os.File); ok {
		info, err := file.Stat()
		terminal = err != nil || info.Mode()&os.ModeCharDevice != 0
	}
	for _, content := range blocks {
		text := content.GetText()
		if image := content.GetImage(); image != nil {
			text = fmt.Sprintf("[%s, %d bytes; --json gives the data]\n", inert.Line(image.GetMimeType()), len(image.GetData()))
		}
		if terminal {
			text = inert.Text(text)
		}
		if (terminal || len(blocks) > 1) && text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		fmt.Fprint(a.stdout, text)
	}
}
