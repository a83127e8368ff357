package providertest

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/agent-core-system/agent-core-system/src/sdk/providerv1"
)

// seal makes an envelope as the host would, after edit has had the claims.
func (h *Host) seal(operation, arguments string, edit func(*providerv1.Claims)) *providerv1.HostMessage {
	h.tb.Helper()
	h.mu.Lock()
	defer h.mu.Unlock()
	i := slices.IndexFunc(h.Descriptor.GetOperations(), func(op *providerv1.Operation) bool { return op.GetName() == operation })
	if i < 0 {
		h.tb.Fatalf("provider %s has no operation %q", h.hello.GetProvider(), operation)
	}
	op := h.Descriptor.GetOperations()[i]
	digest, err := providerv1.Digest(op)
	h.must(err)
	sum := sha256.Sum256([]byte(arguments))
	h.nonce++
	claims := &providerv1.Claims{
		Call: rand.Text(), Principal: &providerv1.Principal{Tenant: "default", Id: h.Principal}, Labels: h.Labels,
		Provider: h.hello.GetProvider(), Generation: h.hello.GetGeneration(), Operation: operation,
		DescriptorDigest: digest, ArgumentDigest: sum[:], Paths: h.sealPaths(op, arguments), AuthorityRefs: []string{rand.Text()},
		DeadlineUnixMs: time.Now().Add(time.Minute).UnixMilli(), Nonce: h.nonce, Workspace: h.Workspace,
	}
	call := claims.GetCall()
	edit(claims)
	encoded, err := proto.Marshal(claims)
	h.must(err)
	envelope := &providerv1.Envelope{Claims: encoded, Mac: providerv1.MAC(h.hello.GetKey(), encoded), Arguments: []byte(arguments)}
	return &providerv1.HostMessage{Call: call, Kind: &providerv1.HostMessage_Envelope{Envelope: envelope}}
}

func (h *Host) sealPaths(op *providerv1.Operation, arguments string) (sealed []*providerv1.SealedPath) {
	h.tb.Helper()
	var members map[string]json.RawMessage
	h.must(json.Unmarshal([]byte(arguments), &members))
	for _, declared := range op.GetPaths() {
		paths := []string{declared.GetDefaultPath()}
		if given := members[declared.GetName()]; given != nil && json.Unmarshal(given, &paths[0]) != nil {
			h.must(json.Unmarshal(given, &paths))
		}
		for _, path := range slices.DeleteFunc(paths, func(path string) bool { return path == "" }) {
			if !filepath.IsAbs(path) {
				path = filepath.Join(h.Workspace, path)
			}
			sealed = append(sealed, &providerv1.SealedPath{Argument: declared.GetName(), Path: path, Access: declared.GetAccess()})
		}
	}
	return sealed
}

// socketDir is short, since a socket's path has about 100 bytes and a test's own
// directory is named after the test.
func socketDir(tb testing.TB) string {
	tb.Helper()
	dir, err := os.MkdirTemp("/tmp", "provider")
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
