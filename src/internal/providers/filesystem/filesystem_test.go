package filesystem

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/agent-core-system/agent-core-system/src/sdk/provider"
	"github.com/agent-core-system/agent-core-system/src/sdk/providertest"
	"github.com/agent-core-system/agent-core-system/src/sdk/providerv1"
)

// The test binary is also the provider, so each test runs it as a real process.
func TestMain(m *testing.M) {
	if os.Getenv(providerv1.CookieKey) != "" {
		provider.Serve(Provider())
		return
	}
	os.Exit(m.Run())
}

func executable(t *testing.T) string {
	t.Helper()
	self, err := os.Executable()
	path := filepath.Join(t.TempDir(), "filesystem")
	if err = errors.Join(err, os.Symlink(self, path)); err != nil {
		t.Fatal(err)
	}
	return path
}

type files struct {
	*providertest.Host
	t *testing.T
}

func start(t *testing.T, contents map[string]string) files {
	t.Helper()
	f := files{providertest.Start(t, executable(t)), t}
	t.Chdir(f.Workspace)
	for name, content := range contents {
		f.must(os.MkdirAll(filepath.Dir(name), 0o755))
		if target, isLink := strings.CutPrefix(content, "->"); isLink {
			f.must(os.Symlink(target, name))
		} else {
			f.must(os.WriteFile(name, []byte(content), 0o644))
		}
	}
	return f
}

func (f files) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// expect checks a call's text or, if it fails, its code.
func (f files) expect(operation, args, want string) {
	f.t.Helper()
	reply := f.Call(operation, args)
	if got := reply.Text() + reply.Code(); got != want {
		f.t.Errorf("%s %s:\n got %.300q %v\nwant %.300q", operation, args, got, reply.GetError(), want)
	}
}

func (f files) holds(name, want string) {
	f.t.Helper()
	if got, err := os.ReadFile(name); string(got) != want {
		f.t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func TestFilesystemKeepsTheProviderContract(t *testing.T) {
	providertest.Contract(t, executable(t), providertest.Sample{Operation: "list", Arguments: `{}`})
}

func TestRead(t *testing.T) {
	var picture bytes.Buffer
	if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))); err != nil {
		t.Fatal(err)
	}
	line := strings.Repeat("x", 1023) + "\n"
	f := start(t, map[string]string{
		"a": "\uFEFF1\r\n2\n3", "empty": "", "latin": "caf\xe9", "wide": "\xff\xfeh\x00i\x00", "bin": "a\x00b", "dir/x": "", "p.png": picture.String(),
		"gif.txt": "GIF89a is a format", "big": strings.Repeat(line, 1030), "long": "x" + strings.Repeat("é", 1<<19),
	})
	f.must(syscall.Mkfifo("fifo", 0o600))
	for args, want := range map[string]string{
		`"a"`:                          "\uFEFF1\r\n2\n3",
		`"a","offset":2,"limit":1`:     "2\n\n[More follows. Continue with offset 3.]",
		`"a","offset":3,"limit":1`:     "3",
		`"a","offset":9`:               "\n[The file ends before that offset.]",
		`"empty"`:                      "",
		`"wide"`:                       "hi",
		`"gif.txt"`:                    "GIF89a is a format",
		`"latin"`:                      "caf\uFFFD\n[The file is not all UTF-8. Other bytes are shown as \uFFFD, so writing this text back would change them.]",
		`"big"`:                        strings.Repeat(line, 1024) + "\n[Cut at 1 MiB. Continue with offset 1025.]",
		`"big","offset":1025`:          strings.Repeat(line, 6),
		`"long"`:                       "x" + strings.Repeat("é", 1<<19-1) + "\n[Cut at 1 MiB. Continue with byte_offset 1048575.]",
		`"long","byte_offset":1048575`: "é",
		`"bin"`:                        "binary_file", `"dir"`: "is_directory", `"none"`: "not_found", `"a/b"`: "not_directory", `"fifo"`: "not_regular",
	} {
		f.expect("read_file", `{"path":`+args+`}`, want)
	}
	if got := f.Call("read_file", `{"path":"p.png"}`).GetContent()[0].GetImage(); got.GetMimeType() != "image/png" || !bytes.Equal(got.GetData(), picture.Bytes()) {
		t.Errorf("the image came back as %v", got)
	}
	var got description
	if f.must(json.Unmarshal(f.Call("stat", `{"path":"latin"}`).GetStructured(), &got)); got.Size != 4 || got.Type != "file" || got.Path != f.Workspace+"/latin" {
		t.Errorf("stat gave %+v", got)
	}
}

