// Package box encrypts one stored value, bound to a label so that it cannot be
// moved to another row. It must never return what it could not authenticate.
package box

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
)

// version numbers the format: this byte, four bytes that name the key, then
// AES-256-GCM with its nonce in front.
const version = 1

// KeySize is in bytes.
const KeySize = 32

// Why a value does not open.
var (
	ErrOtherKey = errors.New("it was encrypted with another key")
	ErrEdited   = errors.New("it was edited")
)

// Box holds one key.
type Box struct {
	aead   cipher.AEAD
	header []byte
}

// New takes a key of KeySize random bytes.
func New(key []byte) (Box, error) {
	if len(key) != KeySize {
		return Box{}, fmt.Errorf("the key has %d bytes, not %d; restore it from a backup", len(key), KeySize)
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return Box{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	name := sha256.Sum256(key)
	return Box{aead: aead, header: append([]byte{version}, name[:4]...)}, err
}

// Seal encrypts plain; nil stays nil.
func (b Box) Seal(label string, plain []byte) []byte {
	if plain == nil {
		return nil
	}
	return b.aead.Seal(slices.Clone(b.header), nil, plain, []byte(label))
}

// Open undoes Seal.
func (b Box) Open(label string, sealed []byte) ([]byte, error) {
	if len(sealed) == 0 {
		return nil, nil
	}
	rest, ours := bytes.CutPrefix(sealed, b.header)
	if !ours {
		return nil, fmt.Errorf("%s cannot be decrypted: %w", label, ErrOtherKey)
	}
	plain, err := b.aead.Open(nil, nil, rest, []byte(label))
	if err != nil {
		return nil, fmt.Errorf("%s cannot be decrypted: %w", label, ErrEdited)
	}
	return plain, nil
}
