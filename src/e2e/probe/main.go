// Command probe is a provider for tests. It misbehaves on request.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/agent-core-system/agent-core-system/src/sdk/client"
	"github.com/agent-core-system/agent-core-system/src/sdk/operatorv1"
	"github.com/agent-core-system/agent-core-system/src/sdk/provider"
)

type args struct {
	// Then is what append does after its effect: crash, ignore, or wait until
	// it is cancelled or the file Until exists.
	Then, Until string
	Text, Tool  string
	Args        json.RawMessage
}

var updates = make(chan []provider.Operation, 1)

func operations(version string) []provider.Operation {
	op := func(name string, effect provider.Effect, handle func(context.Context, *provider.Call, args) (provider.Result, error)) provider.Operation {
		return provider.Operation{
			Name: name, Description: name, Effect: effect, Handler: provider.Typed(handle),
			Schema: `{"type": "object", "properties": {"path": {"type": "string"}, "text": {}}}`,
		}
	}
	appender := op("append", provider.Write, appendLine)
	appender.Description += version
	appender.Paths = []provider.PathArgument{{Name: "path", Writes: true}}
	hurried := appender
	hurried.Name, hurried.Description, hurried.Timeout = "hurried", "hurried", 2*time.Second
	proposer := op("propose", provider.Read, func(ctx context.Context, call *provider.Call, a args) (provider.Result, error) {
		return call.Propose(ctx, a.Tool, a.Args)
	})
	proposer.Proposes = true
	return []provider.Operation{appender, hurried, proposer,
		op("echo", provider.Read, func(_ context.Context, call *provider.Call, _ args) (provider.Result, error) {
			call.Progress("echoing", 0, 1)
			return provider.Result{Content: provider.Text(string(call.Arguments)).Content, Structured: call.Arguments}, nil
		}),
		op("environment", provider.Read, func(context.Context, *provider.Call, args) (provider.Result, error) {
			return provider.Text(strings.Join(os.Environ(), "\n")), nil
		}),
		op("say", provider.Read, func(_ context.Context, call *provider.Call, a args) (provider.Result, error) {
			for range 500 {
				call.Diagnose(a.Text)
				fmt.Fprintln(os.Stderr, a.Text)
			}
			return provider.Text("said"), nil
		}),
		op("change", provider.Read, func(_ context.Context, _ *provider.Call, a args) (provider.Result, error) {
			updates <- operations(a.Text)
			return provider.Text("changing"), nil
		}),
		op("panic", provider.Write, func(context.Context, *provider.Call, args) (provider.Result, error) { panic("asked to") }),
		op("spawn", provider.Read, spawn),
		op("operate", provider.Read, operate),
	}
}

func appendLine(ctx context.Context, call *provider.Call, a args) (provider.Result, error) {
	path := call.Path("path")
	file, err := provider.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return provider.Result{}, err
	}
	defer file.Close()
	fmt.Fprintln(file, "ran")
	switch a.Then {
	case "crash":
		os.Exit(7) //nolint:gocritic // a crash runs no deferred call
	case "ignore":
		time.Sleep(time.Hour)
	case "wait":
		for _, err := os.Stat(a.Until); err != nil; _, err = os.Stat(a.Until) {
			select {
			case <-ctx.Done():
				fmt.Fprintln(file, "cancelled")
				return provider.Result{}, ctx.Err()
			case <-time.After(5 * time.Millisecond):
			}
		}
	}
	return provider.Text("appended"), nil
}

func spawn(ctx context.Context, _ *provider.Call, _ args) (provider.Result, error) {
	child := exec.CommandContext(context.WithoutCancel(ctx), "sleep", "600")
	if err := child.Start(); err != nil {
		return provider.Result{}, err
	}
	return provider.Text(fmt.Sprint(child.Process.Pid)), nil
}

// operate tries the operator API of the home in Text.
func operate(ctx context.Context, _ *provider.Call, a args) (provider.Result, error) {
	host, err := client.Dial(ctx, a.Text)
	if err == nil {
		defer host.Close()
		_, err = host.GetStatus(ctx, &operatorv1.GetStatusRequest{})
	}
	return provider.Text("reached"), err
}

func main() { provider.Serve(provider.Provider{Operations: operations(""), Updates: updates}) }
