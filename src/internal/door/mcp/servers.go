package mcp

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// maxSessions is per principal. Many clients never close theirs, so past the
// limit the oldest goes.
const maxSessions = 2048

// servers holds an SDK server for each principal, because the SDK can tell 2025
// clients of a change only a whole server at a time.
type servers struct {
	door *door

	mu          sync.Mutex
	byPrincipal map[string]*server
}

type server struct {
	*sdk.Server
	// listed digests the principal's tools as they last were.
	listed [sha256.Size]byte
}

// newServers follows the broker's tools until open ends.
func newServers(open context.Context, d *door) *servers {
	s := &servers{door: d, byPrincipal: map[string]*server{}}
	go s.watch(open, d.broker.ToolsChanged())
	return s
}

func (s *servers) of(ctx context.Context, principal string) *sdk.Server {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byPrincipal[principal] == nil {
		listed, _ := s.fingerprint(ctx, principal)
		s.byPrincipal[principal] = &server{s.door.newServer(), listed}
	}
	return s.byPrincipal[principal].Server
}

type unaskedKey struct{}

// Unasked reports that the door is listing tools only to see whether they changed.
// No client is waiting, so it is no reason to start a host.
func Unasked(ctx context.Context) bool { return ctx.Value(unaskedKey{}) != nil }

func (s *servers) fingerprint(ctx context.Context, principal string) (sum [sha256.Size]byte, ok bool) {
	tools, err := s.door.broker.Tools(context.WithValue(ctx, unaskedKey{}, true), principal)
	encoded, _ := json.Marshal(listing(tools))
	return sha256.Sum256(encoded), err == nil
}

func (s *servers) watch(open context.Context, changed <-chan struct{}) {
	for {
		select {
		case <-open.Done():
			return
		case <-changed:
		}
		changed = s.door.broker.ToolsChanged()
		s.mu.Lock()
		all := maps.Clone(s.byPrincipal)
		s.mu.Unlock()
		for principal, server := range all {
			if listed, ok := s.fingerprint(open, principal); ok && listed != server.listed {
				server.listed = listed
				// Adding a tool is what makes the SDK notify. Its own table is never read.
				server.AddTool(&sdk.Tool{Name: "changed", InputSchema: json.RawMessage(`{"type":"object"}`)}, nil)
			}
		}
	}
}

func closeOldestSession(server *sdk.Server) {
	open := slices.DeleteFunc(slices.Collect(server.Sessions()), func(s *sdk.ServerSession) bool { return s.ID() == "" })
	if len(open) > maxSessions {
		go open[0].Close()
	}
}
