// Package store keeps the host's state in SQLite: the schema, its migrations and
// every statement. It holds no rule about what may happen, and must never write
// except inside a transaction of the audit log's writer.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"net/url"
	"os"
	"strings"
	"sync"

	_ "modernc.org/sqlite" // the driver

	"github.com/agent-core-system/agent-core-system/src/internal/box"
)

//go:embed migrations/*.sql
var migrations embed.FS

//go:embed statements.sql
var statementFile string

var statements = sync.OnceValue(func() map[string]string {
	byName := map[string]string{}
	for _, section := range strings.Split(statementFile, "-- name: ")[1:] {
		name, text, _ := strings.Cut(section, "\n")
		byName[name] = strings.TrimSuffix(strings.TrimSpace(text), ";")
	}
	return byName
})

// Store is one database.
type Store struct {
	readers *sql.DB
	writer  *writer
	box     box.Box
}

// Open opens or creates the database at path, and brings its schema up to date.
// dataKey encrypts arguments, paths and results.
func Open(ctx context.Context, path string, dataKey []byte) (*Store, error) {
	// SQLite gives its journal files the mode of the database.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	w, err := openWriter(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	s, err := OpenReadOnly(ctx, path, dataKey)
	if err != nil {
		return nil, errors.Join(err, w.close())
	}
	s.writer = w
	return s, nil
}

// OpenReadOnly opens an existing database, and changes nothing in it.
func OpenReadOnly(ctx context.Context, path string, dataKey []byte) (*Store, error) {
	b, err := box.New(dataKey)
	if err != nil {
		return nil, err
	}
	readers, err := sql.Open("sqlite", dsn(path, "query_only(1)"))
	if err != nil {
		return nil, err
	}
	readers.SetMaxOpenConns(16)
	readers.SetMaxIdleConns(4)
	if _, err := schemaVersion(readers.QueryRowContext(ctx, "PRAGMA user_version")); err != nil {
		return nil, errors.Join(fmt.Errorf("opening %s: %w", path, err), readers.Close())
	}
	return &Store{readers: readers, box: b}, nil
}

func dsn(path string, pragmas ...string) string {
	query := url.Values{"mode": {"rw"}, "_pragma": append([]string{"busy_timeout(2000)"}, pragmas...)}
	return (&url.URL{Scheme: "file", Path: path, RawQuery: query.Encode()}).String()
}

// Close closes the database.
func (s *Store) Close() error {
	err := s.readers.Close()
	if s.writer != nil {
		err = errors.Join(err, s.writer.close())
	}
	return err
}

// schemaVersion reads the version, and refuses one from the future.
func schemaVersion(row *sql.Row) (version int, err error) {
	if err := row.Scan(&version); err != nil {
		return 0, err
	}
	if files, _ := fs.Glob(migrations, "migrations/*.sql"); version > len(files) {
		return 0, fmt.Errorf("its format is version %d, and this agent-core knows only up to %d; upgrade agent-core", version, len(files))
	}
	return version, nil
}

// migrate applies each missing migration, with its version number, in one transaction.
func migrate(ctx context.Context, conn *sql.Conn) error {
	version, err := schemaVersion(conn.QueryRowContext(ctx, "PRAGMA user_version"))
	if err != nil {
		return err
	}
	files, err := fs.Glob(migrations, "migrations/*.sql")
	for ; err == nil && version < len(files); version++ {
		script, _ := migrations.ReadFile(files[version])
		_, err = conn.ExecContext(ctx, fmt.Sprintf("BEGIN IMMEDIATE; %s; PRAGMA user_version = %d; COMMIT", script, version+1))
	}
	return err
}

// each runs a named query, and yields what scan makes of each row.
func each[T any](ctx context.Context, s *Store, scan func(*sql.Rows) (T, error), name string, args ...any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		rows, err := s.readers.QueryContext(ctx, statements()[name], args...)
		if err != nil {
			yield(none, fmt.Errorf("reading the store: %w", err))
			return
		}
		defer rows.Close()
		for rows.Next() {
			if value, err := scan(rows); !yield(value, err) || err != nil {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(none, fmt.Errorf("reading the store: %w", err))
		}
	}
}

func all[T any](ctx context.Context, s *Store, scan func(*sql.Rows) (T, error), name string, args ...any) ([]T, error) {
	var values []T
	for value, err := range each(ctx, s, scan, name, args...) {
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

// first returns the zero value if there is no row.
func first[T any](ctx context.Context, s *Store, scan func(*sql.Rows) (T, error), name string, args ...any) (value T, err error) {
	for value, err = range each(ctx, s, scan, name, args...) {
		break
	}
	return value, err
}

func column[T string | int](rows *sql.Rows) (value T, err error) {
	err = rows.Scan(&value)
	return value, err
}
