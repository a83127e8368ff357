package audit_test

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/agent-core-system/agent-core-system/src/internal/core/audit"
	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
	"github.com/agent-core-system/agent-core-system/src/internal/store"
)

type book struct {
	*audit.Log
	t                     *testing.T
	path, private, public string
	close                 func()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newBook(t *testing.T, records int) *book {
	t.Helper()
	private, public, err := audit.GenerateKey()
	b := &book{t: t, path: filepath.Join(t.TempDir(), "db"), private: private, public: public}
	if err = errors.Join(err, b.open()); err != nil {
		t.Fatal(err)
	}
	b.add(records)
	return b
}

func (b *book) open() (err error) {
	db := must(store.Open(b.t.Context(), b.path, make([]byte, 32)))
	if b.Log, err = audit.Open(b.t.Context(), db, must(audit.ParseKey(b.private, b.public)), time.Now, func(error) {}); err != nil {
		return errors.Join(err, db.Close())
	}
	log := b.Log
	b.close = sync.OnceFunc(func() { _, _ = log.Close(), db.Close() })
	b.t.Cleanup(b.close)
	return nil
}

func (b *book) add(n int) {
	var writers sync.WaitGroup
	for i := range n {
		writers.Go(func() {
			record := audit.Record{Kind: audit.Refused, ID: fmt.Sprint("ID", i), Tool: "tool", Outcome: call.Denied}
			if err := b.Append(audit.Entry{Record: record, Detail: audit.Detail{}.WithArgs([]byte(`{"secret":"<marker>"}`), true)}); err != nil {
				b.t.Error(err)
			}
		})
	}
	writers.Wait()
}

func (b *book) export(details bool) []string {
	var out strings.Builder
	if err := b.Export(b.t.Context(), &out, details); err != nil {
		b.t.Fatal(err)
	}
	return slices.Collect(strings.Lines(out.String()))
}

func (b *book) verify(lines []string, saved string) (audit.Report, error) {
	return audit.Verify(strings.NewReader(strings.Join(lines, "")), b.public, saved)
}

var hashMember = regexp.MustCompile(`,"hash":".*`)

func leaf(line string) []byte {
	return []byte(hashMember.ReplaceAllString(strings.TrimSpace(line), "}"))
}

func TestRootIsThatOfAnIndependentMerkleTree(t *testing.T) {
	b, random := newBook(t, 1), rand.New(rand.NewPCG(1, 2))
	for range 12 {
		b.add(random.IntN(20))
		if b.close(); b.open() != nil {
			t.Fatal("the log did not reopen")
		}
		lines := b.export(false)
		var stored []tlog.Hash
		reader := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
			for _, i := range indexes {
				hashes = append(hashes, stored[i])
			}
			return hashes, nil
		})
		for n, line := range lines[1 : len(lines)-1] {
			stored = append(stored, must(tlog.StoredHashes(int64(n), leaf(line), reader))...)
		}
		if report := must(b.verify(lines, "")); report.Root != must(tlog.TreeHash(int64(len(lines)-2), reader)).String() {
			t.Fatalf("the root differs at %d records", report.Records)
		}
		if story, _, err := b.Story(t.Context(), "ID0"); err != nil || len(story) == 0 {
			t.Fatalf("no inclusion proof: %v", err)
		}
	}
}

