package broker_test

import (
	"bytes"
	"crypto/sha256"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
	"github.com/agent-core-system/agent-core-system/src/internal/core/envelope"
	"github.com/agent-core-system/agent-core-system/src/sdk/providerv1"
)

func TestInvariant1OnePath(t *testing.T) {
	inRig(t, func(r *rig) {
		r.work = hang
		r.rules(`permit(principal, action == Action::"p_nest", resource);
			@id("no") forbid(principal, action, resource) when { context.path like "*/secret" };`)
		r.want(r.call("p_write", aFile), call.Pending, call.ApprovalPending)
		r.want(r.call("p_read", `{"path":"secret"}`), call.Denied, call.PolicyDenied)
		r.want(r.call("p_hidden", `{}`), call.Refused, call.UnknownTool)
		r.wantSent(0)

		// What a provider proposes is only a candidate, in its caller's name.
		parent := r.start("p_nest", `{}`)
		f := r.sent[0]
		if !bytes.Equal(f.envelope.GetMac(), providerv1.MAC(r.sealer.Hello().GetKey(), f.envelope.GetClaims())) {
			r.Error("the envelope is not sealed under its generation's key")
		}
		if code := f.ask(propose("p_read", `{"path":"secret"}`)).GetResult().GetError().GetCode(); code != "policy_denied" {
			r.Errorf("a forbidden proposal got %q", code)
		}
		if code := f.ask(propose("p_write", `{"path":"b"}`)).GetResult().GetError().GetCode(); code != "approval_pending" {
			r.Errorf("a proposed write got %q", code)
		}
		r.wantSent(1)
		f.succeed("done")
		r.want(<-parent.result, call.Succeeded, "")
	})
}

func TestInvariant2WhatWasJudgedIsWhatRuns(t *testing.T) {
	inRig(t, func(r *rig) {
		const canonical = `{"big":9007199254740993,"huge":1e400,"path":"dir/a","price":1.10,"text":"<é>"}`
		r.rules(`@id("digits") @ask forbid(principal, action, resource) when { context.args.big == 9007199254740993 && context.args.price == "1.10" };`)
		held := r.start("p_write", `{"text": "<\u00e9>", "price": 1.10, "path": "dir/a", "huge": 1e400, "big": 9007199254740993}`)
		shown := r.approve(held.approval(), 0).Approval.Subject
		result := r.want(<-held.result, call.Succeeded, "")
		_, records := r.story(result.ID)
		sum := sha256.Sum256([]byte(canonical))
		for reader, got := range map[string][]byte{"approver": shown.Args, "provider": r.sent[0].envelope.GetArguments(), "audit": records[2].Detail.Args} {
			if string(got) != canonical {
				r.Errorf("the %s saw %s", reader, got)
			}
		}
		if strings.Join(shown.Rules, "") != "digits" || !bytes.Equal(r.sent[0].claims.GetArgumentDigest(), sum[:]) {
			r.Errorf("policy or the envelope saw other bytes: rules %v", shown.Rules)
		}
		for _, args := range []string{`{"path":"a","path":"b"}`, `{"path":"a","PATH":"b"}`, `{"path":"a","x":{"k":1,"\u212a":2}}`, `{"path":"a","Force":true}`} {
			r.want(r.call("p_write", args), call.Refused, call.InvalidArguments)
		}
		r.wantSent(1)
	})
}

