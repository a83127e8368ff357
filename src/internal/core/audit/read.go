package audit

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
)

// Stored is a record read back, with its detail unless that was erased.
type Stored struct {
	Record Record
	Detail Detail
	row    Row
}

// Line is the record as it appears in an export with details.
func (s Stored) Line() []byte { return line(s.row, true) }

// decode trusts the hashed bytes, and holds the rest of the row to them.
func decode(row Row) (Stored, error) {
	s := Stored{row: row}
	if err := json.Unmarshal(row.Body, &s.Record); err != nil {
		return s, fmt.Errorf("%w: record %d is not JSON", ErrTampered, row.Index.Seq)
	}
	if s.Record.index() != row.Index {
		return s, fmt.Errorf("%w: record %d disagrees with its index columns", ErrTampered, row.Index.Seq)
	}
	if len(row.Detail) > 0 && (digest(row.Detail) != s.Record.DetailDigest || json.Unmarshal(row.Detail, &s.Detail) != nil) {
		return s, fmt.Errorf("%w: the detail of record %d was edited", ErrTampered, row.Index.Seq)
	}
	return s, nil
}

// Unfinished returns the issued records of calls with no outcome, newest first.
// Straight after Open, these are the calls that a crash cut short.
func (l *Log) Unfinished() ([]Stored, error) {
	l.mu.Lock()
	rows := slices.Collect(maps.Values(l.open))
	l.mu.Unlock()
	slices.SortFunc(rows, func(a, b Row) int { return cmp.Compare(b.Index.Seq, a.Index.Seq) })
	open := make([]Stored, len(rows))
	for i, row := range rows {
		var err error
		if open[i], err = decode(row); err != nil {
			return nil, err
		}
	}
	return open, nil
}

// Entries yields the last record of each call: those still running, then those
// that ended, newest first.
func (l *Log) Entries(ctx context.Context, filter Filter) iter.Seq2[Stored, error] {
	return func(yield func(Stored, error) bool) {
		running, err := l.Unfinished()
		if err != nil {
			yield(Stored{}, err)
			return
		}
		listed := map[string]bool{}
		for _, s := range running {
			s.Record.Outcome = call.Running
			if listed[s.Record.ID] = filter.passes(&s.Record); listed[s.Record.ID] && !yield(s, nil) {
				return
			}
		}
		for row, err := range l.store.Rows(ctx, Query{Entries: &filter}) {
			var s Stored
			if err == nil {
				s, err = decode(row)
			}
			if err == nil && listed[s.Record.ID] {
				continue
			}
			if !yield(s, err) || err != nil {
				return
			}
		}
	}
}

func (f Filter) passes(r *Record) bool {
	return (f.Client == "" || strings.EqualFold(f.Client, r.Client)) && (f.Tool == "" || f.Tool == r.Tool) &&
		(f.Outcome == "" || f.Outcome == r.Outcome) &&
		!r.Time.Before(f.Since) && (f.Until.IsZero() || r.Time.Before(f.Until))
}

// Story returns the records that share an id, oldest first, each proved to be
// in the signed tree of the size returned.
func (l *Log) Story(ctx context.Context, id string) (story []Stored, size int64, err error) {
	for row, err := range l.store.Rows(ctx, Query{ID: id}) {
		if err != nil {
			return nil, 0, err
		}
		s, err := decode(row)
		if err != nil {
			return nil, 0, err
		}
		story = append(story, s)
	}
	head, err := l.store.Head(ctx)
	if err != nil || len(story) == 0 {
		return nil, 0, err
	}
	tree, err := openCheckpoint(head.Checkpoint, l.key.verifier)
	if err != nil {
		return nil, 0, fmt.Errorf("%w: its checkpoint: %w", ErrTampered, err)
	}
	for _, s := range story {
		proof, err := tlog.ProveRecord(tree.N, s.Record.Seq, storedHashes(ctx, l.store))
		if err != nil {
			return nil, 0, err
		}
		if tlog.CheckRecord(proof, tree.N, tree.Hash, s.Record.Seq, tlog.RecordHash(s.row.Body)) != nil {
			return nil, 0, fmt.Errorf("%w: record %d is not in the signed tree", ErrTampered, s.Record.Seq)
		}
	}
	return story, tree.N, nil
}

// Head returns the log's head once it is on disk: a checkpoint that someone
// saves must not be one that a power cut could take back.
func (l *Log) Head(ctx context.Context) (Head, error) {
	// A commit writes the head afresh, so one that was put back to an older
	// checkpoint under a running host is not believed. Failure shows below.
	_ = l.Append(Entry{})
	head, err := l.store.Head(ctx)
	if err != nil {
		return Head{}, err
	}
	return head, l.Append(Entry{Synced: true})
}
