// Command network is the provider for the web.
package main

import (
	"github.com/agent-core-system/agent-core-system/src/internal/providers/network"
	"github.com/agent-core-system/agent-core-system/src/sdk/provider"
)

func main() { provider.Serve(network.Provider()) }
