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
	"strings"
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
	file, info, err := openRegular(path)
	if err != nil {
		return provider.Result{}, explain(call, path, err)
	}
	defer file.Close()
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
	dir, err := openDir(filepath.Dir(path))
	if err != nil {
		return provider.Result{}, explain(call, path, err)
	}
	defer dir.Close()
	info, err := lstatAt(dir, filepath.Base(path))
	if err != nil {
		return provider.Result{}, explain(call, path, err)
	}
	d := description{path, "other", info.Size, fmt.Sprintf("%04o", info.Mode&0o7777), time.Unix(info.Mtim.Unix()).UTC()}
	switch info.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		d.Type = "file"
	case unix.S_IFDIR:
		d.Type = "directory"
	case unix.S_IFLNK:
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
	entries, err := readDir(path)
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
	if end < len(entries) {
		found.notes = append(found.notes, fmt.Sprintf("[%d more. Continue with offset %d.]", len(entries)-end, end))
	}
	return found.result("[No entries.]"), err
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

func readDir(path string) ([]entry, error) {
	dir, err := openDir(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	found, err := dir.ReadDir(-1)
	entries := make([]entry, 0, len(found))
	for _, f := range found {
		if !strings.HasPrefix(f.Name(), temporaryPrefix) {
			entries = append(entries, entry{filepath.Join(path, f.Name()), f.Type()})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.path, b.path) })
	return entries, err
}
