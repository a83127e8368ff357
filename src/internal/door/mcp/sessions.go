package mcp

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// maxSessions is per principal. Many clients never close theirs, so past the
// limit the oldest goes.
const maxSessions = 2048

// sessions tells those who are listening when their list of tools has changed.
type sessions struct {
	broker Broker

	mu          sync.Mutex
	byPrincipal map[string][]*sdk.ServerSession
	listed      map[string][sha256.Size]byte
}

func newSessions(broker Broker) *sessions {
	return &sessions{broker: broker, byPrincipal: map[string][]*sdk.ServerSession{}, listed: map[string][sha256.Size]byte{}}
}

func (s *sessions) add(ctx context.Context, principal string, session *sdk.ServerSession) {
	listed, _ := s.fingerprint(ctx, principal)
	s.mu.Lock()
	defer s.mu.Unlock()
	open := s.byPrincipal[principal]
	if slices.Contains(open, session) {
		return
	}
	if len(open) == 0 {
		s.listed[principal] = listed
	} else if len(open) >= maxSessions {
		go open[0].Close()
		open = open[1:]
	}
	s.byPrincipal[principal] = append(open, session)
	go func() {
		_ = session.Wait()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.byPrincipal[principal] = slices.DeleteFunc(s.byPrincipal[principal], func(other *sdk.ServerSession) bool { return other == session })
	}()
}

func (s *sessions) fingerprint(ctx context.Context, principal string) (sum [sha256.Size]byte, ok bool) {
	tools, err := s.broker.Tools(ctx, principal)
	for i := range tools {
		if len(tools[i].OutputSchema) == 0 {
			tools[i].OutputSchema = nil // empty raw JSON does not encode
		}
	}
	encoded, _ := json.Marshal(tools)
	return sha256.Sum256(encoded), err == nil
}

func (s *sessions) watch(open context.Context) {
	for changed := s.broker.ToolsChanged(); ; {
		select {
		case <-open.Done():
			return
		case <-changed:
		}
		changed = s.broker.ToolsChanged()
		s.mu.Lock()
		principals := slices.Collect(maps.Keys(s.byPrincipal))
		s.mu.Unlock()
		for _, principal := range principals {
			if listed, ok := s.fingerprint(open, principal); ok {
				s.notify(open, principal, listed)
			}
		}
	}
}

func (s *sessions) notify(open context.Context, principal string, listed [sha256.Size]byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listed[principal] == listed {
		return
	}
	s.listed[principal] = listed
	for _, session := range s.byPrincipal[principal] {
		go func() {
			ctx, cancel := context.WithTimeout(open, 10*time.Second)
			defer cancel()
			_ = session.NotifyToolListChanged(ctx, nil) // it may have no stream open
		}()
	}
}
