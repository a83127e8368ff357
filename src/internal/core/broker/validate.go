package broker

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agent-core-system/agent-core-system/src/internal/core/argument"
	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
	"github.com/agent-core-system/agent-core-system/src/internal/core/policy"
	"github.com/agent-core-system/agent-core-system/src/internal/core/workspace"
	"github.com/agent-core-system/agent-core-system/src/internal/inert"
	"github.com/agent-core-system/agent-core-system/src/sdk/providerv1"
)

const maxPathsPerCall = 1024

// validate reads the arguments, and works out everything that they would touch.
func (r *run) validate(ctx context.Context) (err error) {
	if r.args.Canonical == nil {
		if r.args, err = argument.Parse(r.candidate.Arguments); err != nil {
			return err
		}
	}
	if err := r.tool.Validate(r.args); err != nil {
		return err
	}
	op := r.tool.Operation
	r.place, err = r.Workspaces.Select(workspace.Choice{
		Workspace: r.client.Workspace, Pinned: r.client.Pinned, Directory: r.candidate.Directory, AnyDirectory: r.candidate.AnyDirectory,
	})
	if err != nil && (len(op.GetPaths()) > 0 || op.GetCommandArgument() != "") {
		return err
	}
	r.reach, r.subjects = call.Reach{Workspace: r.place.Root}, nil
	trees := map[string][]string{}
	for _, declared := range op.GetPaths() {
		if err := r.locatePaths(ctx, declared, trees); err != nil {
			return err
		}
	}
	for _, name := range op.GetUrlArguments() {
		if err := r.locateHosts(name); err != nil {
			return err
		}
	}
	if name := op.GetCommandArgument(); name != "" {
		return r.locateProgram(name)
	}
	return nil
}

// locatePaths resolves one path argument. trees holds what lies below the earlier ones.
func (r *run) locatePaths(ctx context.Context, declared *providerv1.PathArgument, trees map[string][]string) error {
	name := declared.GetName()
	given, err := r.args.Strings(name)
	if err != nil {
		return err
	}
	if given == nil && declared.GetDefaultPath() != "" {
		given = []string{declared.GetDefaultPath()}
	}
	if len(r.reach.Paths)+len(given) > maxPathsPerCall {
		return call.Errorf(call.TooLarge, "the call names over %d paths; do it in parts", maxPathsPerCall)
	}
	for _, text := range given {
		path := call.Path{Argument: name, Access: accessOf(declared)}
		if path.Path, err = workspace.Resolve(r.place.Root, text, !declared.GetNoFollow()); err != nil {
			return err
		}
		path.Directory = grantDirectory(path)
		// First the path alone, so that a guarded directory is never walked.
		if err := r.addSubjects(declared, path.Path, []string{""}); err != nil {
			return err
		}
		var below []string
		if declared.GetReach() == providerv1.Reach_REACH_TREE {
			if below, err = workspace.Below(ctx, path.Path); err != nil {
				return err
			}
			trees[name] = append(trees[name], below...)
		}
		if below = append(below, trees[declared.GetReceives()]...); len(below) > 0 {
			sum := sha256.Sum256([]byte(strings.Join(below, "\x00")))
			path.Below, path.Tree = len(below), hex.EncodeToString(sum[:])
		}
		if err := r.addSubjects(declared, path.Path, below); err != nil {
			return err
		}
		r.reach.Paths = append(r.reach.Paths, path)
	}
	return nil
}

func (r *run) addSubjects(declared *providerv1.PathArgument, root string, suffixes []string) error {
	if len(r.subjects)+len(suffixes) > 3*workspace.MaxTree {
		return call.Errorf(call.TooLarge, "the call reaches over %d files; do it in parts", 3*workspace.MaxTree)
	}
	for _, suffix := range suffixes {
		subject, err := r.pathSubject(declared, root+suffix)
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
func grantDirectory(path call.Path) string {
	if info, err := os.Lstat(path.Path); err == nil && info.IsDir() {
		return path.Path
	}
	return filepath.Dir(path.Path)
}

func (r *run) locateHosts(name string) error {
	given, err := r.args.Strings(name)
	for _, text := range given {
		parsed, err := url.Parse(text)
		if err != nil || parsed.Hostname() == "" || strings.ContainsFunc(parsed.Host, func(c rune) bool { return c > '~' }) {
			return call.Errorf(call.InvalidArguments, "%.200q is not an absolute URL with an ASCII host; write it as https://host/path, with punycode if need be", text)
		}
		if host := strings.TrimSuffix(strings.ToLower(parsed.Hostname()), "."); !slices.Contains(r.reach.Hosts, host) {
			r.reach.Hosts = append(r.reach.Hosts, host)
			r.subjects = append(r.subjects, policy.Subject{Host: host, Workspace: r.place.Path})
		}
	}
	return err
}

func (r *run) locateProgram(name string) (err error) {
	if r.argv, err = r.args.Strings(name); err != nil || len(r.argv) == 0 {
		return err
	}
	program := r.argv[0]
	if !strings.Contains(program, "/") {
		if program, err = exec.LookPath(program); err != nil {
			return call.Errorf(call.NotFound, "there is no program %.200q on the host's PATH; give its path", r.argv[0])
		}
	}
	r.reach.Command = inert.Shell(r.argv...)
	r.reach.Program, err = workspace.Resolve(r.place.Root, program, true)
	return err
}
