package filesystem

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sys/unix"

	"github.com/agent-core-system/agent-core-system/src/sdk/provider"
)

// errEnough stops a search that has reached a limit.
var errEnough = errors.New("enough")

// search gathers lines from the files that the host allows.
type search struct {
	call *provider.Call
	// exclude is globs to skip; nil means the default.
	exclude []string
	// filesOnly passes over directories, symlinks and devices.
	filesOnly bool

	lines                strings.Builder
	notes                []string
	withheld, unreadable int
}

func (s *search) add(line string) { s.lines.WriteString(line + "\n") }

// judge visits the entries that the host allows, and counts the rest.
func (s *search) judge(ctx context.Context, entries []entry, visit func(entry) error) error {
	paths := make([]string, len(entries))
	for i, e := range entries {
		paths[i] = e.path
	}
	allowed, err := s.call.Allowed(ctx, "path", paths)
	for i := 0; err == nil && i < len(entries); i++ {
		if allowed[i] {
			err = visit(entries[i])
		} else {
			s.withheld++
		}
	}
	return err
}

// walk visits, in order, what lies below root and is both allowed and wanted.
// Everything is judged, wanted or not: a count that depended on the pattern
// would spell out withheld names.
func (s *search) walk(ctx context.Context, root string, wanted func(relative string) bool, visit func(entry) error) error {
	const batchSize = 512
	if s.exclude == nil {
		s.exclude = []string{".git", "node_modules"}
	}
	relative := func(e entry) string { return strings.TrimPrefix(e.path[len(root):], "/") }
	visitWanted := func(e entry) error {
		if !wanted(relative(e)) {
			return nil
		}
		return visit(e)
	}
	stack, err := readDir(s.call, root)
	slices.Reverse(stack)
	var batch []entry
	for err == nil && len(stack) > 0 {
		e := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if slices.ContainsFunc(s.exclude, func(pattern string) bool { return matchesName(pattern, relative(e)) }) {
			continue
		}
		if e.kind.IsDir() {
			below, err := readDir(s.call, e.path)
			if err != nil {
				s.unreadable++
			}
			slices.Reverse(below)
			stack = append(stack, below...)
		}
		if !s.filesOnly || e.kind.IsRegular() {
			batch = append(batch, e)
		}
		if err = ctx.Err(); err == nil && len(batch) == batchSize {
			err, batch = s.judge(ctx, batch, visitWanted), batch[:0]
		}
	}
	if err == nil {
		err = s.judge(ctx, batch, visitWanted)
	}
	return err
}

// matchesName matches a pattern with no slash against the last element alone.
func matchesName(pattern, relative string) bool {
	if !strings.Contains(pattern, "/") {
		relative = filepath.Base(relative)
	}
	return doublestar.MatchUnvalidated(pattern, relative)
}

// checkGlobs bounds alternatives too, since matching tries every combination.
func checkGlobs(patterns ...string) error {
	const maxCombinations = 256
	for _, pattern := range patterns {
		combinations := 1
		for group := range strings.SplitSeq(pattern, "{") {
			combinations = min(combinations*(1+strings.Count(group, ",")), maxCombinations+1)
		}
		if !doublestar.ValidatePattern(pattern) || combinations > maxCombinations {
			return provider.Errorf("invalid_arguments", "%.100q is not a glob; close every [ and {, and keep {a,b} to %d combinations", pattern, maxCombinations)
		}
		if strings.HasPrefix(pattern, "/") || slices.Contains(strings.Split(pattern, "/"), "..") {
			return provider.Errorf("invalid_arguments", "the glob %q leaves the directory searched; put that part in path", pattern)
		}
	}
	return nil
}

func (s *search) finish(root string, err error) (provider.Result, error) {
	if errors.Is(err, errEnough) {
		s.notes, err = append(s.notes, "[Stopped at the limit. Narrow the search, or raise limit.]"), nil
	}
	if err != nil {
		return provider.Result{}, explain(s.call, root, err)
	}
	return s.result("[No matches.]"), nil
}

func (s *search) result(ifEmpty string) provider.Result {
	if s.withheld > 0 {
		s.notes = append(s.notes, fmt.Sprintf("[%d withheld by policy.]", s.withheld))
	}
	if s.unreadable > 0 {
		s.notes = append(s.notes, fmt.Sprintf("[%d could not be read.]", s.unreadable))
	}
	if s.lines.Len() > 0 {
		return provider.Text(append([]string{s.lines.String()}, s.notes...)...)
	}
	return provider.Text(append([]string{ifEmpty}, s.notes...)...)
}

type globArgs struct {
	Pattern string   `json:"pattern"`
	Exclude []string `json:"exclude"`
	Limit   int      `json:"limit"`
}

func glob(ctx context.Context, call *provider.Call, args globArgs) (provider.Result, error) {
	pattern := strings.TrimPrefix(args.Pattern, "./")
	if err := checkGlobs(append([]string{pattern}, args.Exclude...)...); err != nil {
		return provider.Result{}, err
	}
	if args.Limit == 0 {
		args.Limit = 1000
	}
	root, found := call.Path("path"), search{call: call, exclude: args.Exclude}
	// Start below the part with no wildcard: it is quicker, and node_modules/x/* works.
	start, pattern := doublestar.SplitPattern(pattern)
	err := found.walk(ctx, filepath.Join(root, start),
		func(relative string) bool { return doublestar.MatchUnvalidated(pattern, relative) },
		func(e entry) error {
			if args.Limit--; args.Limit < 0 || found.lines.Len() > maxText {
				return errEnough
			}
			found.add(shown(call, e.path) + e.marker())
			return nil
		})
	if start != "." && (errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)) {
		err = nil
	}
	return found.finish(root, err)
}
