package audit

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

const maxLine = 16 << 20

// lineEnd is what mail and editors make of a checkpoint's line ends.
var lineEnd = regexp.MustCompile(`[ \t]*(\r\n?|\n)`)

// Verify checks an export against a public key, in constant memory. If saved
// holds an earlier checkpoint, the log must also extend it: nothing else can
// show that a tail was cut by someone who has the signing key or an old checkpoint.
func Verify(export io.Reader, publicKey, saved string) (Report, error) {
	key, err := parseVerifier(publicKey)
	if err != nil {
		return Report{}, err
	}
	v := verifier{key: key, report: Report{Origin: key.Name()}}
	if saved != "" {
		saved = lineEnd.ReplaceAllString(strings.TrimSpace(saved), "\n") + "\n"
		tree, err := openCheckpoint(saved, key)
		if err != nil {
			return Report{}, fmt.Errorf("the saved checkpoint cannot be used: %w; give the output of agent-core audit checkpoint, and the key of the same host", err)
		}
		v.saved, v.report.Saved = &tree, &tree.N
	}

	lines := bufio.NewScanner(export)
	lines.Buffer(nil, maxLine)
	var compact bytes.Buffer
	for number := 1; lines.Scan(); number++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		compact.Reset()
		err := json.Compact(&compact, lines.Bytes())
		if err == nil {
			err = v.line(compact.Bytes())
		}
		if err != nil && lines.Err() == nil {
			return Report{}, fmt.Errorf("%w: line %d: %w", ErrTampered, number, err)
		}
	}
	if err := lines.Err(); err != nil {
		return Report{}, err
	}
	if !v.ended {
		return Report{}, fmt.Errorf("%w: it ends after %d records with no checkpoint, so its tail was cut", ErrTampered, v.edge.size)
	}
	if v.saved != nil && v.saved.N > v.edge.size {
		return Report{}, fmt.Errorf("%w: it has %d records but the saved checkpoint covers %d, so its tail was cut", ErrTampered, v.edge.size, v.saved.N)
	}
	return v.report, nil
}

type verifier struct {
	key          note.Verifier
	saved        *tlog.Tree
	edge         frontier
	begun, ended bool
	report       Report
}

func (v *verifier) line(text []byte) error {
	switch {
	case v.ended:
		return errors.New("something follows the checkpoint")
	case !v.begun:
		v.begun = true
		var h header
		if err := strictly(text, &h); err != nil || h.Format != exportName {
			return errors.New("this is not the first line of agent-core audit export")
		}
		if h.Version != ExportVersion {
			return fmt.Errorf("export format %d is not one this version reads; upgrade agent-core", h.Version)
		}
		return nil
	case bytes.HasPrefix(text, []byte(`{"checkpoint":`)):
		v.ended = true
		return v.checkpoint(text)
	}
	return v.record(text)
}

func (v *verifier) record(text []byte) error {
	start, rest, found := bytes.Cut(text, []byte(hashMember))
	body := append(bytes.Clone(start), '}')
	var record Record
	if err := json.Unmarshal(body, &record); err != nil || !found {
		return fmt.Errorf("record %d was expected, but this is no record", v.edge.size)
	}
	claimed, rest, _ := bytes.Cut(rest, []byte(`"`))
	if tlog.RecordHash(body).String() != string(claimed) {
		return fmt.Errorf("record %d was edited: it does not match its hash", v.edge.size)
	}
	if record.Seq != v.edge.size {
		return fmt.Errorf("record %d stands where record %d belongs: records were dropped or reordered", record.Seq, v.edge.size)
	}
	if rest = bytes.TrimSuffix(rest, []byte("}")); len(rest) > 0 {
		if detail, ok := bytes.CutPrefix(rest, []byte(detailMember)); !ok || digest(detail) != record.DetailDigest {
			return fmt.Errorf("the detail of record %d was edited", record.Seq)
		}
	}
	v.edge.add(body)
	v.report.Last = record.Time
	if v.saved != nil && v.saved.N == v.edge.size && *v.saved != v.edge.tree() {
		return fmt.Errorf("the first %d records are not those of the saved checkpoint: history was rewritten", v.saved.N)
	}
	return nil
}

func (v *verifier) checkpoint(text []byte) error {
	var t trailer
	if err := strictly(text, &t); err != nil {
		return err
	}
	signed, err := openCheckpoint(t.Checkpoint, v.key)
	if err != nil {
		return fmt.Errorf("the checkpoint: %w", err)
	}
	if signed.N != v.edge.size {
		return fmt.Errorf("the checkpoint covers %d records but there are %d: records were dropped or added", signed.N, v.edge.size)
	}
	if signed != v.edge.tree() {
		return errors.New("the records are not those that the checkpoint signed: one was edited and its hash replaced")
	}
	v.report.Records, v.report.Root = signed.N, signed.Hash.String()
	return nil
}

func strictly[T header | trailer](text []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}
