// Command rpcpluginctl shows rpcplugind's status, plugins and routes.
package main

import (
	"context"
	"os"

	"github.com/agent-core-system/agent-core-system/src/internal/ui/ctl"
)

func main() { os.Exit(ctl.Main(context.Background(), os.Args[1:], os.Stdout, os.Stderr)) }
