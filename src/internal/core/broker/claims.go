package broker

import (
	"bytes"
	"context"
	"sync"

	"github.com/agent-core-system/agent-core-system/src/internal/bell"
	"github.com/agent-core-system/agent-core-system/src/internal/core/workspace"
)

// claims keeps other calls from writing into a tree between its listing and its
// move or deletion, which would carry along a file that nobody judged.
type claims struct {
	mu       sync.Mutex
	held     map[*run][]claim
	released bell.Bell
}

// claim is a path that a call would write.
type claim struct {
	path string
	tree bool
}

// covers also holds above the tree, since moving a directory there replaces it.
func (c claim) covers(other claim) bool {
	return c.tree && (workspace.Within(other.path, c.path) || workspace.Within(c.path, other.path))
}

// claimPaths takes all of a call's claims or, after waiting for a release, none.
func (r *run) claimPaths(ctx context.Context, wanted []claim) error {
	if len(wanted) == 0 {
		return nil
	}
	released := r.broker.claims.released.Next()
	if r.broker.claims.take(r, wanted) {
		return nil
	}
	select {
	case <-released:
		return errWaited
	case <-r.revoked.Done():
		return context.Cause(r.revoked)
	case <-ctx.Done():
		return r.abandoned()
	}
}

func (c *claims) take(r *run, wanted []claim) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for holder, held := range c.held {
		for _, theirs := range held {
			for _, ours := range wanted {
				if (theirs.covers(ours) || ours.covers(theirs)) && !r.belongsWith(holder) {
					return false
				}
			}
		}
	}
	if c.held == nil {
		c.held = map[*run][]claim{}
	}
	c.held[r] = wanted
	return true
}

// belongsWith is true of an identical call, which must be free to join the
// other's approval, and of one that the other proposed and is waiting for.
func (r *run) belongsWith(holder *run) bool {
	for ancestor := r.parent; ancestor != nil; ancestor = ancestor.parent {
		if ancestor == holder {
			return true
		}
	}
	return r.candidate.Tool == holder.candidate.Tool && r.place.Root == holder.place.Root && bytes.Equal(r.args.Canonical, holder.args.Canonical)
}

func (r *run) releasePaths() {
	c := &r.broker.claims
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, held := c.held[r]; held {
		delete(c.held, r)
		c.released.Ring()
	}
}
