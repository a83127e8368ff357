package broker_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agent-core-system/agent-core-system/src/internal/core/broker"
	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
)

func TestCallIsHeldThenPending(t *testing.T) {
	inRig(t, func(r *rig) {
		began, held := time.Now(), r.start("p_write", aFile)
		result := r.want(<-held.result, call.Pending, call.ApprovalPending)
		command := "agent-core approve " + result.Approval
		if time.Since(began) != 45*time.Second || len(held.progress) != 5 {
			r.Errorf("held for %s with %d notices", time.Since(began), len(held.progress))
		}
		if !strings.Contains(held.progress[0].Message, command) || !strings.Contains(result.Error.Message, command) {
			r.Errorf("the command is missing from %v or %v", held.progress[0], result.Error)
		}
	})
}

func TestNothingRunsWhileNobodyIsAsking(t *testing.T) {
	inRig(t, func(r *rig) {
		held := r.start("p_write", aFile)
		held.cancel()
		<-held.result
		if answer := r.approve(strings.ToLower(held.approval()), 0); answer.Waiting != 0 {
			r.Errorf("%d waiting", answer.Waiting)
		}
		time.Sleep(time.Hour)
		r.wantSent(0)

		resume, owner := `{"id":"`+held.approval()+`"}`, r.client
		r.client = r.addClient("other")
		if got := r.want(r.call(call.ResumeTool, resume), call.Refused, call.UnknownApproval); !strings.Contains(got.Error.Message, "has no approval") {
			r.Errorf("another client learned that it exists: %v", got.Error)
		}
		r.want(r.call("p_write", aFile), call.Pending, call.ApprovalPending)
		r.client = owner
		result := r.want(r.call(call.ResumeTool, resume), call.Succeeded, "")
		if kinds, records := r.story(result.ID); kinds != "asked approved issued finished" || records[2].Record.By[0] != "operator" {
			r.Errorf("the story is %q", kinds)
		}
		if !r.call(call.ResumeTool, resume).Replayed {
			r.Error("a second resume was not a replay")
		}
		time.Sleep(11 * time.Minute)
		r.must(r.Desk.Sweep(r.Context()))
		r.want(r.call(call.ResumeTool, resume), call.Refused, call.ApprovalSpent)
		r.wantSent(1)
	})
}

func TestOneCallerLeavingDoesNotCancelForTheRest(t *testing.T) {
	inRig(t, func(r *rig) {
		r.work = obey
		first, second := r.start("p_write", aFile), r.start("p_write", aFile)
		r.approve(first.approval(), 0)
		first.cancel()
		if synctest.Wait(); len(second.result) > 0 {
			r.Fatal("the shared execution ended")
		}
		second.cancel()
		if synctest.Wait(); r.entries() != "[cancelled]" {
			r.Error(r.entries())
		}
	})
}

func TestDenialAnswersRepeatsForAMinute(t *testing.T) {
	inRig(t, func(r *rig) {
		held := r.start("p_write", aFile)
		_, err := r.Desk.Deny(r.Context(), held.approval(), "operator", "use the other file")
		r.must(err)
		if got := r.want(<-held.result, call.Denied, call.ApprovalDenied); !strings.Contains(got.Error.Message, "use the other file") {
			r.Error(got.Error)
		}
		if _, err := r.Desk.Approve(r.Context(), held.approval(), "operator", 0); !errors.Is(err, call.Conflict) {
			r.Errorf("approving a denied call: %v", err)
		}
		time.Sleep(59 * time.Second)
		r.want(r.call("p_write", aFile), call.Denied, call.ApprovalDenied)
		time.Sleep(time.Second)
		r.want(r.call("p_write", aFile), call.Pending, call.ApprovalPending)
		if r.entries() != "[denied denied]" {
			r.Error(r.entries())
		}
	})
}

func TestApprovalsExpire(t *testing.T) {
	inRig(t, func(r *rig) {
		approved, unanswered := r.call("p_write", aFile).Approval, r.call("p_write", `{"path":"b"}`).Approval
		r.approve(approved, 0)
		time.Sleep(24 * time.Hour)
		if _, err := r.Desk.Approve(r.Context(), unanswered, "operator", 0); err == nil || !strings.Contains(err.Error(), "expired") {
			r.Errorf("approving too late: %v", err)
		}
		r.want(r.call("p_write", aFile), call.Pending, call.ApprovalPending)
		r.want(r.call(call.ResumeTool, `{"id":"`+approved+`"}`), call.Refused, call.ApprovalExpired)
		r.wantSent(0)
	})
}