func TestVerifyCatchesTampering(t *testing.T) {
	b := newBook(t, 6)
	old := b.export(true)
	b.add(3)
	saved := must(b.Head(t.Context())).Checkpoint
	edit := func(from, to string) func([]string) []string {
		return func(l []string) []string { l[3] = strings.Replace(l[3], from, to, 1); return l }
	}
	for want, tamper := range map[string]func([]string) []string{
		"record 2 was edited":           edit("denied", "failed"),
		"detail of record 2 was edited": edit("marker", "barker"),
		"its hash replaced": func(l []string) []string {
			body := bytes.Replace(leaf(l[3]), []byte("denied"), []byte("failed"), 1)
			l[3] = fmt.Sprintf(`%s,"hash":"%s"}`+"\n", body[:len(body)-1], tlog.RecordHash(body))
			return l
		},
		"record 3 stands where record 2": func(l []string) []string { return slices.Delete(l, 3, 4) },
		"record 4 stands where record 1": func(l []string) []string { l[2], l[5] = l[5], l[2]; return l },
		"covers 9 records but there are": func(l []string) []string { return slices.Delete(l, 9, 10) },
		"with no checkpoint":             func(l []string) []string { return l[:5] },
		"follows the checkpoint":         func(l []string) []string { return append(l, l[1]) },
		"saved checkpoint covers 9":      func([]string) []string { return old },
		"not signed by the key":          func([]string) []string { return newBook(t, 9).export(false) },
		"history was rewritten": func([]string) []string {
			forged := &book{t: t, path: filepath.Join(t.TempDir(), "db"), private: b.private, public: b.public}
			if err := forged.open(); err != nil {
				t.Fatal(err)
			}
			forged.add(12)
			return forged.export(false)
		},
	} {
		against := saved
		if strings.Contains(want, "replaced") || strings.Contains(want, "not signed") {
			against = ""
		}
		if _, err := b.verify(tamper(b.export(true)), against); !errors.Is(err, audit.ErrTampered) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	b.add(2)
	if report, err := b.verify(b.export(true), strings.ReplaceAll(saved, "\n", " \r\n")); err != nil || *report.Saved != 9 {
		t.Errorf("an honest log: %v", err)
	}
}

func TestNoByteOfAnExportCanChangeUnnoticed(t *testing.T) {
	b, random := newBook(t, 4), rand.New(rand.NewPCG(3, 4))
	lines := b.export(true)
	for range 400 {
		changed := slices.Clone(lines)
		n := 1 + random.IntN(4)
		line := []byte(changed[n])
		at := random.IntN(len(line) - 1)
		line[at] ^= byte(1 + random.IntN(127))
		changed[n] = string(line)
		if _, err := b.verify(changed, ""); err == nil {
			t.Fatalf("a change at byte %d went unnoticed: %s", at, line)
		}
	}
}

func (b *book) execute(statement string) {
	b.close()
	db := must(sql.Open("sqlite", b.path))
	defer db.Close()
	must(db.ExecContext(b.t.Context(), statement))
}

func TestTamperingWithTheDatabaseIsCaught(t *testing.T) {
	for _, statement := range []string{
		`UPDATE audit_records SET body = replace(body, 'denied', 'failed'), outcome = 'failed' WHERE seq = 2`,
		`UPDATE audit_records SET kind = 'asked' WHERE seq = 2`,
		`UPDATE audit_records SET payload = (SELECT payload FROM audit_records WHERE seq = 1) WHERE seq = 2`,
		`DELETE FROM audit_records WHERE seq = 2`,
		`DELETE FROM audit_records WHERE seq = 6; UPDATE audit_head SET size = 6`,
		`DELETE FROM audit_head`,
	} {
		b := newBook(t, 7)
		b.execute(statement)
		err := b.open()
		var out bytes.Buffer
		if err == nil {
			err = b.Export(t.Context(), &out, true)
		}
		if err == nil {
			_, err = audit.Verify(&out, b.public, "")
		}
		if !errors.Is(err, audit.ErrTampered) {
			t.Errorf("%s: got %v", statement, err)
		}
	}
}

func TestDetailsAreEncryptedSaltedAndErasable(t *testing.T) {
	b := newBook(t, 2)
	if lines := b.export(false); strings.Contains(strings.Join(lines, ""), "marker") || !strings.Contains(b.export(true)[1], "<marker>") {
		t.Error("details should be exported only on request")
	} else if digest := regexp.MustCompile(`"detail_digest":"\w+"`); digest.FindString(lines[1]) == digest.FindString(lines[2]) {
		t.Error("equal details have equal digests")
	}
	if b.close(); bytes.Contains(must(os.ReadFile(b.path)), []byte("marker")) {
		t.Error("arguments are stored in the clear")
	}
	b.execute(`UPDATE audit_records SET payload = NULL`)
	if err := b.open(); err != nil {
		t.Fatal(err)
	}
	if _, err := b.verify(b.export(true), ""); err != nil {
		t.Errorf("erasure broke the proof: %v", err)
	}
}

func TestConflictingChangeWritesNothingAndSparesItsBatch(t *testing.T) {
	b := newBook(t, 0)
	record := audit.Record{Kind: audit.ClientAdded}
	conflict := func(audit.Executor) error { return audit.ErrConflict }
	before, lost, after := b.Enqueue(audit.Entry{Record: record}), b.Enqueue(audit.Entry{Record: record, Change: conflict}), b.Enqueue(audit.Entry{Record: record})
	if before.Wait() != nil || !errors.Is(lost.Wait(), audit.ErrConflict) || after.Wait() != nil || must(b.verify(b.export(false), "")).Records != 2 {
		t.Errorf("got %v, %v, %v", before.Wait(), lost.Wait(), after.Wait())
	}
}

func TestLongArgumentsAreBounded(t *testing.T) {
	detail := audit.Detail{}.WithArgs([]byte(`"`+strings.Repeat("é", 1<<20)+`"`), true)
	if detail.Args != nil || len(detail.ArgsExcerpt.Head) > 3<<10 || detail.ArgsExcerpt.Size != 2<<20+2 {
		t.Errorf("kept %d and %d bytes", len(detail.Args), len(detail.ArgsExcerpt.Head))
	}
}

func TestTailCutUnderARunningHostIsCaught(t *testing.T) {
	b := newBook(t, 2)
	old := must(b.Head(t.Context()))
	b.add(2)
	db := must(sql.Open("sqlite", b.path))
	defer db.Close()
	must(db.ExecContext(t.Context(), `DELETE FROM audit_records WHERE seq >= 2; UPDATE audit_head SET size = 2, checkpoint = $1`, old.Checkpoint))
	if _, err := b.verify(b.export(false), ""); !errors.Is(err, audit.ErrTampered) {
		t.Errorf("got %v", err)
	}
}
