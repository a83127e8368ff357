package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/agent-core-system/agent-core-system/src/internal/core/policy"
	"github.com/agent-core-system/agent-core-system/src/internal/ui/table"
	"github.com/agent-core-system/agent-core-system/src/sdk/client"
)

func (a *app) policy() *cobra.Command {
	return parent("policy", "Check the rules", a.withJSON(&cobra.Command{
		Use: "check [DIR]", Short: "Compile the .cedar files in the home, or in DIR, and look for typos", Args: cobra.MaximumNArgs(1),
		ValidArgsFunction: completeDirectory,
		RunE: a.local(func(ctx context.Context, args []string) error {
			dir := a.launcher.Home.Policy()
			if len(args) > 0 {
				dir = args[0]
			}
			loaded, err := policy.Load(dir)
			if err != nil {
				return err
			}
			view := policyView{Digest: loaded.Digest, Rules: uint32(loaded.Len()), Doubts: listed(loaded.Doubts(a.knownNames(ctx)))}
			if loaded.Len() == 0 {
				view.Doubts = append(view.Doubts, fmt.Sprintf("%s has no rule in any .cedar file, so every call would ask", dir))
			}
			if a.json {
				return table.JSON(a.stdout, view)
			}
			for _, doubt := range view.Doubts {
				a.say("warning: %s", doubt)
			}
			a.say("The policy compiles: %s, %s.", count(view.Rules, "rule"), count(len(view.Doubts), "warning"))
			return nil
		}),
	}))
}

// knownNames is what the running host has, if there is one.
func (a *app) knownNames(ctx context.Context) policy.Names {
	host, err := client.Dial(ctx, string(a.launcher.Home))
	if err != nil {
		return policy.Names{}
	}
	defer host.Close()
	return policy.Names{Clients: listed(clientNames(ctx, host)), Tools: toolNames(ctx, host), Providers: providerIDs(ctx, host)}
}