func TestInvariant3RecordFirst(t *testing.T) {
	t.Run("an effect starts after its record is synced", func(t *testing.T) {
		inRig(t, func(r *rig) {
			r.rules(permitAll)
			r.work = func(f *flight) {
				if kinds, _ := r.story(f.claims.GetCall()); kinds != "issued" || r.disk.unsynced.Load() {
					r.Errorf("at dispatch the log held %q, unsynced: %v", kinds, r.disk.unsynced.Load())
				}
				f.succeed("done")
			}
			r.want(r.call("p_write", aFile), call.Succeeded, "")
			r.want(r.call("p_vague", `{}`), call.Succeeded, "")
		})
	})
	t.Run("nothing of a read leaves while its record is only queued", func(t *testing.T) {
		inRig(t, func(r *rig) {
			gate := make(chan struct{})
			r.disk.beforeCommit.Store(new(func() { <-gate }))
			r.work = func(f *flight) {
				f.messages <- &providerv1.ProviderMessage{Kind: &providerv1.ProviderMessage_Progress{Progress: &providerv1.Progress{Message: "part"}}}
				f.succeed("whole")
			}
			read := r.start("p_read", aFile)
			if len(read.result) > 0 || len(read.progress) > 0 {
				r.Error("output left before the commit")
			}
			close(gate)
			if kinds, _ := r.story(r.want(<-read.result, call.Succeeded, "").ID); kinds != "issued finished" {
				r.Errorf("the log holds %q", kinds)
			}
		})
	})
	t.Run("with no log there is no call, and it recovers", func(t *testing.T) {
		inRig(t, func(r *rig) {
			r.rules(permitAll)
			r.disk.full.Store(true)
			r.want(r.call("p_write", aFile), call.Refused, call.AuditUnavailable)
			r.wantSent(0)
			if read := r.want(r.call("p_read", aFile), call.Refused, call.AuditUnavailable); len(read.Content) > 0 {
				r.Error("an unrecorded read returned content")
			}
			r.disk.full.Store(false)
			if kinds, _ := r.story(r.want(r.call("p_write", aFile), call.Succeeded, "").ID); kinds != "issued finished" {
				r.Errorf("after recovery the log holds %q", kinds)
			}
		})
	})
	t.Run("an outcome that could not be written is written later", func(t *testing.T) {
		inRig(t, func(r *rig) {
			r.rules(permitAll)
			r.work = func(f *flight) { r.disk.full.Store(true); f.succeed("done") }
			r.want(r.call("p_write", aFile), call.Succeeded, "")
			r.disk.full.Store(false)
			if time.Sleep(2 * time.Second); r.entries() != "[succeeded]" {
				r.Error(r.entries())
			}
		})
	})
}

func TestInvariant4AtMostOnce(t *testing.T) {
	t.Run("racing callers share one execution", func(t *testing.T) {
		inRig(t, func(r *rig) {
			results := make([]call.Result, 20)
			var callers sync.WaitGroup
			for i := range results {
				callers.Go(func() {
					results[i] = r.broker.Call(r.Context(), call.Candidate{Principal: r.client, Tool: "p_write", Arguments: []byte(aFile)})
				})
			}
			synctest.Wait()
			if answer := r.approve(r.start("p_write", `{ "path" : "dir/a" }`).approval(), time.Hour); answer.Waiting != 21 {
				r.Errorf("%d callers were waiting", answer.Waiting)
			}
			callers.Wait()
			for _, result := range results {
				if r.want(result, call.Succeeded, ""); result.ID != results[0].ID || result.Content[0].GetText() != "done" {
					r.Errorf("a caller got %+v", result)
				}
			}
			r.wantSent(1)
		})
	})
	t.Run("after delivery an identical call asks again", func(t *testing.T) {
		inRig(t, func(r *rig) {
			held := r.start("p_write", aFile)
			r.approve(held.approval(), 0)
			r.want(<-held.result, call.Succeeded, "")
			if again := r.want(r.call("p_write", aFile), call.Pending, call.ApprovalPending); again.Approval == held.approval() {
				r.Error("the spent approval was offered again")
			}
			r.wantSent(1)
		})
	})
	t.Run("an undelivered result is replayed once, even under a grant", func(t *testing.T) {
		inRig(t, func(r *rig) {
			r.work = hang
			held := r.start("p_write", aFile)
			r.approve(held.approval(), time.Hour)
			held.cancel()
			synctest.Wait()
			r.sent[0].succeed("too late")
			<-held.result
			if again := r.want(r.call("p_write", aFile), call.Succeeded, ""); !again.Replayed || again.Content[0].GetText() != "too late" {
				r.Errorf("got %+v", again)
			}
			r.wantSent(1)
			r.work = func(f *flight) { f.succeed("anew") }
			if r.call("p_write", aFile).Replayed {
				r.Error("a delivered result was replayed")
			}
		})
	})
	t.Run("an unknown effect is not retried, and answers repeats for ten minutes", func(t *testing.T) {
		inRig(t, func(r *rig) {
			r.work = func(f *flight) { f.landed <- envelope.Landing{} }
			held := r.start("p_write", aFile)
			r.approve(held.approval(), time.Hour)
			r.want(<-held.result, call.Unknown, call.OutcomeUnknown)
			for range 3 {
				if time.Sleep(3 * time.Minute); !r.want(r.call("p_write", aFile), call.Unknown, call.OutcomeUnknown).Replayed {
					r.Error("the repeat is not marked as replayed")
				}
			}
			r.wantSent(1)
			time.Sleep(2 * time.Minute)
			r.call("p_write", aFile)
			r.wantSent(2)
		})
	})
}

