package main

import (
	"testing"

	"github.com/agent-core-system/agent-core-system/src/sdk/providertest"
)

func TestHello(t *testing.T) {
	executable := providertest.Build(t, ".", "hello")
	providertest.Contract(t, executable, providertest.Sample{Operation: "greet", Arguments: `{"name": "you"}`})

	if got := providertest.Start(t, executable).Call("greet", `{"name": "you"}`).Text(); got != "Hello, you." {
		t.Errorf("got %q", got)
	}
}
