// Command memory is the provider for notes that last.
package main

import (
	"github.com/agent-core-system/agent-core-system/src/internal/providers/memory"
	"github.com/agent-core-system/agent-core-system/src/sdk/provider"
)

func main() { provider.Serve(memory.Provider()) }
