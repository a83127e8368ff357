package broker

import (
	"context"
	"crypto/subtle"
	"path/filepath"
	"slices"
	"sync"

	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
	"github.com/agent-core-system/agent-core-system/src/internal/core/envelope"
	"github.com/agent-core-system/agent-core-system/src/internal/core/policy"
	"github.com/agent-core-system/agent-core-system/src/internal/core/workspace"
	"github.com/agent-core-system/agent-core-system/src/sdk/providerv1"
)

// maxDepth bounds a chain of candidates that providers propose.
const maxDepth = 4

// serve answers a provider's use of its authority ref.
func (r *run) serve(alive context.Context, flight envelope.Flight, request *providerv1.Request, children *sync.WaitGroup) {
	answer := &providerv1.Answer{Id: request.GetId()}
	current, err := r.checkRef(alive, request.GetAuthorityRef())
	if err == nil {
		switch kind := request.GetKind().(type) {
		case *providerv1.Request_Judge:
			var judged *providerv1.Judged
			judged, err = r.judge(current, kind.Judge)
			answer.Kind = &providerv1.Answer_Judged{Judged: judged}
		case *providerv1.Request_Propose:
			if err = r.mayPropose(); err == nil {
				children.Go(func() {
					answer.Kind = &providerv1.Answer_Result{Result: r.propose(alive, kind.Propose).Wire()}
					flight.Answer(answer)
				})
				return
			}
		default:
			err = call.Errorf(call.Unsupported, "this host or caller cannot answer that request; go on without it")
		}
	}
	if err != nil {
		answer.Kind = &providerv1.Answer_Error{Error: call.AsError(err).Wire()}
	}
	flight.Answer(answer)
}

func (r *run) checkRef(alive context.Context, ref string) (*policy.Policy, error) {
	if subtle.ConstantTimeCompare([]byte(ref), []byte(r.ref)) != 1 {
		return nil, call.Errorf(call.Unauthorized, "that authority ref is not this call's; use the one in its envelope")
	}
	if alive.Err() != nil {
		return nil, call.Errorf(call.CallCancelled, "the call was cancelled; stop, and send its result")
	}
	if err := r.issued.Wait(); err != nil {
		return nil, err
	}
	current, err := r.recheck()
	if err != nil {
		r.revoke(err)
	}
	return current, err
}

// judge says which files below a path argument the call may use: those that
// policy allows, or that ask only for reasons a person has already accepted.
func (r *run) judge(current *policy.Policy, request *providerv1.JudgePaths) (*providerv1.Judged, error) {
	declarations := r.tool.Operation.GetPaths()
	i := slices.IndexFunc(declarations, func(p *providerv1.PathArgument) bool {
		return p.GetName() == request.GetArgument() && p.GetReach() == providerv1.Reach_REACH_EACH
	})
	if i < 0 || len(request.GetPaths()) > providerv1.MaxJudgePaths {
		return nil, call.Errorf(call.InvalidRequest, "ask about at most %d paths, below an argument declared with each-file reach", providerv1.MaxJudgePaths)
	}
	inquiry, judged := r.inquire(current), &providerv1.Judged{}
	for _, path := range request.GetPaths() {
		allowed := filepath.Clean(path) == path && slices.ContainsFunc(r.reach.Paths, func(sealed call.Path) bool {
			return sealed.Argument == request.GetArgument() && workspace.Within(path, sealed.Path)
		})
		var subject policy.Subject
		if allowed {
			var guarded error
			subject, guarded = r.pathSubject(declarations[i], path)
			allowed = guarded == nil
		}
		if allowed {
			decision, err := inquiry.Decide(subject)
			if err != nil {
				r.revoke(err)
				return nil, err
			}
			allowed = decision.AnsweredBy(r.decision)
		}
		if r.judged++; !allowed {
			r.withheld++
		}
		judged.Allowed = append(judged.Allowed, allowed)
	}
	return judged, nil
}

func (r *run) mayPropose() error {
	if !slices.Contains(r.tool.Operation.GetAuthority(), providerv1.Authority_AUTHORITY_PROPOSE) {
		return call.Errorf(call.Unauthorized, "%s did not declare that it proposes candidates; add that to its descriptor", r.tool.Name)
	}
	if r.depth >= maxDepth {
		return call.Errorf(call.TooDeep, "candidates may be proposed %d calls deep, and no deeper; do the work here", maxDepth)
	}
	return nil
}

// propose sends a provider's candidate down the whole path, as the caller's own.
func (r *run) propose(alive context.Context, proposed *providerv1.Candidate) call.Result {
	candidate := r.candidate
	candidate.Tool, candidate.Arguments, candidate.Notify = proposed.GetTool(), proposed.GetArguments(), nil
	return r.broker.call(alive, candidate, r)
}
