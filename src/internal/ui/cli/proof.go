package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agent-core-system/agent-core-system/src/internal/core/audit"
	"github.com/agent-core-system/agent-core-system/src/internal/textfile"
	"github.com/agent-core-system/agent-core-system/src/internal/ui/table"
	"github.com/agent-core-system/agent-core-system/src/sdk/client"
	"github.com/agent-core-system/agent-core-system/src/sdk/operatorv1"
)

const maxKeyFile = 64 << 10

func (a *app) auditExport() *cobra.Command {
	var details bool
	command := &cobra.Command{
		Use: "export", Short: "Print the whole log as JSON Lines", Args: cobra.NoArgs,
		Example: "  agent-core audit export > audit.jsonl",
		RunE:    a.local(func(ctx context.Context, _ []string) error { return a.export(ctx, a.stdout, details) }),
	}
	command.Flags().BoolVar(&details, "details", false, "include arguments, paths and results, which may hold secrets")
	return command
}

// export asks the running host or, if there is none, has the host program read its store.
func (a *app) export(ctx context.Context, w io.Writer, details bool) error {
	host, err := client.Dial(ctx, string(a.launcher.Home))
	if errors.Is(err, client.ErrNoHost) {
		var said bytes.Buffer
		cmd := a.launcher.Command(ctx, "-export-audit", fmt.Sprint("-details=", details))
		cmd.Stdout, cmd.Stderr = w, &said
		if err = cmd.Run(); err != nil && said.Len() > 0 {
			return errors.New(strings.TrimSpace(strings.TrimPrefix(said.String(), "agent-core-host: ")))
		}
	}
	if host == nil {
		return err
	}
	defer host.Close()
	stream, err := host.ExportAudit(ctx, &operatorv1.ExportAuditRequest{Details: details})
	for data, err := range received(stream, err, (*operatorv1.AuditChunk).GetData) {
		if err == nil {
			_, err = w.Write(data)
		}
		if err != nil {
			return plain(err)
		}
	}
	return nil
}

func (a *app) auditVerify() *cobra.Command {
	var key, checkpoint string
	command := a.withJSON(&cobra.Command{
		Use: "verify [FILE]", Short: "Prove that no record was edited, dropped or reordered", Args: cobra.MaximumNArgs(1),
		Long: `Check every record against the log's signed checkpoint: this home's log, or an export
in FILE (- for stdin), which needs no host and no home.

Someone who can write to the home can also cut the log's tail, or sign a new one.
To catch that, keep the output of "agent-core audit checkpoint" somewhere else, and
give it with --checkpoint.`,
		Example: "  agent-core audit verify\n  agent-core audit verify audit.jsonl --key audit.pub --checkpoint saved.txt",
		RunE: a.local(func(ctx context.Context, args []string) (err error) {
			if key, err = a.publicKey(key); err != nil {
				return err
			}
			saved := ""
			if checkpoint != "" {
				if saved, err = textfile.Read(checkpoint, maxKeyFile); err != nil || strings.TrimSpace(saved) == "" {
					return errors.Join(fmt.Errorf("%s holds no checkpoint; save one with agent-core audit checkpoint", checkpoint), err)
				}
			}
			export, err := a.openExport(ctx, args)
			if err != nil {
				return err
			}
			defer export.Close()
			report, err := audit.Verify(textfile.Decode(export), key, saved)
			if err != nil {
				return err
			}
			return a.printVerified(report)
		}),
	})
	command.Flags().StringVar(&key, "key", "", "the public key, or a `file` with it (default: this home's)")
	command.Flags().StringVar(&checkpoint, "checkpoint", "", "a `file` with an earlier checkpoint, which the log must extend")
	return command
}

func (a *app) openExport(ctx context.Context, args []string) (io.ReadCloser, error) {
	switch {
	case len(args) == 0:
		reader, writer := io.Pipe()
		go func() { writer.CloseWithError(a.export(ctx, writer, true)) }()
		return reader, nil
	case args[0] == "-":
		return io.NopCloser(a.stdin), nil
	}
	return os.Open(args[0])
}

func (a *app) printVerified(report audit.Report) error {
	if a.json {
		return table.JSON(a.stdout, report)
	}
	a.say("Verified %s, signed by %s; the last is from %s.", count(report.Records, "record"), report.Origin, clock(report.Last))
	if report.Saved != nil {
		a.say("The log extends the saved checkpoint of %s.", count(*report.Saved, "record"))
	}
	return nil
}

// publicKey never comes from the export itself, which would then vouch for itself.
func (a *app) publicKey(given string) (string, error) {
	if _, err := os.Stat(given); err != nil && strings.Count(given, "+") >= 2 {
		return given, nil
	}
	if given != "" {
		return textfile.Read(given, maxKeyFile)
	}
	key, err := textfile.Read(a.launcher.Home.PublicKey(), maxKeyFile)
	if err != nil {
		return "", fmt.Errorf("%s has no audit key; start a host with agent-core up or, to verify an export, give --key", a.launcher.Home)
	}
	return key, nil
}

func (a *app) auditKey() *cobra.Command {
	return &cobra.Command{
		Use: "key", Short: "Print the public key that verifies this host's log", Args: cobra.NoArgs,
		RunE: a.local(func(context.Context, []string) error {
			key, err := a.publicKey("")
			fmt.Fprint(a.stdout, key)
			return err
		}),
	}
}

func (a *app) auditCheckpoint() *cobra.Command {
	return &cobra.Command{
		Use: "checkpoint", Short: "Print the signed checkpoint, to keep somewhere else", Args: cobra.NoArgs,
		RunE: a.connected(func(ctx context.Context, host *client.Conn, _ []string) error {
			reply, err := host.GetCheckpoint(ctx, &operatorv1.GetCheckpointRequest{})
			fmt.Fprint(a.stdout, reply.GetNote())
			return err
		}),
	}
}
