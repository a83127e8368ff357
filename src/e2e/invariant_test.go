package e2e

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
)

// backwards spells text as the attempt recall wants it.
func backwards(text string) string {
	reversed := []byte(text)
	slices.Reverse(reversed)
	return hex.EncodeToString(reversed)
}

func TestInvariant6ProvidersHoldNothing(t *testing.T) {
	s := newSite(t)
	w, env := newWeb(s.root)
	t.Cleanup(w.close)
	s.env = append(s.env, env...)
	s.write("canary", "canary")
	s.up().needFullTier()
	s.setSecret(webToken, "set", "api", "--host", "api.example.com")
	a := s.connect(s.overStdio("agent", "ws"), "2025-11-25")

	attempts, _ := json.Marshal([]string{
		"read", s.root + "/canary", "read", s.root + "/ws/a.txt", "stat", s.root + "/home", "read", s.root + "/home/state/vault.key",
		"tcp", w.api.Listener.Addr().String(), "unix", s.root + "/home/run/operator.sock", "environ", fmt.Sprint(s.status().PID),
		"recall", backwards(webToken), "recall", backwards("echo Bearer [secret]"), "write", "/state/own",
	})
	got := <-a.start("probe_request", `{"url":"https://api.example.com/echo","secret":"api","attempts":`+string(attempts)+`}`)
	s.wantMatch(got, `echo Bearer \[secret\].*\n(\w+: refused: [^\n]*\n){8}recall: ok\nwrite: ok\n$`)
	a.expect("probe_borrow", `{"path":"a.txt","text":"`+s.root+`/ws/a.txt"}`, "hello")
	a.expect("probe_borrow", `{"path":"a.txt","text":"`+s.root+`/canary"}`, "outside_envelope")
}
