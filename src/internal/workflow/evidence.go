package workflow

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agent-core-system/agent-core-system/src/internal/nearest"
	"github.com/agent-core-system/agent-core-system/src/internal/textfile"
)

// An evidence file is a short table. Past these it is turning into a diary.
const (
	maxRows  = 60
	maxProse = 10
)

// findTests returns the test functions under src/, and each script as
// TestScript/name or TestJourney/name.
func findTests(dir string) (map[string]bool, error) {
	runners := map[string]string{"scripts": "TestScript/", "journeys": "TestJourney/"}
	tests := map[string]bool{}
	return tests, walkSource(dir, func(name string, _ fs.DirEntry) error {
		if script, ok := strings.CutSuffix(path.Base(name), ".txtar"); ok {
			tests[runners[path.Base(path.Dir(name))]+script] = true
		}
		if !strings.HasSuffix(name, "_test.go") {
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for _, declaration := range file.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok && function.Recv == nil {
				tests[function.Name.Name] = true
			}
		}
		return nil
	})
}

var (
	testName = regexp.MustCompile(`\b(?:Test|Fuzz|Benchmark)[A-Z0-9_]\w*(?:/[\w-]+)?`)
	ruleRow  = regexp.MustCompile(`^[\s|:-]+$`)
)

func checkEvidence(dir, feature string, tests map[string]bool) error {
	folder := path.Join("workflow", "features", feature, "evidence")
	names, _ := fs.Glob(os.DirFS(dir), folder+"/*.md")
	if len(names) == 0 {
		return fmt.Errorf("feature %s is done, but %s has no .md file; add a table of behaviour and test", feature, folder)
	}
	var problems []error
	for _, name := range names {
		text, err := textfile.Read(filepath.Join(dir, name), 1<<20)
		problems = append(problems, err, checkTable(name, text, tests))
	}
	return errors.Join(problems...)
}

func checkTable(name, text string, tests map[string]bool) error {
	var problems []error
	rows, prose, inBody := 0, 0, false
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		named := testName.FindAllString(line, -1)
		for _, test := range named {
			if !tests[test] {
				problems = append(problems, fmt.Errorf("%s:%d: there is no test %s%s", name, i+1, test, nearest.Hint(test, slices.Sorted(maps.Keys(tests)))))
			}
		}
		switch {
		case !strings.HasPrefix(line, "|"):
			if inBody = false; line != "" {
				prose++
			}
		case ruleRow.MatchString(line):
			inBody = true
		case inBody:
			if rows++; len(named) == 0 {
				problems = append(problems, fmt.Errorf("%s:%d: this behaviour names no test; name one, or drop the row", name, i+1))
			}
		}
	}
	if rows == 0 || rows > maxRows || prose > maxProse {
		problems = append(problems, fmt.Errorf("%s has %d rows and %d other lines; evidence is a table of behaviour and test, with 1 to %d rows and at most %d other lines", name, rows, prose, maxRows, maxProse))
	}
	return errors.Join(problems...)
}
