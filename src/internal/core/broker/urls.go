package broker

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
	"github.com/agent-core-system/agent-core-system/src/internal/core/policy"
	"github.com/agent-core-system/agent-core-system/src/internal/hostname"
)

// parseURL returns a URL and its host as policy sees it.
func parseURL(text string) (parsed *url.URL, host string, err error) {
	parsed, err = url.Parse(text)
	// An IPv6 zone is free text, with which an address could pass for any name.
	if err != nil || len(text) > maxURL || parsed.Hostname() == "" || strings.ContainsFunc(parsed.Host, func(c rune) bool { return c > '~' || c == '%' }) {
		return nil, "", call.Errorf(call.InvalidArguments, "%.200q is not an absolute URL of up to %d KiB with an ASCII host; write it as https://host/path, with punycode if need be", text, maxURL>>10)
	}
	return parsed, hostname.Fold(parsed.Hostname()), nil
}

var methodPattern = regexp.MustCompile(`^[A-Z]{1,20}$`)

// locateRequests works out the hosts, methods and secret that the arguments name.
func (r *run) locateRequests() error {
	op := r.tool.Operation
	r.reach.Methods = op.GetHttp().GetMethods()
	if name := op.GetHttp().GetMethodArgument(); name != "" && r.args.Values[name] != nil {
		method, _ := r.args.Values[name].(string)
		if !methodPattern.MatchString(method) || method == http.MethodConnect || method == http.MethodTrace {
			return call.Errorf(call.InvalidArguments, "%.40q cannot be the method; use one such as GET or POST, in capitals", method)
		}
		r.reach.Methods = []string{method}
	}
	r.reach.Secret = r.text(op.GetHttp().GetSecretArgument())
	for _, name := range op.GetUrlArguments() {
		given, err := r.args.Strings(name)
		if err != nil {
			return err
		}
		for _, text := range given {
			if err := r.locateHost(text); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) locateHost(text string) error {
	parsed, host, err := parseURL(text)
	if err != nil || slices.Contains(r.reach.Hosts, host) {
		return err
	}
	if len(r.reach.Hosts) == maxRequests {
		return call.Errorf(call.TooLarge, "the call names over %d hosts; do it in parts", maxRequests)
	}
	r.reach.Hosts = append(r.reach.Hosts, host)
	r.subjects = append(r.subjects, policy.Subject{Host: host, Workspace: r.place.Path})
	// Now, so that nobody is asked to approve what could not be sent.
	if r.reach.Secret != "" {
		return r.Egress.CheckSecret(r.client.Tenant, r.reach.Secret, parsed)
	}
	return nil
}
