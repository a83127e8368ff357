// Package plainjson writes JSON that leaves <, > and & alone, so that text reads
// and comes back as it was given. Digests and audit hashes are made over its
// output, so that output must never change.
package plainjson

import (
	"bytes"
	"encoding/json"
)

// Marshal returns value on one line, with no line end.
func Marshal[T any](value T) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}
