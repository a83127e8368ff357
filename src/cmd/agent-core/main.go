// Command agent-core is the operator's command line, and the stdio door for agents.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/agent-core-system/agent-core-system/src/internal/ui/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	// A second signal ends a command that does not heed the first.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Main(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
