package policy

import (
	"iter"

	"github.com/cedar-policy/cedar-go"
	"github.com/cedar-policy/cedar-go/x/exp/eval"

	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
)

// Action is a tool as policy sees it.
type Action struct {
	Provider, Tool string
	Effect         call.Effect
}

// selection is the rules that can match one action. Cedar's cost is linear in
// the rules it is given, even those whose scope excludes the request.
type selection struct {
	action, resource cedar.EntityUID
	entities         cedar.EntityMap
	all, pathRules   ruleSet
	byID             map[cedar.PolicyID]*rule
}

type ruleSet []*rule

func (s ruleSet) All() iter.Seq2[cedar.PolicyID, *cedar.Policy] {
	return func(yield func(cedar.PolicyID, *cedar.Policy) bool) {
		for _, r := range s {
			if !yield(cedar.PolicyID(r.id), r.cedar) {
				return
			}
		}
	}
}

func (p *Policy) selectFor(a Action) *selection {
	if cached, ok := p.selections.Load(a); ok {
		return cached.(*selection)
	}
	s := &selection{
		action:   cedar.NewEntityUID("Action", cedar.String(a.Tool)),
		resource: cedar.NewEntityUID("Provider", cedar.String(a.Provider)),
		byID:     map[cedar.PolicyID]*rule{},
	}
	group := cedar.NewEntityUID("Action", cedar.String(a.Effect))
	s.entities = cedar.EntityMap{s.action: {UID: s.action, Parents: cedar.NewEntityUIDSet(group)}}
	for _, r := range p.rules {
		scope := *r.tree
		scope.Conditions = nil
		if _, possible := eval.PartialPolicy(s.env(eval.Variable("principal")), &scope); !possible {
			continue
		}
		s.all, s.byID[cedar.PolicyID(r.id)] = append(s.all, r), r
		if r.followsPath {
			s.pathRules = append(s.pathRules, r)
		}
	}
	p.selections.Store(a, s)
	return s
}

func (s *selection) env(principal cedar.Value) eval.Env {
	return eval.Env{Entities: s.entities, Principal: principal, Action: s.action, Resource: s.resource, Context: eval.Variable("context")}
}

// CouldEverAllow is false if every call by who to this tool would be denied,
// whatever its arguments.
func (p *Policy) CouldEverAllow(who call.Principal, a Action) bool {
	s := p.selectFor(a)
	possible := who.Kind == call.Client
	for _, r := range s.all {
		rest, matches := eval.PartialPolicy(s.env(entity(who)), r.tree)
		if matches && r.kind == forbids && len(rest.Conditions) == 0 {
			return false
		}
		possible = possible || (matches && r.kind == permits)
	}
	return possible
}

func entity(who call.Principal) cedar.EntityUID {
	return cedar.NewEntityUID(cedar.EntityType(who.Kind), cedar.String(who.Name))
}
