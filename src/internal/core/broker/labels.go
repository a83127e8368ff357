package broker

import (
	"context"
	"slices"
	"strings"

	"github.com/agent-core-system/agent-core-system/src/internal/core/label"
	"github.com/agent-core-system/agent-core-system/src/internal/inert"
	"github.com/agent-core-system/agent-core-system/src/sdk/providerv1"
)

// holder is the launch if there is one, and else the token: reconnecting does not
// empty an agent's context.
func (r *run) holder() label.Holder {
	scope := "token " + r.client.TokenHash
	if r.candidate.Launch != "" {
		scope = "launch " + inert.Cut(r.candidate.Launch, 100)
	}
	return label.Holder{Tenant: r.client.Tenant, Principal: r.client.ID, Scope: scope}
}

// noteLabels stores what the call with this id gives its caller. It must come
// before any of that call's output does.
func (r *run) noteLabels(ctx context.Context, id string) error {
	op := r.tool.Operation
	private := slices.Contains(op.GetLabels(), providerv1.Label_LABEL_PRIVATE) || r.reach.Secret != ""
	untrusted := slices.Contains(op.GetLabels(), providerv1.Label_LABEL_UNTRUSTED)
	if !private && !untrusted {
		return nil
	}
	target := r.reach.Target()
	if names := op.GetUrlArguments(); len(names) > 0 {
		urls, _ := r.args.Strings(names[0])
		target = strings.Join(urls, ", ")
	}
	source := label.Source{Call: id, Tool: r.tool.Name, Target: inert.Cut(target, 300)}
	var sources []label.Source
	if source.Label = label.Private; private {
		sources = append(sources, source)
	}
	if source.Label = label.Untrusted; untrusted {
		sources = append(sources, source)
	}
	return r.Labels.Add(context.WithoutCancel(ctx), r.holder(), sources)
}
