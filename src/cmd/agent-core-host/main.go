// Command agent-core-host is the broker. It starts and owns one rpcplugind.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/agent-core-system/agent-core-system/src/internal/home"
	"github.com/agent-core-system/agent-core-system/src/internal/host"
	"github.com/agent-core-system/agent-core-system/src/internal/host/config"
	"github.com/agent-core-system/agent-core-system/src/internal/version"
	"github.com/agent-core-system/agent-core-system/src/sdk/client"
)

var (
	options     = host.Options{Stdout: os.Stdout, Stderr: os.Stderr}
	once        = flag.Bool("once", false, "start the providers, print one JSON snapshot and stop; uses no home")
	exportAudit = flag.Bool("export-audit", false, "print the audit log of a stopped host, and exit")
	details     = flag.Bool("details", false, "with -export-audit, include arguments, paths and results")
	showVersion = flag.Bool("version", false, "print the version")
)

func main() {
	flag.StringVar(&options.Daemon, "rpcplugind", "", "`path` of rpcplugind (default: beside this program)")
	flag.StringVar(&options.RuntimeDir, "runtime-dir", "", "`directory` for rpcplugind's sockets (default: run/ in the home; temporary with -once)")
	flag.StringVar(&options.PluginDir, "plugin-dir", "", "run every executable directly in this `directory` as a provider")
	flag.StringVar(&options.Plugins, "plugins", "", "run these providers, as `id=path,...`")
	flag.StringVar(&options.Config, "config", "", "rpcplugind's TOML `file`: more providers, checksums and timings")
	flag.DurationVar(&options.StartupTimeout, "startup-timeout", 10*time.Second, "how long rpcplugind and each provider have to start")
	flag.DurationVar(&options.DialTimeout, "dial-timeout", 2*time.Second, "how long rpcplugind's admin socket has to answer")
	flag.StringVar(&options.Listen, "listen", "", "`address` of MCP over HTTP (default: mcp.listen, 127.0.0.1:7420)")
	flag.StringVar(&options.Workspace, "workspace", "", "register this absolute `directory` as a workspace")
	flag.StringVar(&options.FirstWorkspace, "first-workspace", "", "register this absolute `directory` if there is no workspace yet")
	flag.Func("accept", "save this `tier` as sandbox.accept: full, namespaces, landlock or none", func(tier string) error {
		options.Accept = tier
		return config.CheckTier(tier)
	})
	flag.BoolVar(&options.Welcome, "welcome", false, "print what to do next, in place of the JSON snapshot")
	flag.BoolVar(&options.Detached, "detached", false, "log only to the home, and go on if the HTTP address is taken")
	flag.Parse()
	if flag.NArg() > 0 || options.StartupTimeout <= 0 || options.DialTimeout <= 0 {
		fmt.Fprintln(os.Stderr, "agent-core-host: it takes only flags, and timeouts above zero; see -help")
		os.Exit(2)
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "agent-core-host:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	if *showVersion {
		fmt.Println("agent-core-host", version.Version)
		return nil
	}
	// The live heap is a few megabytes, so the default collects far too often.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
	// A closed terminal or pipe must not stop the host short of its drain.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := []os.Signal{syscall.SIGINT, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()
	// A second signal does not wait for the drain.
	context.AfterFunc(ctx, stop)

	if options.Programs, err = home.FindPrograms(); err != nil {
		return err
	}
	if *once {
		return host.Once(ctx, options)
	}
	dir, err := client.Home()
	if err != nil {
		return err
	}
	if options.Home = home.Dir(dir); *exportAudit {
		return host.ExportAudit(ctx, options.Home, os.Stdout, *details)
	}
	return host.Run(ctx, options)
}
