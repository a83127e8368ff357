package broker

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"

	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
	"github.com/agent-core-system/agent-core-system/src/internal/core/policy"
	"github.com/agent-core-system/agent-core-system/src/internal/core/workspace"
	"github.com/agent-core-system/agent-core-system/src/sdk/providerv1"
)

const maxPathsPerCall = 1024

// locatePaths resolves the path arguments, and lists what lies below those that
// take a whole tree with them.
func (r *run) locatePaths(ctx context.Context) error {
	var declarations []*providerv1.PathArgument
	var wanted []claim
	for _, declared := range r.tool.Operation.GetPaths() {
		given, err := r.args.Strings(declared.GetName())
		if err != nil {
			return err
		}
		if given == nil && declared.GetDefaultPath() != "" {
			given = []string{declared.GetDefaultPath()}
		}
		if len(declarations)+len(given) > maxPathsPerCall {
			return call.Errorf(call.TooLarge, "the call names over %d paths; do it in parts", maxPathsPerCall)
		}
		for _, text := range given {
			path, err := r.locatePath(declared, text)
			if err != nil {
				return err
			}
			if declarations = append(declarations, declared); path.Access == call.WriteAccess {
				wanted = append(wanted, claim{path.Path, declared.GetReach() == providerv1.Reach_REACH_TREE})
			}
		}
	}
	if err := r.claimPaths(ctx, wanted); err != nil {
		return err
	}
	trees := map[string][]string{}
	for i, declared := range declarations {
		if err := r.locateBelow(ctx, declared, &r.reach.Paths[i], trees); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) locatePath(declared *providerv1.PathArgument, text string) (path call.Path, err error) {
	path = call.Path{Argument: declared.GetName(), Access: accessOf(declared)}
	if path.Path, err = workspace.Resolve(r.place.Root, text, !declared.GetNoFollow()); err != nil {
		return path, err
	}
	path.Directory = grantDirectory(path.Path)
	r.reach.Paths = append(r.reach.Paths, path)
	subject, err := r.pathSubject(declared, path.Path)
	if err != nil {
		return path, err
	}
	r.subjects = append(r.subjects, subject)

	// A hook or a .env is often a link, and it is the link's name that rules know.
	named := filepath.Clean(text)
	if !filepath.IsAbs(named) {
		named = filepath.Join(r.place.Root, named)
	}
	if named != path.Path && workspace.Within(named, r.place.Root) {
		subject.Path, subject.Alias = named, true
		subject.Workspace, subject.Relative = r.place.Path, strings.TrimPrefix(named[len(r.place.Root):], "/")
		r.subjects = append(r.subjects, subject)
	}
	return path, nil
}

// locateBelow adds what a path takes or receives. trees holds what lies below
// the earlier arguments.
func (r *run) locateBelow(ctx context.Context, declared *providerv1.PathArgument, path *call.Path, trees map[string][]string) (err error) {
	var below []string
	if declared.GetReach() == providerv1.Reach_REACH_TREE {
		if below, err = workspace.Below(ctx, path.Path); err != nil {
			return err
		}
		trees[path.Argument] = append(trees[path.Argument], below...)
	}
	if below = append(below, trees[declared.GetReceives()]...); len(below) == 0 {
		return nil
	}
	if len(r.subjects)+len(below) > 3*workspace.MaxTree {
		return call.Errorf(call.TooLarge, "the call reaches over %d files; do it in parts", 3*workspace.MaxTree)
	}
	sum := sha256.Sum256([]byte(strings.Join(below, "\x00")))
	path.Below, path.Tree = len(below), hex.EncodeToString(sum[:])
	for _, suffix := range below {
		subject, err := r.pathSubject(declared, path.Path+suffix)
		if err != nil {
			return err
		}
		r.subjects = append(r.subjects, subject)
	}
	return nil
}

func (r *run) pathSubject(declared *providerv1.PathArgument, path string) (policy.Subject, error) {
	subject := policy.Subject{Path: path, Access: accessOf(declared), StandsFor: r.tool.StandsFor[declared.GetName()]}
	owner, err := r.Workspaces.Guard(r.place, path, subject.Access)
	if owner.ID != "" {
		subject.Workspace, subject.Relative = owner.Path, strings.TrimPrefix(path[len(owner.Root):], "/")
	}
	return subject, err
}

func accessOf(declared *providerv1.PathArgument) call.Access {
	if declared.GetAccess() == providerv1.Access_ACCESS_READ {
		return call.ReadAccess
	}
	return call.WriteAccess
}

// grantDirectory is the directory that the path is in or, for an existing
// directory, the path itself: a grant must not reach above what was asked about.
func grantDirectory(path string) string {
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		return path
	}
	return filepath.Dir(path)
}
