package filesystem

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"
	"golang.org/x/text/encoding/unicode"

	"github.com/agent-core-system/agent-core-system/src/sdk/provider"
)

const (
	maxText  = 1 << 20
	maxImage = 10 << 20
	sniffed  = 4096
)

type readArgs struct {
	Offset     int64 `json:"offset"`
	Limit      int64 `json:"limit"`
	ByteOffset int64 `json:"byte_offset"`
}

func readFile(ctx context.Context, call *provider.Call, args readArgs) (provider.Result, error) {
	path := call.Path("path")
	file, err := call.Open(path)
	if err != nil {
		return provider.Result{}, explain(call, path, err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return provider.Result{}, err
	}
	reader := bufio.NewReaderSize(file, sniffed)
	head, _ := reader.Peek(sniffed)

	if kind := http.DetectContentType(head); slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind) && !utf8.Valid(head) {
		if info.Size() > maxImage {
			return provider.Result{}, provider.Errorf("too_large", "%s is an image of %d bytes, over the limit of %d MiB; make a smaller copy", shown(call, path), info.Size(), maxImage>>20)
		}
		data, err := io.ReadAll(io.LimitReader(reader, maxImage))
		return provider.Image(kind, data), err
	}
	switch {
	case isUTF16(head):
		reader = bufio.NewReader(unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Reader(reader))
		_, _ = io.CopyN(io.Discard, reader, args.ByteOffset) // past the end reads as empty
	case bytes.IndexByte(head, 0) >= 0:
		return provider.Result{}, provider.Errorf("binary_file", "%s is binary, and not an image; filesystem_stat gives its size", shown(call, path))
	case args.ByteOffset > 0:
		reader.Reset(io.NewSectionReader(file, args.ByteOffset, max(info.Size()-args.ByteOffset, 0)))
	}
	return readLines(ctx, reader, args)
}

func isUTF16(head []byte) bool {
	return bytes.HasPrefix(head, []byte{0xFF, 0xFE}) || bytes.HasPrefix(head, []byte{0xFE, 0xFF})
}

// readLines returns the text exactly, and any note in a block of its own.
func readLines(ctx context.Context, reader *bufio.Reader, args readArgs) (provider.Result, error) {
	var text []byte
	var notes []string
	first, line, skipped := max(args.Offset, 1), int64(1), args.ByteOffset
	for {
		part, err := reader.ReadSlice('\n')
		if ctx.Err() != nil {
			return provider.Result{}, ctx.Err()
		}
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
			return provider.Result{}, err
		}
		if len(part) > 0 && args.Limit > 0 && line-first >= args.Limit {
			notes = append(notes, fmt.Sprintf("[More follows. Continue with offset %d.]", line))
			break
		}
		if line < first {
			skipped += int64(len(part))
		} else if text = append(text, part...); len(text) > maxText {
			var note string
			text, note = cutText(text, skipped, first, args.ByteOffset == 0)
			notes = append(notes, note)
			break
		}
		if errors.Is(err, io.EOF) {
			if len(text) == 0 && skipped > 0 {
				notes = append(notes, "[The file ends before that offset.]")
			}
			break
		}
		if err == nil {
			line++
		}
	}
	if !utf8.Valid(text) {
		notes = append(notes, "[The file is not all UTF-8. Other bytes are shown as \uFFFD, so writing this text back would change them.]")
	}
	return provider.Text(append([]string{string(text)}, notes...)...), nil
}

// cutText ends text at the last whole line within the limit or, failing that,
// the last whole character.
func cutText(text []byte, startByte, startLine int64, linesCount bool) ([]byte, string) {
	if end := bytes.LastIndexByte(text[:maxText], '\n') + 1; end > 0 && linesCount {
		return text[:end], fmt.Sprintf("[Cut at 1 MiB. Continue with offset %d.]", startLine+int64(bytes.Count(text[:end], []byte("\n"))))
	}
	end := maxText
	for end > maxText-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end], fmt.Sprintf("[Cut at 1 MiB. Continue with byte_offset %d.]", startByte+int64(end))
}

type description struct {
	Path     string    `json:"path"`
	Type     string    `json:"type"`
	Size     int64     `json:"size"`
	Mode     string    `json:"mode"`
	Modified time.Time `json:"modified"`
}

func stat(_ context.Context, call *provider.Call) (provider.Result, error) {
	path := call.Path("path")
	info, err := call.Stat(path)
	if err != nil {
		return provider.Result{}, explain(call, path, err)
	}
	d := description{path, "other", info.Size, fmt.Sprintf("%04o", info.Permissions), info.Modified.UTC()}
	switch info.Type {
	case 0:
		d.Type = "file"
	case os.ModeDir:
		d.Type = "directory"
	case os.ModeSymlink:
		return provider.Result{}, explain(call, path, unix.ELOOP)
	}
	return provider.JSON(d)
}

type listArgs struct {
	Offset int `json:"offset"`
}

func list(ctx context.Context, call *provider.Call, args listArgs) (provider.Result, error) {
	const page = 2000
	path := call.Path("path")
	entries, err := readDir(call, path)
	if err != nil {
		return provider.Result{}, explain(call, path, err)
	}
	start := min(args.Offset, len(entries))
	end := min(start+page, len(entries))
	found := search{call: call}
	err = found.judge(ctx, entries[start:end], func(e entry) error {
		found.add(oneLine(filepath.Base(e.path)) + e.marker())
		return nil
	})
	if err != nil {
		return provider.Result{}, err
	}
	if end < len(entries) {
		found.notes = append(found.notes, fmt.Sprintf("[%d more. Continue with offset %d.]", len(entries)-end, end))
	}
	return found.result("[No entries.]"), nil
}

type entry struct {
	path string
	kind os.FileMode
}

func (e entry) marker() string {
	switch {
	case e.kind.IsDir():
		return "/"
	case e.kind&os.ModeSymlink != 0:
		return "@"
	}
	return ""
}

func readDir(call *provider.Call, path string) ([]entry, error) {
	found, err := call.List(path)
	entries := make([]entry, len(found))
	for i, f := range found {
		entries[i] = entry{filepath.Join(path, f.Name), f.Type}
	}
	return entries, err
}
