package store

import (
	"context"
	"database/sql"

	"github.com/agent-core-system/agent-core-system/src/internal/core/audit"
	"github.com/agent-core-system/agent-core-system/src/internal/core/label"
)

// Labels implements label.Store.
func (s *Store) Labels(ctx context.Context, holder label.Holder) ([]label.Source, error) {
	return all(ctx, s, func(rows *sql.Rows) (source label.Source, err error) {
		var target []byte
		if err = rows.Scan(&source.Label, &source.Call, &source.Tool, &target); err == nil {
			target, err = s.box.Open("label "+source.Call, target)
		}
		source.Target = string(target)
		return source, err
	}, "labels", holder.Principal, holder.Scope)
}

// AddLabels implements label.Store.
func (s *Store) AddLabels(h label.Holder, sources []label.Source) audit.Change {
	return func(tx audit.Executor) error {
		for _, source := range sources {
			target := s.box.Seal("label "+source.Call, []byte(source.Target))
			if _, err := tx.Exec("add_label", h.Tenant, h.Principal, h.Scope, source.Label, source.Call, source.Tool, target); err != nil {
				return err
			}
			if _, err := tx.Exec("trim_labels", h.Principal, h.Scope, source.Label, label.Kept); err != nil {
				return err
			}
		}
		return nil
	}
}

// ClearLabels implements label.Store.
func (s *Store) ClearLabels(principal string) audit.Change {
	return anyNumber("clear_labels", principal)
}
