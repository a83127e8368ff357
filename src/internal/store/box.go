package store

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
)

// boxVersion numbers the format of an encrypted column: this byte, four bytes
// that name the key, then AES-256-GCM with its nonce in front.
const boxVersion = 1

var errUndecryptable = errors.New("it was edited, or state/data.key is not the key that encrypted it")

// box encrypts a column, bound to its row so that it cannot be moved to another.
type box struct {
	aead   cipher.AEAD
	header []byte
}

func newBox(key []byte) (box, error) {
	if len(key) != 32 {
		return box{}, fmt.Errorf("the data key has %d bytes, not 32; restore it from a backup", len(key))
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return box{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	name := sha256.Sum256(key)
	return box{aead: aead, header: append([]byte{boxVersion}, name[:4]...)}, err
}

func (b box) seal(row string, plain []byte) []byte {
	if plain == nil {
		return nil
	}
	return b.aead.Seal(slices.Clone(b.header), nil, plain, []byte(row))
}

func (b box) open(row string, sealed []byte) ([]byte, error) {
	if len(sealed) == 0 {
		return nil, nil
	}
	rest, ours := bytes.CutPrefix(sealed, b.header)
	plain, err := b.aead.Open(nil, nil, rest, []byte(row))
	if err != nil || !ours {
		return nil, fmt.Errorf("%s cannot be decrypted: %w", row, errUndecryptable)
	}
	return plain, nil
}