func TestPendingApprovalsAreCappedPerClient(t *testing.T) {
	inRig(t, func(r *rig) {
		for i := range 5 {
			r.want(r.call("p_write", fmt.Sprintf(`{"path":"%d"}`, i)), call.Pending, call.ApprovalPending)
		}
		r.want(r.call("p_write", aFile), call.Refused, call.TooManyApprovals)
		r.want(r.call("p_write", `{"path":"0"}`), call.Pending, call.ApprovalPending)
		r.client = r.addClient("other")
		r.want(r.call("p_write", aFile), call.Pending, call.ApprovalPending)
	})
}

func TestApprovalOutlastsAProviderRestart(t *testing.T) {
	inRig(t, func(r *rig) {
		held := r.start("p_write", aFile)
		r.Registry.Ended("p", "crashed")
		r.approve(held.approval(), 0)
		r.want(<-held.result, call.Refused, call.ProviderUnavailable)
		again := r.start("p_write", aFile)
		r.Registry.Started("p", "sum", r.sealer)
		r.Registry.Advertised("p", 1, descriptor(""))
		r.want(<-again.result, call.Succeeded, "")
	})
}

func TestGrantIsNarrow(t *testing.T) {
	inRig(t, func(r *rig) {
		sibling := r.start("p_write", `{"path":"dir/waiting"}`)
		r.grant("p_write", aFile)
		r.want(<-sibling.result, call.Succeeded, "")
		r.want(r.call("p_write", `{"path":"dir/deeper/b"}`), call.Succeeded, "")
		for _, c := range [][2]string{{"p_write", "dir2/a"}, {"p_write", "dir/../a"}, {"p_write", "dir/.git/hooks/pre-commit"}, {"p_read", "dir/.env"}} {
			r.want(r.call(c[0], `{"path":"`+c[1]+`"}`), call.Pending, call.ApprovalPending)
		}
		owner := r.client
		r.client = r.addClient("other")
		r.want(r.call("p_write", aFile), call.Pending, call.ApprovalPending)

		r.client = owner
		reworded := descriptor("reworded")
		r.Registry.Advertised("p", 1, reworded)
		r.want(r.call("p_write", aFile), call.Succeeded, "")
		changed := descriptor("")
		changed.Operations[1].InputSchema = []byte(`{"type":"object","properties":{"path":{}}}`)
		r.Registry.Advertised("p", 1, changed)
		r.want(r.call("p_write", aFile), call.Pending, call.ApprovalPending)
	})
}

func TestGrantAnswersOnlyTheRulesHostsAndCommandItNames(t *testing.T) {
	inRig(t, func(r *rig) {
		r.grant("p_read", `{"path":"dir/.env"}`)
		r.want(r.call("p_read", `{"path":"dir/.env.local"}`), call.Succeeded, "")
		r.rules(`@id("other") @ask forbid(principal, action, resource) when { context.path like "*.local" };`)
		r.want(r.call("p_read", `{"path":"dir/.env.local"}`), call.Pending, call.ApprovalPending)

		r.grant("p_read", `{"path":"dir/a.local"}`)
		r.rules(`@id("other") @ask("always") forbid(principal, action, resource) when { context.path like "*.local" };`)
		r.want(r.call("p_read", `{"path":"dir/a.local"}`), call.Pending, call.ApprovalPending)

		r.grant("p_fetch", `{"url":"https://Docs.Example./a"}`)
		r.want(r.call("p_fetch", `{"url":"https://docs.example/b"}`), call.Succeeded, "")
		r.want(r.call("p_fetch", `{"url":"https://docs.example@other.example/"}`), call.Pending, call.ApprovalPending)

		r.grant("p_run", `{"argv":["/bin/echo","a b"]}`)
		r.want(r.call("p_run", `{"argv":["/bin/echo","a b"]}`), call.Succeeded, "")
		r.want(r.call("p_run", `{"argv":["/bin/echo","a","b"]}`), call.Pending, call.ApprovalPending)
	})
}

