package call

import (
	"crypto/rand"
	"strings"
	"time"
)

// Crockford's base 32, which leaves out the letters that people misread.
const alphabet = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"

// NewID returns an id that sorts by time, so that an index on it only appends.
func NewID(now time.Time) string {
	var stamp [9]byte
	ms := now.UnixMilli()
	for i := len(stamp) - 1; i >= 0; i-- {
		stamp[i] = alphabet[ms&31]
		ms >>= 5
	}
	return string(stamp[:]) + random(11)
}

// NewShortID returns an id for a person to type.
func NewShortID() string { return random(8) }

// TypedID returns the id that a person or model meant by typed.
func TypedID(typed string) string {
	return strings.NewReplacer("O", "0", "I", "1", "L", "1").Replace(strings.ToUpper(strings.TrimSpace(typed)))
}

func random(length int) string {
	id := make([]byte, length)
	rand.Read(id)
	for i, b := range id {
		id[i] = alphabet[b&31]
	}
	return string(id)
}
