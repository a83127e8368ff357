package broker

import (
	"context"
	"maps"
	"net"
	"net/url"
	"slices"
	"sync"

	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
	"github.com/agent-core-system/agent-core-system/src/internal/core/plainjson"
	"github.com/agent-core-system/agent-core-system/src/internal/core/policy"
	"github.com/agent-core-system/agent-core-system/src/internal/hostname"
	"github.com/agent-core-system/agent-core-system/src/internal/inert"
)

// Limits on one command's traffic. Installing packages takes thousands of requests.
const (
	maxCommandRequests = 100_000
	maxRefusals        = 20
)

// Gate judges and records a running command's traffic. It is safe for concurrent use.
type Gate interface {
	// Admit says why a host cannot be reached. A look-up has no port.
	Admit(name, port string) error
	// Use records a request to an admitted host, which may be sent if the ref is still good.
	Use(method string, to *url.URL, secret string) error
	// Failed records why a request was not sent, or got no answer.
	Failed(method string, to *url.URL, why error)
}

type gate struct {
	*run
	alive context.Context

	mu sync.Mutex
	// refused has one message for each host.
	refused map[string]string
}

func (g *gate) Admit(name, port string) error {
	host := name
	if port != "" && port != "443" && port != "80" {
		host = net.JoinHostPort(name, port)
	}
	if !slices.ContainsFunc(g.command.Hosts, func(named string) bool { return hostname.Admits(named, name, port) }) {
		return g.refuseHost("reach "+host, host, call.Errorf(call.OutsideEnvelope, "%s is not among the command's hosts; %s", host, g.remedy(host)))
	}
	// Under a wildcard, policy has not seen this name yet.
	current, _ := g.Policy.Current()
	decision, err := g.inquire(current, g.args).Decide(policy.Subject{Host: name, Workspace: g.place.Path})
	if err != nil || !decision.AnsweredBy(g.decision) {
		return g.refuseHost("reach "+host, host, call.Errorf(call.OutsideEnvelope, "policy does not let a wildcard stand for %s; %s", name, g.remedy(host)))
	}
	return nil
}

// remedy is the same call with one more host.
func (g *gate) remedy(host string) string {
	const longest = 600
	argument := g.tool.Operation.GetProcess().GetHostsArgument()
	args := maps.Clone(g.args.Values)
	args[argument] = append(slices.Clone(g.command.Hosts), host)
	if encoded, _ := plainjson.Marshal(args); argument != "" && len(encoded) <= longest {
		return "to allow it, name it in the call: " + inert.Shell("agent-core", "call", g.tool.Name, "--args", string(encoded))
	}
	return "to allow it, add it to the call's hosts"
}

// refuseHost records a host's first refusal, since programs try again and again.
func (g *gate) refuseHost(what, host string, why *call.Error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if _, seen := g.refused[host]; !seen && len(g.refused) < maxRefusals {
		if g.refused == nil {
			g.refused = map[string]string{}
		}
		g.refused[host] = why.Message
		return g.refuseUse(what, why)
	}
	return why
}

func (g *gate) Use(method string, to *url.URL, secret string) error {
	return g.recordUse(g.alive, method+" "+to.String(), secret, maxCommandRequests)
}

func (g *gate) Failed(method string, to *url.URL, why error) {
	cause := call.AsError(why)
	if what := method + " " + to.String(); cause.Code == call.OutcomeUnknown {
		_ = g.refuseUse(what, cause)
	} else {
		_ = g.refuseHost(what, to.Host, cause)
	}
}

func (g *gate) notes() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Sorted(maps.Values(g.refused))
}
