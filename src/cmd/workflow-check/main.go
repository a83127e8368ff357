// Command workflow-check checks workflow.toml against the repository.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"

	"github.com/agent-core-system/agent-core-system/src/internal/workflow"
)

func main() {
	dir := flag.String("root", ".", "the repository's `directory`")
	flag.Parse()
	if err := workflow.Check(context.Background(), *dir); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println("workflow-check: ok")
}
