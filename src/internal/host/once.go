package host

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/agent-core-system/agent-core-system/src/internal/core/envelope"
	"github.com/agent-core-system/agent-core-system/src/internal/host/config"
	"github.com/agent-core-system/agent-core-system/src/internal/inert"
	"github.com/agent-core-system/agent-core-system/src/internal/plugind/admin"
	"github.com/agent-core-system/agent-core-system/src/internal/substrate"
	"github.com/agent-core-system/agent-core-system/src/internal/substrate/substratev1"
	"github.com/agent-core-system/agent-core-system/src/sdk/providerv1"
)

// Once starts the substrate, prints a snapshot and stops it. It uses no home, and
// removes every directory that it made.
func Once(ctx context.Context, options Options) error {
	options.Home = ""
	plugins, err := findPlugins(options)
	if err != nil {
		return err
	}
	made := highestMissing(options.RuntimeDir)
	if options.RuntimeDir == "" {
		made, err = os.MkdirTemp("", "agent-core-once")
		options.RuntimeDir = made
	} else {
		err = os.MkdirAll(options.RuntimeDir, 0o700)
	}
	if err != nil {
		return err
	}
	defer os.RemoveAll(made)

	watch := &settling{waiting: map[string]bool{}, settled: make(chan struct{})}
	for _, plugin := range plugins.all {
		watch.waiting[plugin.ID] = true
	}
	settings := plugins.substrateOptions(options, watch, options.Stderr, slog.New(slog.NewTextHandler(options.Stderr, nil)))
	settings.Starts = plugins.starts(options, config.Sandbox{Accept: cmp.Or(options.Accept, config.DefaultAccept)}.Weakest())
	settings.Accept = func(*substratev1.Confinement) error { return nil }
	owned := substrate.New(settings)
	if err := owned.Start(ctx); err != nil {
		return err
	}
	defer owned.Stop()
	select {
	case <-watch.settled:
	case <-time.After(options.StartupTimeout + 2*time.Second):
	case <-ctx.Done():
		return ctx.Err()
	}
	return printSnapshot(ctx, options)
}

// highestMissing is the first directory that making path would create, or "".
func highestMissing(path string) (missing string) {
	for ; path != "" && path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = path
	}
	return missing
}

func printSnapshot(ctx context.Context, options Options) error {
	report, err := admin.Fetch(ctx, options.RuntimeDir, options.DialTimeout)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(report)
	if err == nil {
		_, err = fmt.Fprintf(options.Stdout, "%s\n", inert.JSON(encoded))
	}
	return err
}

// settling waits until each provider has come up or failed once.
type settling struct {
	mu      sync.Mutex
	waiting map[string]bool
	settled chan struct{}
}

func (s *settling) Ended(provider, _ string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting[provider] {
		if delete(s.waiting, provider); len(s.waiting) == 0 {
			close(s.settled)
		}
	}
}

func (s *settling) Advertised(provider string, _ uint64, _ *providerv1.Descriptor) {
	s.Ended(provider, "")
}

func (*settling) Started(string, string, *envelope.Sealer) {}

func (*settling) Diagnosed(string, uint64, string, string) {}