func TestSearchesSayWhatWasWithheld(t *testing.T) {
	f := start(t, map[string]string{
		"a.go": "one\r\nTwo\r\nthree\r\nfour\r\n", "src/b.go": "two.", "src/secret.go": "two", "src/c.txt": "\uFEFFtwo", "src/bin": "two\x00",
		"node_modules/m/i.go": "two", "link": "->src", "file-link": "->src/secret.go", "new\nline": "",
		"src/" + ".agent-core-tmp-" + "X": "two",
	})
	f.Withhold = func(path string) bool { return strings.Contains(path, "secret") }
	const withheld = "\n[1 withheld by policy.]"
	f.expect("list", `{}`, "a.go\nfile-link@\nlink@\n\"new\\nline\"\nnode_modules/\nsrc/\n")
	f.expect("list", `{"path":"src"}`, "b.go\nbin\nc.txt\n"+withheld)
	f.expect("glob", `{"pattern":"**/*.go"}`, "a.go\nsrc/b.go\n"+withheld)
	f.expect("glob", `{"pattern":"node_modules/*/*.{go,js}"}`, "node_modules/m/i.go\n")
	f.expect("glob", `{"pattern":"link/*"}`, "[No matches.]")
	f.expect("glob", `{"pattern":"src/x*"}`, "[No matches.]"+withheld)
	f.expect("glob", `{"pattern":"`+strings.Repeat("{,,,,,,,}", 3)+`"}`, "invalid_arguments")
	f.expect("glob", `{"pattern":"*","limit":1}`, "a.go\n\n[Stopped at the limit. Narrow the search, or raise limit.]")
	f.expect("glob", `{"pattern":"../*"}`, "invalid_arguments")
	f.expect("grep", `{"pattern":"^two"}`, "src/b.go:1:two.\nsrc/c.txt:1:two\n"+withheld)
	f.expect("grep", `{"pattern":"two$","ignore_case":true,"path":"a.go","context":1}`, "a.go-1-one\na.go:2:Two\na.go-3-three\n")
	f.expect("grep", `{"pattern":"o.","literal":true,"glob":"b.*"}`, "src/b.go:1:two.\n"+withheld)
	f.expect("grep", `{"pattern":"two","exclude":["src"]}`, "node_modules/m/i.go:1:two\n")
	f.expect("grep", `{"pattern":"("}`, "invalid_arguments")
}

// providertest leaves symlinks in sealed paths, as if swapped in after sealing.
func TestNoOperationFollowsASwappedSymlink(t *testing.T) {
	f := start(t, map[string]string{"real/f": "canary", "dir": "->real", "file": "->real/f", "a": "a"})
	for _, c := range [][2]string{
		{"read_file", `{"path":"dir/f"}`}, {"read_file", `{"path":"file"}`}, {"stat", `{"path":"file"}`}, {"stat", `{"path":"dir/f"}`},
		{"list", `{"path":"dir"}`}, {"glob", `{"path":"dir","pattern":"*"}`}, {"grep", `{"path":"dir","pattern":"c"}`}, {"grep", `{"path":"file","pattern":"c"}`},
		{"write_file", `{"path":"dir/f","content":""}`}, {"write_file", `{"path":"file","content":""}`}, {"write_file", `{"path":"dir/new/f","content":""}`},
		{"edit_file", `{"path":"file","old":"c","new":""}`}, {"make_directory", `{"path":"dir/new"}`}, {"delete", `{"path":"dir/f"}`},
		{"move", `{"source":"dir/f","destination":"b"}`}, {"move", `{"source":"a","destination":"dir/b"}`},
	} {
		f.expect(c[0], c[1], "path_changed")
	}
	f.expect("list", `{"path":"real"}`, "f\n")
	f.holds("real/f", "canary")
}

func TestWriteIsAtomicAndKeepsTheMode(t *testing.T) {
	f := start(t, map[string]string{"run.sh": "old", "dir/x": ""})
	f.must(os.Chmod("run.sh", 0o751))
	reader, err := os.Open("run.sh")
	f.must(err)
	defer reader.Close()
	f.expect("write_file", `{"path":"run.sh","content":"new"}`, "Wrote 3 bytes to run.sh.")
	f.expect("edit_file", `{"path":"run.sh","old":"ew","new":"ow"}`, "Edited run.sh at line 1.")
	seen := make([]byte, 3)
	if _, err := reader.Read(seen); err != nil || string(seen) != "old" {
		t.Errorf("a reader of the old file saw %q: it was written in place", seen)
	}
	if info, _ := os.Stat("run.sh"); info.Mode() != 0o751 {
		t.Errorf("the mode is %v", info.Mode())
	}
	f.holds("run.sh", "now")
	f.expect("write_file", `{"path":"a/b/c","content":""}`, "Wrote 0 bytes to a/b/c.")
	f.expect("write_file", `{"path":"dir","content":""}`, "is_directory")
	f.expect("list", `{}`, "a/\ndir/\nrun.sh\n")
}

