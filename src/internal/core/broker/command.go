package broker

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
	"github.com/agent-core-system/agent-core-system/src/internal/core/policy"
	"github.com/agent-core-system/agent-core-system/src/internal/core/workspace"
	"github.com/agent-core-system/agent-core-system/src/internal/hostname"
	"github.com/agent-core-system/agent-core-system/src/internal/inert"
)

// Limits on a command. The kernel takes no longer argument.
const (
	maxArgument     = 128<<10 - 1
	maxArgv         = 1 << 20
	maxCommandHosts = 64
)

// locateCommand works out what would run, where, and with which hosts and secrets.
func (r *run) locateCommand(argument string) (err error) {
	declared := r.tool.Operation.GetProcess()
	c := &Command{Tenant: r.client.Tenant, Place: r.place, Directory: r.place.Root}
	if c.Argv, err = r.args.Strings(argument); err != nil {
		return err
	}
	if err := checkArgv(c.Argv); err != nil {
		return err
	}
	if given := r.text(declared.GetDirectoryArgument()); given != "" {
		if c.Directory, err = r.locateDirectory(given); err != nil {
			return err
		}
	}
	if c.Hosts, err = r.locateCommandHosts(declared.GetHostsArgument()); err != nil {
		return err
	}
	if c.Program, err = r.Commands.Locate(c); err != nil {
		return err
	}
	if c.Secrets, err = r.locateSecrets(declared.GetSecretsArgument(), c.Hosts); err != nil {
		return err
	}
	if c.Stdin = r.text(declared.GetStdinArgument()); c.Stdin != "" {
		sum := sha256.Sum256([]byte(c.Stdin))
		r.reach.Stdin = hex.EncodeToString(sum[:])
	}
	r.command, r.reach.Hosts = *c, append(r.reach.Hosts, c.Hosts...)
	r.reach.Program, r.reach.Directory = c.Program, c.Directory
	r.reach.Command, r.reach.Leading = inert.Shell(c.Argv...), inert.Shell(leading(c.Argv)...)
	if len(c.Secrets) > 0 {
		r.reach.Secret = strings.Join(slices.Compact(slices.Sorted(maps.Values(c.Secrets))), ", ")
	}
	return nil
}

// text is an argument that holds a string, or "".
func (r *run) text(argument string) string {
	text, _ := r.args.Values[argument].(string)
	if argument == "" {
		return ""
	}
	return text
}

func checkArgv(argv []string) error {
	if len(argv) == 0 || argv[0] == "" {
		return call.Errorf(call.InvalidArguments, `the command is empty; give the program and each argument, as in ["git", "status"]`)
	}
	size := 0
	for _, arg := range argv {
		if size += len(arg) + 9; len(arg) > maxArgument || size > maxArgv {
			return call.Errorf(call.TooLarge, "a command has at most %d MiB of arguments, each under 128 KiB; pass the rest on stdin, or in a file", maxArgv>>20)
		}
		if strings.ContainsRune(arg, 0) {
			return call.Errorf(call.InvalidArguments, "an argument holds a NUL, which no program can be given; pass it on stdin")
		}
	}
	return nil
}

var (
	subcommand  = regexp.MustCompile(`^[a-z][a-z0-9:_-]*$`)
	interpreter = regexp.MustCompile(`^(.*/)?((ba|da|z|k|fi)?sh|python[0-9.]*|node|perl|ruby|php|lua|env|eval|xargs)$`)
)

// leading is the program and its subcommands, which a grant lets any arguments
// follow. It is empty, so that a grant keeps to the whole command, if there is no
// subcommand, or one that runs whatever follows it.
func leading(argv []string) []string {
	n := 1
	for n < len(argv) && subcommand.MatchString(argv[n]) {
		n++
	}
	if n == 1 || slices.ContainsFunc(argv[1:min(n+1, len(argv))], interpreter.MatchString) {
		return nil
	}
	return argv[:n]
}

func (r *run) locateDirectory(given string) (string, error) {
	dir, err := workspace.Resolve(r.place.Root, given, true)
	if err != nil {
		return "", err
	}
	if _, err := r.Workspaces.Guard(r.place, dir, call.ReadAccess); err != nil {
		return "", err
	}
	if !workspace.Within(dir, r.place.Root) {
		return "", call.Errorf(call.InvalidArguments, "a command sees only its workspace, and %s is outside %s; give a directory in it", dir, r.place.Root)
	}
	if info, _ := os.Stat(dir); info == nil || !info.IsDir() {
		return "", call.Errorf(call.NotFound, "%s is not a directory; make it first, or give another", dir)
	}
	return dir, nil
}

func (r *run) locateCommandHosts(argument string) (hosts []string, err error) {
	if argument == "" {
		return nil, nil
	}
	given, err := r.args.Strings(argument)
	if err != nil {
		return nil, err
	} else if len(given) > maxCommandHosts {
		return nil, call.Errorf(call.TooLarge, "a command names at most %d hosts; use a wildcard, as in *.example.com", maxCommandHosts)
	}
	for _, typed := range given {
		host, err := hostname.Parse(typed)
		if err != nil {
			return nil, call.Errorf(call.InvalidArguments, "%v", err)
		}
		hosts = append(hosts, hostname.Bare(host))
		r.subjects = append(r.subjects, policy.Subject{Host: hostname.Name(host), Workspace: r.place.Path})
	}
	slices.Sort(hosts)
	return slices.Compact(hosts), nil
}

var (
	variableName  = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,99}$`)
	notInVariable = regexp.MustCompile(`[^A-Z0-9_]`)
)

// locateSecrets gives a command each secret of its hosts, under the secret's name
// in capitals, unless the call chooses.
func (r *run) locateSecrets(argument string, hosts []string) (map[string]string, error) {
	available, secrets := r.Egress.SecretsFor(r.client.Tenant, hosts), map[string]string{}
	if argument == "" || r.args.Values[argument] == nil {
		for _, name := range available {
			variable := notInVariable.ReplaceAllString(strings.ToUpper(name), "_")
			for !variableName.MatchString(variable) || secrets[variable] != "" && len(variable) < 100 {
				variable = "_" + variable
			}
			secrets[variable] = name
		}
		return secrets, nil
	}
	chosen, ok := r.args.Values[argument].(map[string]any)
	for variable, value := range chosen {
		name, _ := value.(string)
		if ok = ok && variableName.MatchString(variable); !slices.Contains(available, name) {
			return nil, call.Errorf(call.SecretRefused, "there is no secret %.80q for this command's hosts (theirs: %s); name its host, or ask the operator to run: agent-core secret set NAME --host HOST", name, cmp.Or(strings.Join(available, ", "), "none"))
		}
		secrets[variable] = name
	}
	if !ok {
		return nil, call.Errorf(call.InvalidArguments, `%s maps environment variables to names of secrets, as in {"GH_TOKEN": "github"}`, argument)
	}
	return secrets, nil
}
