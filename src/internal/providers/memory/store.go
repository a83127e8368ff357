package memory

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"net/url"
	"path/filepath"
	"sync"
	"time"

	_ "modernc.org/sqlite" // the driver

	"github.com/agent-core-system/agent-core-system/src/sdk/provider"
)

// format numbers the database, as schema.sql does.
const format = 1

// Limits on one principal's entries.
const (
	maxEntries = 100_000
	maxBytes   = 256 << 20
)

//go:embed schema.sql
var schema string

// store opens its database on first use, so that an idle provider stays small.
type store struct {
	mu sync.Mutex
	db *sql.DB
}

// shelf is one principal's entries. Every statement has its owner in it.
type shelf struct {
	db    *sql.DB
	owner []any
}

type entry struct {
	key, text string
	labels    provider.Labels
	updated   time.Time
}

func (s *store) shelfOf(ctx context.Context, call *provider.Call) (_ shelf, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db == nil {
		s.db, err = open(context.WithoutCancel(ctx), provider.StateDir())
	}
	return shelf{s.db, []any{call.Tenant, call.Principal}}, err
}

func open(ctx context.Context, dir string) (*sql.DB, error) {
	if dir == "" {
		return nil, provider.Errorf("provider_error", "the host gave this provider nowhere to keep things; start it with agent-core up")
	}
	// A rollback journal, since a write-ahead log would keep what was forgotten.
	name := url.URL{Scheme: "file", Path: filepath.Join(dir, "memory.db"), RawQuery: url.Values{
		"_pragma": {"synchronous(EXTRA)", "secure_delete(ON)", "temp_store(MEMORY)", "busy_timeout(5000)"}, "_txlock": {"immediate"},
	}.Encode()}
	db, err := sql.Open("sqlite", name.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	var version int
	err = db.QueryRowContext(ctx, "PRAGMA user_version").Scan(&version)
	if err == nil && version == 0 {
		_, err = db.ExecContext(ctx, "BEGIN;"+schema+"COMMIT;")
	} else if err == nil && version > format {
		err = provider.Errorf("provider_error", "the memory has format %d, and this agent-core reads up to %d; ask the user to upgrade it", version, format)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func (s shelf) with(more ...any) []any { return append(s.owner[:2:2], more...) }

const deleteEntry = "DELETE FROM entries WHERE tenant = ? AND principal = ? AND key = ?"

// put is not cancelled half-way, so that its outcome is always known.
func (s shelf) put(ctx context.Context, e entry) (replaced bool, err error) {
	ctx = context.WithoutCancel(ctx)
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return false, err
	}
	defer func() { _ = tx.Rollback() }()
	old, err := tx.ExecContext(ctx, deleteEntry, s.with(e.key)...)
	if err != nil {
		return false, err
	}
	var entries, size int
	if err := tx.QueryRowContext(ctx, "SELECT count(*), coalesce(sum(size), 0) FROM entries WHERE tenant = ? AND principal = ?", s.owner...).Scan(&entries, &size); err != nil {
		return false, err
	}
	if entries >= maxEntries || size+len(e.text) > maxBytes {
		return false, provider.Errorf("too_large", "your memory is at its limit of %d entries or %d MiB; nothing was changed, so forget something first", maxEntries, maxBytes>>20)
	}
	_, err = tx.ExecContext(ctx, "INSERT INTO entries (tenant, principal, key, size, private, untrusted, updated, text) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
		s.with(e.key, len(e.text), e.labels.Private, e.labels.Untrusted, e.updated.Unix(), e.text)...)
	if err != nil {
		return false, err
	}
	n, _ := old.RowsAffected()
	return n > 0, tx.Commit()
}

func (s shelf) forget(ctx context.Context, key string) (found bool, err error) {
	done, err := s.db.ExecContext(context.WithoutCancel(ctx), deleteEntry, s.with(key)...)
	if err != nil {
		return false, err
	}
	n, err := done.RowsAffected()
	return n > 0, err
}

func (s shelf) get(ctx context.Context, key string) ([]entry, error) {
	return s.query(ctx, "SELECT key, text, private, untrusted, updated FROM entries WHERE tenant = ? AND principal = ? AND key = ?", key)
}

// list gives the start of each text, for the keys that follow after.
func (s shelf) list(ctx context.Context, prefix, after string, limit int) ([]entry, error) {
	return s.query(ctx, `SELECT key, substr(text, 1, 100), private, untrusted, updated FROM entries
		WHERE tenant = ?1 AND principal = ?2 AND key >= ?3 AND substr(key, 1, length(?3)) = ?3 AND key > ?4 ORDER BY key LIMIT ?5`, prefix, after, limit)
}

// search gives the part of each text that matches an FTS5 query, best first.
func (s shelf) search(ctx context.Context, match string, limit int) ([]entry, error) {
	return s.query(ctx, `SELECT e.key, snippet(words, 1, '', '', '…', 32), e.private, e.untrusted, e.updated
		FROM words JOIN entries e ON e.id = words.rowid
		WHERE e.tenant = ? AND e.principal = ? AND words MATCH ? ORDER BY bm25(words, 3, 1), e.key LIMIT ?`, match, limit)
}

// containing finds text inside words, as scripts with no spaces need.
func (s shelf) containing(ctx context.Context, text string, limit int) ([]entry, error) {
	return s.query(ctx, `SELECT key, substr(text, max(instr(lower(text), lower(?3)) - 60, 1), 200), private, untrusted, updated FROM entries
		WHERE tenant = ?1 AND principal = ?2 AND instr(lower(key || ' ' || text), lower(?3)) ORDER BY updated DESC, key LIMIT ?4`, text, limit)
}

func (s shelf) query(ctx context.Context, statement string, more ...any) (found []entry, err error) {
	rows, err := s.db.QueryContext(ctx, statement, s.with(more...)...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var e entry
		var updated int64
		if err := rows.Scan(&e.key, &e.text, &e.labels.Private, &e.labels.Untrusted, &updated); err != nil {
			return nil, err
		}
		e.updated = time.Unix(updated, 0).UTC()
		found = append(found, e)
	}
	return found, rows.Err()
}
