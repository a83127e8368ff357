package workflow

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// checkLadder holds the local branches, and each remote's, to the ladder.
func checkLadder(ctx context.Context, dir string, ladder []string) error {
	if _, err := os.Stat(filepath.Join(dir, ".git")); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	// make verify needs only Go and make.
	if _, err := exec.LookPath("git"); errors.Is(err, exec.ErrNotFound) && os.Getenv("CI") == "" {
		return nil
	}
	repo := repository{dir}
	refs, err := repo.git(ctx, "for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes")
	if err != nil {
		return err
	}
	// places maps "refs/heads/" or "refs/remotes/NAME/" to its branches.
	places := map[string][]string{}
	for ref := range strings.FieldsSeq(refs) {
		place := "refs/heads/"
		if rest, remote := strings.CutPrefix(ref, "refs/remotes/"); remote {
			name, _, _ := strings.Cut(rest, "/")
			place = "refs/remotes/" + name + "/"
		}
		places[place] = append(places[place], strings.TrimPrefix(ref, place))
	}
	var problems []error
	for _, place := range slices.Sorted(maps.Keys(places)) {
		problems = append(problems, repo.checkPlace(ctx, place, places[place], ladder))
	}
	return errors.Join(problems...)
}

// checkPlace compares each branch with the next rung up that exists. A branch
// must contain that rung, or it could not be promoted by fast-forward. Up to the
// last wildcard rung it may instead be contained in it: merged work falls behind.
func (r repository) checkPlace(ctx context.Context, place string, branches, ladder []string) error {
	mayLag := -1
	for i, rung := range ladder {
		if strings.HasSuffix(rung, "*") {
			mayLag = i
		}
	}
	var problems []error
	for i, rung := range ladder {
		next := slices.IndexFunc(ladder[i+1:], func(higher string) bool { return slices.Contains(branches, higher) })
		for _, branch := range branches {
			prefix, wildcard := strings.CutSuffix(rung, "*")
			if next < 0 || (branch != rung && (!wildcard || !strings.HasPrefix(branch, prefix))) {
				continue
			}
			lower, higher := place+branch, place+ladder[i+1+next]
			if !r.contains(ctx, lower, higher) && (i > mayLag || !r.contains(ctx, higher, lower)) {
				problems = append(problems, fmt.Errorf("the branch ladder is broken: %s cannot be fast-forwarded to %s; rebase %[2]s onto it", higher, lower))
			}
		}
	}
	return errors.Join(problems...)
}

type repository struct{ dir string }

func (r repository) contains(ctx context.Context, branch, other string) bool {
	_, err := r.git(ctx, "merge-base", "--is-ancestor", other, branch)
	return err == nil
}

func (r repository) git(ctx context.Context, args ...string) (string, error) {
	out, err := exec.CommandContext(ctx, "git", append([]string{"-C", r.dir}, args...)...).Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %s", err, failed.Stderr)
	}
	if err != nil {
		return "", fmt.Errorf("git %s: %w", args[0], err)
	}
	return string(out), nil
}