func TestEditKeepsEveryOtherByte(t *testing.T) {
	f := start(t, nil)
	for _, c := range []struct{ before, edit, after, code string }{
		{"\uFEFFa\r\nb\r\n\xff\xfe", `"old":"a\nb","new":"x\ny\nz"`, "\uFEFFx\r\ny\r\nz\r\n\xff\xfe", ""},
		{"a\r\nb\nc\r\n", `"old":"a\nb\nc","new":"A\nB\nC"`, "A\r\nB\nC\r\n", ""},
		{"a\r\nb", `"old":"b","new":"b\nc"`, "a\r\nb\r\nc", ""},
		{"a\nb\n", `"old":"a\r\n","new":"x\r\n"`, "x\nb\n", ""},
		{"a", `"old":"a","new":"a\r\n$0"`, "a\r\n$0", ""},
		{"a\r\na\n", `"old":"a","new":"1\n2","replace_all":true`, "1\r\n2\r\n1\n2\n", ""},
		{"a a", `"old":"a","new":"b"`, "a a", "ambiguous_match"},
		{"aaa", `"old":"aa","new":"b"`, "aaa", "ambiguous_match"},
		{"a", `"old":"A","new":"b"`, "a", "no_match"},
		{"\xff\xfea\x00", `"old":"a","new":"bc"`, "\xff\xfea\x00", "binary_file"},
	} {
		f.must(os.WriteFile("f", []byte(c.before), 0o600))
		if code := f.Call("edit_file", `{"path":"f",`+c.edit+`}`).Code(); code != c.code {
			t.Errorf("%q, %s: got code %q", c.before, c.edit, code)
		}
		f.holds("f", c.after)
	}
}

func TestEditChangesOnlyWhatItNames(t *testing.T) {
	random := rand.New(rand.NewPCG(11, 12))
	text := func(parts ...string) (s string) {
		for range random.IntN(8) {
			s += parts[random.IntN(len(parts))]
		}
		return s
	}
	for range 5000 {
		around := []string{"a", "\r\n", "\n", "\xff", "\x00", "\rb"}
		before, middle, after := text(around...), "<"+text(around...)+">", text(around...)
		content, old := []byte(before+middle+after), strings.ReplaceAll(middle, "\r\n", "\n")
		places := occurrences(content, old, false)
		if same := substitute(content, places, old); len(places) != 1 || !bytes.Equal(same, content) {
			t.Fatalf("replacing %q with itself made %q of %q", old, same, content)
		}
		if got := string(substitute(content, places, text("x", "\n"))); !strings.HasPrefix(got, before) || !strings.HasSuffix(got, after) {
			t.Fatalf("an edit made %q of %q", got, content)
		}
	}
}

func TestMoveAndDelete(t *testing.T) {
	f := start(t, map[string]string{"a": "A", "b": "B", "d/e/f": "F", "d/link": "->../keep", "keep/k": "K"})
	move := func(source, destination, want string) {
		t.Helper()
		f.expect("move", fmt.Sprintf(`{"source":%q,"destination":%q}`, source, destination), want)
	}
	move("a", "b", "already_exists")
	move("none", "made/x", "not_found")
	move("d", "d/e/in", "invalid_arguments")
	move("d", "d2", "Moved d to d2.")
	move("a", "new/a", "Moved a to new/a.")
	f.holds("b", "B")
	f.holds("new/a", "A")
	f.expect("make_directory", `{"path":"x/y"}`, "x/y is a directory.")
	f.expect("make_directory", `{"path":"b"}`, "not_directory")
	f.expect("delete", `{"path":"d2"}`, "not_empty")
	f.expect("delete", `{"path":"d2","recursive":true}`, "Deleted d2 and the 3 entries below it.")
	f.expect("delete", `{"path":".","recursive":true}`, "invalid_arguments")
	f.expect("list", `{}`, "b\nkeep/\nnew/\nx/\n")
	f.holds("keep/k", "K")
}
