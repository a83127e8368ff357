package filesystem

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"

	"golang.org/x/sys/unix"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/agent-core-system/agent-core-system/src/sdk/provider"
)

const (
	maxLine  = 16 << 20
	maxShown = 400
)

type grepArgs struct {
	Pattern    string   `json:"pattern"`
	Glob       string   `json:"glob"`
	Exclude    []string `json:"exclude"`
	Literal    bool     `json:"literal"`
	IgnoreCase bool     `json:"ignore_case"`
	Context    int      `json:"context"`
	Limit      int      `json:"limit"`
}

type grepper struct {
	search
	pattern       *regexp.Regexp
	context, left int
}

func grep(ctx context.Context, call *provider.Call, args grepArgs) (provider.Result, error) {
	if err := checkGlobs(append([]string{args.Glob}, args.Exclude...)...); err != nil {
		return provider.Result{}, err
	}
	if args.Literal {
		args.Pattern = regexp.QuoteMeta(args.Pattern)
	}
	if args.IgnoreCase {
		args.Pattern = "(?i)" + args.Pattern
	}
	pattern, err := regexp.Compile(args.Pattern)
	if err != nil {
		return provider.Result{}, provider.Errorf("invalid_arguments", "%v; use RE2 syntax, or set literal", err)
	}
	if args.Limit == 0 {
		args.Limit = 500
	}
	g := &grepper{search: search{call: call, exclude: args.Exclude, filesOnly: true}, pattern: pattern, context: args.Context, left: args.Limit}
	root := call.Path("path")
	if err := g.file(ctx, root); !errors.Is(err, unix.EISDIR) {
		return g.finish(root, err)
	}
	return g.finish(root, g.walk(ctx, root,
		func(relative string) bool { return args.Glob == "" || matchesName(args.Glob, relative) },
		func(e entry) error {
			err := g.file(ctx, e.path)
			if err != nil && !errors.Is(err, errEnough) && ctx.Err() == nil {
				g.unreadable++
				return nil
			}
			return err
		}))
}

func (g *grepper) file(ctx context.Context, path string) error {
	file, err := g.call.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	reader := bufio.NewReaderSize(file, sniffed)
	if head, _ := reader.Peek(sniffed); bytes.IndexByte(head, 0) >= 0 && !isUTF16(head) {
		return nil
	}
	return g.scan(ctx, shown(g.call, path), transform.NewReader(reader, unicode.BOMOverride(transform.Nop)))
}

func (g *grepper) scan(ctx context.Context, name string, text io.Reader) error {
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxLine)
	var before []string
	for number, after := 1, 0; lines.Scan(); number++ {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		switch match := g.pattern.FindIndex(lines.Bytes()); {
		case match != nil:
			if g.left--; g.left < 0 || g.lines.Len() > maxText {
				return errEnough
			}
			for _, line := range before {
				g.add(line)
			}
			g.add(fmt.Sprintf("%s:%d:%s", name, number, excerpt(lines.Bytes(), match[0])))
			before, after = nil, g.context
		case after > 0:
			g.add(fmt.Sprintf("%s-%d-%s", name, number, excerpt(lines.Bytes(), 0)))
			after--
		case g.context > 0:
			before = append(before[max(len(before)+1-g.context, 0):], fmt.Sprintf("%s-%d-%s", name, number, excerpt(lines.Bytes(), 0)))
		}
	}
	return lines.Err()
}

// excerpt shortens a long line to the part around a position.
func excerpt(line []byte, around int) []byte {
	if len(line) <= maxShown {
		return line
	}
	start := max(around-maxShown/4, 0)
	return fmt.Appendf(nil, "…%s…", bytes.ToValidUTF8(line[start:min(start+maxShown, len(line))], nil))
}
