package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/agent-core-system/agent-core-system/src/internal/core/policy"
	"github.com/agent-core-system/agent-core-system/src/internal/ui/table"
)

func (a *app) policy() *cobra.Command {
	return parent("policy", "Check the rules", a.withJSON(&cobra.Command{
		Use: "check [DIR]", Short: "Compile the .cedar files in the home, or in DIR", Args: cobra.MaximumNArgs(1), ValidArgsFunction: completeDirectory,
		RunE: a.local(func(_ context.Context, args []string) error {
			dir := a.launcher.Home.Policy()
			if len(args) > 0 {
				dir = args[0]
			}
			loaded, err := policy.Load(dir)
			switch {
			case err != nil:
				return err
			case a.json:
				return table.JSON(a.stdout, policyView{Digest: loaded.Digest, Rules: uint32(loaded.Len())})
			}
			a.say("The policy compiles: %s.", count(loaded.Len(), "rule"))
			return nil
		}),
	}))
}