func TestInvariant5AuthorityIsFresh(t *testing.T) {
	changes := map[string]struct {
		change func(*rig)
		// held is the code for a call waiting on a person, and running for one using its ref.
		held, running call.Code
	}{
		"policy":     {func(r *rig) { r.rules(forbidAll) }, call.PolicyDenied, call.Revoked},
		"new reason": {func(r *rig) { r.rules(`@ask forbid(principal, action, resource);`) }, call.ApprovalStale, call.Revoked},
		"descriptor": {func(r *rig) {
			changed := descriptor("2")
			changed.Operations[0].Description = "2"
			r.Registry.Advertised("p", 1, changed)
		}, call.ApprovalStale, call.Revoked},
		"workspace": {func(r *rig) { _, _ = r.Workspaces.Remove(r.workspace, "test") }, call.NoWorkspace, call.Revoked},
		"principal": {func(r *rig) { _, _ = r.Roster.Freeze("agent", "test") }, call.Frozen, call.Frozen},
	}
	for name, c := range changes {
		t.Run(name+" changes after approval", func(t *testing.T) {
			inRig(t, func(r *rig) {
				id := r.call("p_write", aFile).Approval
				r.approve(id, 0)
				c.change(r)
				if got := r.call(call.ResumeTool, `{"id":"`+id+`"}`); got.Error == nil || got.Error.Code != c.held {
					r.Errorf("got %+v, want %s", got, c.held)
				}
				r.wantSent(0)
			})
		})
		t.Run(name+" changes before a ref is used", func(t *testing.T) {
			inRig(t, func(r *rig) {
				r.work = hang
				read := r.start("p_read", `{"path":"dir"}`)
				c.change(r)
				if got := r.sent[0].ask(judge(r.workspace + "/dir/a")).GetError().GetCode(); got != string(c.running) {
					r.Errorf("the ref's use got %q", got)
				}
				r.sent[0].succeed("data")
				if got := r.want(<-read.result, call.Cancelled, c.running); len(got.Content) > 0 {
					r.Error("a revoked read returned content")
				}
			})
		})
	}
	t.Run("policy changes while the record syncs", func(t *testing.T) {
		inRig(t, func(r *rig) {
			r.rules(permitAll)
			r.disk.beforeCommit.Store(new(func() { r.rules(forbidAll) }))
			r.want(r.call("p_write", aFile), call.Cancelled, call.Revoked)
			r.wantSent(0)
		})
	})
	t.Run("a symlink is swapped in, or the tree grows, while the call is held", func(t *testing.T) {
		inRig(t, func(r *rig) {
			file, tree := r.start("p_write", `{"path":"new/a"}`), r.start("p_write", `{"path":"dir"}`)
			r.must(os.Symlink("dir", r.workspace+"/new"))
			r.must(os.WriteFile(r.workspace+"/dir/more", nil, 0o600))
			for _, held := range []*pending{file, tree} {
				r.approve(held.approval(), 0)
				r.want(<-held.result, call.Refused, call.ApprovalStale)
			}
			r.wantSent(0)
		})
	})
}

func TestInvariant9FailClosed(t *testing.T) {
	inRig(t, func(r *rig) {
		// Cedar by itself would skip the broken rule and allow.
		r.rules(permitAll + "\n" + `@id("broken") forbid(principal, action, resource) when { context.args.missing == 1 };`)
		message := r.want(r.call("p_read", aFile), call.Refused, call.PolicyError).Error.Message
		for _, cause := range []string{`"broken"`, "test.cedar:2", "missing"} {
			if !strings.Contains(message, cause) {
				r.Errorf("%q does not name %s", message, cause)
			}
		}
		r.rules(permitAll)
		r.Registry.Ended("p", "it fell over in /some/path")
		if got := r.want(r.call("p_read", aFile), call.Refused, call.ProviderUnavailable); strings.Contains(got.Error.Message, "fell over") {
			r.Errorf("a client was told a substrate fact: %v", got.Error)
		}
		r.client = "nobody"
		r.want(r.call("p_read", aFile), call.Refused, call.Unauthorized)
		if r.wantSent(0); r.entries() != "[refused refused refused]" {
			r.Error(r.entries())
		}
	})
}
