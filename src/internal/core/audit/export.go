package audit

import (
	"bufio"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/agent-core-system/agent-core-system/src/internal/core/plainjson"
)

// ExportVersion numbers the format of an export: a header line, a line per
// record, and a line with the checkpoint.
const ExportVersion = 1

const exportName = "agent-core-audit"

type header struct {
	Format  string `json:"format"`
	Version int    `json:"v"`
}

type trailer struct {
	Checkpoint string `json:"checkpoint"`
}

// A record's line is its stored bytes with these members added at the end, so
// it reads as flat JSON and still gives back exactly what was hashed.
const (
	hashMember   = `,"hash":"`
	detailMember = `,"detail":`
)

func line(row Row, details bool) []byte {
	out := append([]byte(nil), row.Body[:len(row.Body)-1]...)
	out = append(out, hashMember...)
	out = base64.StdEncoding.AppendEncode(out, row.Hashes[:min(len(row.Hashes), tlog.HashSize)])
	out = append(out, '"')
	if details && len(row.Detail) > 0 {
		out = append(append(out, detailMember...), row.Detail...)
	}
	return append(out, '}')
}

// Export writes the log up to head as JSON Lines.
func Export(ctx context.Context, w io.Writer, store Store, head Head, details bool) error {
	out := bufio.NewWriterSize(w, 256<<10)
	write := func(line []byte, err error) error {
		if err == nil {
			_, err = out.Write(append(line, '\n'))
		}
		return err
	}
	if err := write(plainjson.Marshal(header{exportName, ExportVersion})); err != nil {
		return err
	}
	for row, err := range store.Rows(ctx, Query{To: head.Size}) {
		if err != nil {
			return err
		}
		if _, err := decode(row); err != nil {
			return err
		}
		if err := write(line(row, details), nil); err != nil {
			return fmt.Errorf("writing the export: %w", err)
		}
	}
	if err := write(plainjson.Marshal(trailer{head.Checkpoint})); err != nil {
		return err
	}
	return out.Flush()
}

// Export writes the whole log as JSON Lines.
func (l *Log) Export(ctx context.Context, w io.Writer, details bool) error {
	// A log that cannot be written must still be readable, so a failed sync is no bar.
	head, err := l.Head(ctx)
	if head.Checkpoint == "" {
		return fmt.Errorf("reading the log's head: %w", err)
	}
	return Export(ctx, w, l.store, head, details)
}

// Report is what Verify found.
type Report struct {
	Records int64     `json:"records"`
	Origin  string    `json:"origin"`
	Root    string    `json:"root"`
	Last    time.Time `json:"last,omitzero"`
	// Saved is the size of the saved checkpoint that the log was held to.
	Saved *int64 `json:"saved_checkpoint,omitempty"`
}
