// Command filesystem is the provider for files.
package main

import (
	"github.com/agent-core-system/agent-core-system/src/internal/providers/filesystem"
	"github.com/agent-core-system/agent-core-system/src/sdk/provider"
)

func main() { provider.Serve(filesystem.Provider()) }