func TestNoGrantForWhatAlwaysAsksOrHoldsTheHome(t *testing.T) {
	inRig(t, func(r *rig) {
		r.rules(`permit(principal, action in Action::"read", resource);`)
		for _, c := range [][2]string{{"p_demand", `{}`}, {"p_write", `{"path":".envrc"}`}, {"p_write", `{"path":"../beside-the-home"}`}} {
			held := r.start(c[0], c[1])
			if _, err := r.Desk.Approve(r.Context(), held.approval(), "operator", time.Hour); err == nil {
				r.Errorf("%v was granted", c)
			}
			r.approve(held.approval(), 0)
			r.want(<-held.result, call.Succeeded, "")
		}
	})
}

func TestGrantsExpireAndAreRevoked(t *testing.T) {
	inRig(t, func(r *rig) {
		r.grant("p_write", aFile)
		time.Sleep(time.Hour)
		grant := r.grant("p_write", aFile)

		r.work = obey
		running := r.start("p_write", `{"path":"dir/b"}`)
		_, err := r.broker.Revoke(r.Context(), grant.ID, "operator")
		r.must(err)
		r.want(<-running.result, call.Cancelled, call.Revoked)

		// Revoking also takes back the yes that the grant came with.
		grant = r.approve(r.want(r.call("p_write", aFile), call.Pending, call.ApprovalPending).Approval, time.Hour).Grant
		_, err = r.broker.Revoke(r.Context(), grant.ID, "operator")
		r.must(err)
		r.want(r.call("p_write", aFile), call.Pending, call.ApprovalPending)
	})
}

func TestFreezeTakesEverythingAtOnce(t *testing.T) {
	inRig(t, func(r *rig) {
		r.grant("p_write", aFile)
		r.approve(r.call("p_write", `{"path":"approved"}`).Approval, 0)
		r.work = obey
		running, held := r.start("p_write", aFile), r.start("p_write", `{"path":"held"}`)
		taken, err := r.broker.Freeze(r.Context(), "AGENT", "operator")
		if r.must(err); taken != (broker.Withdrawn{Calls: 2, Approvals: 2, Grants: 1}) {
			r.Errorf("withdrew %+v", taken)
		}
		r.want(<-running.result, call.Cancelled, call.Frozen)
		r.want(<-held.result, call.Refused, call.Frozen)
		r.want(r.call("p_read", aFile), call.Refused, call.Frozen)

		_, err = r.broker.Unfreeze(r.Context(), "agent", "operator")
		r.must(err)
		r.want(r.call("p_write", aFile), call.Pending, call.ApprovalPending)
		r.want(r.call("p_write", `{"path":"approved"}`), call.Pending, call.ApprovalPending)
	})
}

func TestRemovedClientLeavesNothingToItsNamesake(t *testing.T) {
	inRig(t, func(r *rig) {
		r.grant("p_write", aFile)
		_, err := r.broker.Remove(r.Context(), "agent", "operator")
		r.must(err)
		r.want(r.call("p_read", aFile), call.Refused, call.Unauthorized)
		old := r.client
		if r.client = r.addClient("agent"); r.client == old {
			r.Error("an id was reused")
		}
		r.want(r.call("p_write", aFile), call.Pending, call.ApprovalPending)
	})
}

func TestRemovingAWorkspaceEndsItsCallsAndApprovals(t *testing.T) {
	inRig(t, func(r *rig) {
		r.work = obey
		id, running := r.call("p_write", aFile).Approval, r.start("p_read", aFile)
		_, err := r.broker.RemoveWorkspace(r.Context(), r.workspace, "operator")
		r.must(err)
		r.want(<-running.result, call.Cancelled, call.Revoked)
		if _, err := r.Desk.Approve(r.Context(), id, "operator", 0); !errors.Is(err, call.Conflict) {
			r.Errorf("approving it afterwards: %v", err)
		}
	})
}

func TestFreezeHoldsEvenIfItCannotBeRecorded(t *testing.T) {
	inRig(t, func(r *rig) {
		r.disk.full.Store(true)
		if _, err := r.broker.Freeze(r.Context(), "agent", "operator"); !errors.Is(err, call.AuditUnavailable) || !strings.Contains(err.Error(), "is frozen") {
			r.Errorf("got %v", err)
		}
		r.disk.full.Store(false)
		r.want(r.call("p_read", aFile), call.Refused, call.Frozen)
	})
}
