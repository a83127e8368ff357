package audit

import (
	"crypto/rand"
	"fmt"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
)

const originPrefix = "agent-core/"

// Key signs checkpoints. Its name holds the host's id.
type Key struct {
	signer   note.Signer
	verifier note.Verifier
}

// GenerateKey makes the private and public halves of a new host's key, as text.
func GenerateKey() (private, public string, err error) {
	return note.GenerateKey(rand.Reader, originPrefix+call.NewShortID())
}

// ParseKey reads what GenerateKey made.
func ParseKey(private, public string) (Key, error) {
	signer, err := note.NewSigner(strings.TrimSpace(private))
	if err != nil {
		return Key{}, fmt.Errorf("the audit signing key is damaged (%w); restore it from a backup", err)
	}
	verifier, err := parseVerifier(public)
	if err != nil {
		return Key{}, err
	}
	if signer.KeyHash() != verifier.KeyHash() {
		return Key{}, fmt.Errorf("%w: the public key is not the signing key's; restore both from a backup", ErrTampered)
	}
	return Key{signer, verifier}, nil
}

func parseVerifier(public string) (note.Verifier, error) {
	verifier, err := note.NewVerifier(strings.TrimSpace(public))
	if err != nil {
		return nil, fmt.Errorf("that is not an audit public key (%w); get it with: agent-core audit key", err)
	}
	return verifier, nil
}

func (k Key) host() string { return strings.TrimPrefix(k.signer.Name(), originPrefix) }
