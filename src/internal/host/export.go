package host

import (
	"context"
	"fmt"
	"io"

	"github.com/agent-core-system/agent-core-system/src/internal/core/audit"
	"github.com/agent-core-system/agent-core-system/src/internal/home"
	"github.com/agent-core-system/agent-core-system/src/internal/store"
)

// ExportAudit writes a home's log without starting a host, so that a log too
// damaged to start on can still be examined.
func ExportAudit(ctx context.Context, dir home.Dir, w io.Writer, details bool) error {
	if missing(dir.Database()) {
		return fmt.Errorf("%s has no audit log yet; start a host with: agent-core up", dir)
	}
	keys, err := loadKeys(dir)
	if err != nil {
		return err
	}
	db, err := store.OpenReadOnly(ctx, dir.Database(), keys.data)
	if err != nil {
		return err
	}
	defer db.Close()
	head, err := db.Head(ctx)
	if err != nil {
		return err
	}
	// With nothing writing, a record beyond the head was put there, and must show.
	head.Size = 1 << 62
	return audit.Export(ctx, w, db, head, details)
}
