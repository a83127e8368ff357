// Package workflow checks that workflow.toml tells the truth about the
// repository. It must only ever read.
package workflow

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agent-core-system/agent-core-system/src/internal/tomlfile"
)

type manifest struct {
	Version  int       `toml:"version"`
	Settings settings  `toml:"settings"`
	Root     root      `toml:"root"`
	Features []feature `toml:"features"`
}

type settings struct {
	BranchLadder []string `toml:"branch_ladder"`
}

type root struct {
	Title     string   `toml:"title"`
	Documents []string `toml:"documents"`
}

type feature struct {
	ID     string `toml:"id"`
	Title  string `toml:"title"`
	Status string `toml:"status"`
}

// Check returns everything that is wrong in the repository at dir.
func Check(ctx context.Context, dir string) error {
	var m manifest
	file, err := tomlfile.Load(filepath.Join(dir, "workflow.toml"), &m)
	if err != nil {
		return err
	}
	if m.Version != 1 {
		return file.Errorf([]string{"version"}, "this checker reads format 1; set version = 1")
	}
	var problems []error
	for _, document := range m.Root.Documents {
		if _, err := os.Stat(filepath.Join(dir, document)); err != nil {
			problems = append(problems, file.Errorf([]string{"root", "documents"}, "%s does not exist; write it, or drop it from the list", document))
		}
	}
	return errors.Join(append(problems, checkLayout(dir), checkFeatures(dir, m.Features), checkLadder(ctx, dir, m.Settings.BranchLadder))...)
}

// walkSource visits src/, but not what Go and npm keep there.
func walkSource(dir string, visit func(path string, entry fs.DirEntry) error) error {
	return fs.WalkDir(os.DirFS(dir), "src", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.Name() == "node_modules" {
			return fs.SkipDir
		}
		return visit(path, entry)
	})
}

// checkLayout keeps workflow records out of src/.
func checkLayout(dir string) error {
	records := []string{"workflow", "evidence", "review", "reviews", "postmortem", "postmortems"}
	var problems []error
	err := walkSource(dir, func(path string, entry fs.DirEntry) error {
		// A Go package may be called workflow; paperwork is what is not Go.
		if entry.IsDir() || strings.HasSuffix(path, ".go") {
			return nil
		}
		parts := strings.Split(strings.ToLower(strings.TrimSuffix(path, filepath.Ext(path))), "/")
		if slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(records, part) }) {
			problems = append(problems, fmt.Errorf("%s is a workflow record under src/; move it to workflow/", path))
		}
		return nil
	})
	return errors.Join(append(problems, err)...)
}

func checkFeatures(dir string, features []feature) error {
	tests, err := findTests(dir)
	if err != nil {
		return err
	}
	var problems []error
	declared := map[string]bool{}
	for _, f := range features {
		switch {
		case !filepath.IsLocal(f.ID) || f.Title == "" || declared[f.ID]:
			problems = append(problems, fmt.Errorf("workflow.toml: feature %q needs a title and an id of its own", f.ID))
		case f.Status == "done":
			problems = append(problems, checkEvidence(dir, f.ID, tests))
		case f.Status != "planned" && f.Status != "active":
			problems = append(problems, fmt.Errorf("workflow.toml: feature %s has the status %q; use planned, active or done", f.ID, f.Status))
		}
		declared[f.ID] = true
	}
	folders, _ := os.ReadDir(filepath.Join(dir, "workflow", "features"))
	for _, folder := range folders {
		if folder.IsDir() && !declared[folder.Name()] {
			problems = append(problems, fmt.Errorf("workflow/features/%s is not in workflow.toml; declare it, or remove it", folder.Name()))
		}
	}
	return errors.Join(problems...)
}
