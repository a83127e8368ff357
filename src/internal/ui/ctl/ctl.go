// Package ctl is rpcpluginctl: it shows what rpcplugind reports. It must never
// change anything.
package ctl

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/agent-core-system/agent-core-system/src/internal/home"
	"github.com/agent-core-system/agent-core-system/src/internal/plugind/admin"
	"github.com/agent-core-system/agent-core-system/src/internal/ui/table"
	"github.com/agent-core-system/agent-core-system/src/internal/version"
	"github.com/agent-core-system/agent-core-system/src/sdk/client"
)

// Main runs the command, and returns its exit status.
func Main(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	dir, _ := client.Home()
	flags := flag.NewFlagSet("rpcpluginctl", flag.ContinueOnError)
	flags.SetOutput(stderr)
	runtimeDir := flags.String("runtime-dir", home.Dir(dir).Run(), "rpcplugind's runtime `directory`")
	timeout := flags.Duration("dial-timeout", 2*time.Second, "how long rpcplugind has to answer")
	asJSON := flags.Bool("json", false, "print JSON")
	showVersion := flags.Bool("version", false, "print the version")
	flags.Usage = func() {
		fmt.Fprintln(stderr, "Usage: rpcpluginctl [flags] status | plugins | routes")
		flags.PrintDefaults()
	}
	// Flags may stand on either side of the command.
	err := flags.Parse(args)
	command := flags.Arg(0)
	if err == nil && command != "" {
		err = flags.Parse(flags.Args()[1:])
	}
	show := map[string]func(io.Writer, bool, admin.Report) error{"status": status, "plugins": plugins, "routes": routes}[command]
	switch {
	case errors.Is(err, flag.ErrHelp):
		return 0
	case err != nil:
		return 2
	case *showVersion:
		fmt.Fprintln(stdout, "rpcpluginctl", version.Version)
		return 0
	case show == nil || flags.NArg() > 0:
		flags.Usage()
		return 2
	}
	report, err := admin.Fetch(ctx, *runtimeDir, *timeout)
	if err == nil {
		err = show(stdout, *asJSON, report)
	}
	if err != nil {
		fmt.Fprintln(stderr, "rpcpluginctl:", err)
		return 1
	}
	return 0
}

func status(w io.Writer, asJSON bool, report admin.Report) error {
	s := report.Status
	if asJSON {
		return table.JSON(w, s)
	}
	table.Fields(w, "", "state", s.State, "version", s.Version, "pid", fmt.Sprint(s.PID), "started", s.Started.Local().Format(time.DateTime),
		"plugins", fmt.Sprintf("%d of %d ready", s.Ready, s.Plugins), "routes", strconv.Itoa(s.Routes))
	return nil
}

func plugins(w io.Writer, asJSON bool, report admin.Report) error {
	return table.Listing[admin.Plugin]{
		Header: "ID STATE GENERATION PID RESTARTS CALLS SHA256 REASON", Empty: "No plugins.",
		Cells: func(p admin.Plugin) []string {
			return []string{p.ID, p.State, fmt.Sprint(p.Generation), fmt.Sprint(p.PID), fmt.Sprint(p.Restarts), fmt.Sprint(p.CallsInFlight), fmt.Sprintf("%.12s", p.SHA256), p.Reason}
		},
	}.Print(w, asJSON, table.Of(report.Plugins, table.Same))
}

func routes(w io.Writer, asJSON bool, report admin.Report) error {
	return table.Listing[admin.Route]{
		Header: "PLUGIN OPERATION GENERATION", Empty: "No routes.",
		Cells: func(r admin.Route) []string { return []string{r.Plugin, r.Operation, fmt.Sprint(r.Generation)} },
	}.Print(w, asJSON, table.Of(report.Routes, table.Same))
}
