package policy

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
)

// LabelRule is the id of the starting rule about labels.
const LabelRule = "data-could-leave"

// starting is the starting policy, with a piece of text from each of its patterns.
// A path that holds none of those needs no evaluation.
var starting = sync.OnceValues(func() (*Inquiry, []string) {
	p, err := Parse([]File{{Path: "starting.cedar", Text: Starting}})
	if err != nil {
		panic(err) // it is part of the program
	}
	var pieces []string
	for _, match := range regexp.MustCompile(`like "\**([^"*]*)`).FindAllStringSubmatch(Starting, -1) {
		pieces = append(pieces, match[1])
	}
	return p.Inquire(Request{Principal: call.Principal{Kind: call.Client}, Action: Action{Effect: call.Execute}}), pieces
})

// Guarded reports whether the starting policy has a rule against reading a path,
// and against writing it. No rule binds a command, so its sandbox covers these.
func Guarded(path string) (secret, runsUnconfined bool) {
	inquiry, pieces := starting()
	lower := strings.ToLower(path)
	if !slices.ContainsFunc(pieces, func(piece string) bool { return strings.Contains(lower, piece) }) {
		return false, false
	}
	asks := func(access call.Access) bool {
		decision, err := inquiry.Decide(Subject{Path: path, Access: access, Alias: true})
		return err != nil || decision.Verdict != 0
	}
	return asks(call.ReadAccess), asks(call.WriteAccess)
}
