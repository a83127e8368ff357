// Command hello is a whole provider. Its one tool is hello_greet.
package main

import (
	"context"

	"github.com/agent-core-system/agent-core-system/src/sdk/provider"
)

type greeting struct {
	Name string `json:"name"`
}

func greet(_ context.Context, _ *provider.Call, args greeting) (provider.Result, error) {
	return provider.Text("Hello, " + args.Name + "."), nil
}

func main() {
	provider.Serve(provider.Provider{Operations: []provider.Operation{{
		Name:        "greet",
		Description: "Greet someone by name.",
		Effect:      provider.Read,
		Schema:      `{"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}`,
		Handler:     provider.Typed(greet),
	}}})
}
