// Command exec is the provider for commands.
package main

import (
	"github.com/agent-core-system/agent-core-system/src/internal/providers/exec"
	"github.com/agent-core-system/agent-core-system/src/sdk/provider"
)

func main() { provider.Serve(exec.Provider()) }
