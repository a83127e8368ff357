// Command rpcplugind runs providers for the agent-core-host that started it.
package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/agent-core-system/agent-core-system/src/internal/plugind"
	"github.com/agent-core-system/agent-core-system/src/internal/plugind/sandbox"
	"github.com/agent-core-system/agent-core-system/src/internal/plugind/spec"
	"github.com/agent-core-system/agent-core-system/src/internal/version"
)

func main() {
	sandbox.Launch()
	var options plugind.Options
	flag.StringVar(&options.RuntimeDir, "runtime-dir", "", "`directory` for the admin socket and the providers' sockets")
	flag.DurationVar(&options.StartupTimeout, "startup-timeout", 10*time.Second, "how long a provider has to become ready")
	config := flag.String("config", "", "TOML `file` with health and drain timings")
	showVersion := flag.Bool("version", false, "print the version")
	flag.Parse()
	if *showVersion {
		fmt.Println("rpcplugind", version.Version)
		return
	}
	if err := run(options, *config); err != nil {
		fmt.Fprintln(os.Stderr, "rpcplugind:", err)
		os.Exit(1)
	}
}

func run(options plugind.Options, config string) (err error) {
	if options.Link, options.Side, err = plugind.InheritedLinks(); err != nil {
		return err
	}
	if options.Config, err = spec.LoadConfig(config); err != nil {
		return err
	}
	// Stderr is a pipe to the host. Logging after the host has died must not
	// kill this process before it has cleared up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	options.Logger = slog.New(slog.NewTextHandler(os.Stderr, nil))
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	return plugind.Run(ctx, options)
}
