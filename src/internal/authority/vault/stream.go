package vault

import (
	"bytes"
	"errors"
	"io"
)

// Stream masks secrets in what is read through it. Each mask is as long as what it
// hides, so that a length already sent stays true. Only bytes that may be the start
// of a secret wait for more.
func (s *Scrubber) Stream(source io.Reader) io.Reader { return &stream{forms: s.forms, source: source} }

type stream struct {
	forms  []string
	source io.Reader
	// raw is what has not been passed on, and masked the same with its masks.
	raw, masked []byte
	// ready counts the bytes of it that can go.
	ready int
	err   error
}

func (s *stream) Read(into []byte) (int, error) {
	for s.ready == 0 && s.err == nil && len(into) > 0 {
		var n int
		n, s.err = s.source.Read(into)
		s.raw, s.masked = append(s.raw, into[:n]...), append(s.masked, into[:n]...)
		s.ready = s.mask()
		// After any other error, what was held back is dropped.
		if errors.Is(s.err, io.EOF) {
			s.ready = len(s.raw)
		}
	}
	n := copy(into, s.masked[:s.ready])
	if s.raw, s.masked, s.ready = s.raw[n:], s.masked[n:], s.ready-n; n > 0 {
		return n, nil
	}
	return 0, s.err
}

// mask returns where the earliest unfinished secret could start.
func (s *stream) mask() (ready int) {
	ready = len(s.raw)
	for _, form := range s.forms {
		for from := 0; ; from++ {
			i := bytes.Index(s.raw[from:], []byte(form))
			if i < 0 {
				break
			}
			from += i
			copy(s.masked[from:], bytes.Repeat([]byte("*"), len(form)))
		}
		for start := max(len(s.raw)-len(form)+1, 0); start < ready; start++ {
			if string(s.raw[start:]) == form[:len(s.raw)-start] {
				ready = start
			}
		}
	}
	return ready
}
