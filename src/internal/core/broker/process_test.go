package broker_test

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agent-core-system/agent-core-system/src/internal/core/broker"
	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
	"github.com/agent-core-system/agent-core-system/src/sdk/providerv1"
)

func (*rig) SecretsFor(_ string, hosts []string) []string {
	if slices.Contains(hosts, "api.example") {
		return []string{"api-key", "9lives"}
	}
	return nil
}

func (*rig) Locate(c *broker.Command) (string, error) { return "/bin/" + path.Base(c.Argv[0]), nil }

// Start is a command that runs until it is killed.
func (r *rig) Start(ctx context.Context, c *broker.Command, gate broker.Gate) (*broker.Process, error) {
	r.gate, r.requests = gate, append(r.requests, fmt.Sprint(c.Argv, c.Hosts, c.Secrets))
	return &broker.Process{Wait: func() broker.Ending {
		<-ctx.Done()
		return broker.Ending{Status: 137}
	}}, nil
}

func spawn(timeout time.Duration) *providerv1.Request {
	return &providerv1.Request{Kind: &providerv1.Request_Spawn{Spawn: &providerv1.Spawn{TimeoutMs: uint32(timeout.Milliseconds())}}}
}

func wait() *providerv1.Request {
	return &providerv1.Request{Kind: &providerv1.Request_Wait{Wait: &providerv1.Wait{}}}
}

func TestGrantBindsTheProgramItsLeadingArgumentsAndItsHosts(t *testing.T) {
	for granted, calls := range map[string]map[string]bool{
		`"argv":["go","test","-race","./a"]`: {
			`"argv":["go","test"]`: true, `"argv":["go","test","-run","X","./b"],"cwd":"dir"`: true,
			`"argv":["go","run","./a"]`: false, `"argv":["go","tests"]`: false, `"argv":["go","test x"]`: false, `"argv":["go"]`: false,
			`"argv":["go","test"],"hosts":["a.example"]`: false,
		},
		`"argv":["git","fetch"],"hosts":["A.example:443","b.example"]`: {
			`"argv":["git","fetch","-p"],"hosts":["https://a.example:443/"]`: true, `"argv":["git","fetch"]`: true,
			`"argv":["git","fetch"],"hosts":["a.example"]`: false, `"argv":["git","fetch"],"hosts":["*.b.example"]`: false,
		},
		`"argv":["sh","-c","ls"]`:               {`"argv":["sh","-c","ls"]`: true, `"argv":["sh","-c","id"]`: false, `"argv":["sh","-c","ls","x"]`: false},
		`"argv":["env","bash","-lc","ls"]`:      {`"argv":["env","bash","-lc","id"]`: false},
		`"argv":["python3"],"stdin":"print(1)"`: {`"argv":["python3"],"stdin":"print(1)"`: true, `"argv":["python3"],"stdin":"print(2)"`: false},
	} {
		inRig(t, func(r *rig) {
			r.grant("p_run", "{"+granted+"}")
			for args, covered := range calls {
				r.must(r.Labels.Clear(call.Principal{ID: r.client}, "test"))
				if got := r.call("p_run", "{"+args+"}"); (got.Outcome == call.Succeeded) != covered || (!covered && got.Outcome != call.Pending) {
					r.Errorf("after %s, %s: %s (%v)", granted, args, got.Outcome, got.Error)
				}
			}
		})
	}
}

func TestBadCommandsAreRefusedBeforeAnyoneIsAsked(t *testing.T) {
	inRig(t, func(r *rig) {
		r.must(os.Symlink("/", r.workspace+"/out"))
		for args, code := range map[string]call.Code{
			`"argv":[]`: call.InvalidArguments, `"argv":["a\u0000"]`: call.InvalidArguments, `"argv":["a","` + strings.Repeat("x", 128<<10) + `"]`: call.TooLarge,
			`"argv":["a"],"cwd":"out"`: call.InvalidArguments, `"argv":["a"],"cwd":"absent"`: call.NotFound, `"argv":["a"],"cwd":"../home"`: call.ProtectedPath,
			`"argv":["a"],"hosts":["*"]`: call.InvalidArguments, `"argv":["a"],"hosts":["*.com"]`: call.InvalidArguments, `"argv":["a"],"hosts":["a.example:0"]`: call.InvalidArguments,
			`"argv":["a"],"hosts":["b.example"],"secrets":{"K":"api-key"}`:     call.SecretRefused,
			`"argv":["a"],"hosts":["api.example"],"secrets":{"K=L":"api-key"}`: call.InvalidArguments,
		} {
			if got := r.call("p_run", "{"+args+"}"); got.Outcome != call.Refused || got.Error.Code != code {
				r.Errorf("%.80s: %v", args, got.Error)
			}
		}
	})
}

func TestACallRunsItsOwnCommandOnceAndNoLongerThanItself(t *testing.T) {
	inRig(t, func(r *rig) {
		r.rules(permitAll)
		r.work = hang
		run, other := r.start("p_run", `{"argv":["a","b"],"hosts":["api.example"]}`), r.start("p_vague", `{}`)
		f := r.sent[0]
		codes := []string{r.sent[1].askLink(spawn(0)).GetError().GetCode(), f.ask(spawn(0)).GetError().GetCode(), f.askLink(wait()).GetError().GetCode(),
			f.askLink(spawn(time.Second)).GetError().GetCode(), f.askLink(spawn(0)).GetError().GetCode(), f.askLink(wait()).GetExit().GetStopped().GetCode()}
		if got := fmt.Sprint(codes, r.requests); got != "[outside_envelope unsupported invalid_request  outside_envelope deadline_exceeded] [[a b] [api.example] map[API_KEY:api-key _9LIVES:9lives]]" {
			r.Errorf("got %s", got)
		}
		f.succeed("")
		r.sent[1].succeed("")
		_, _ = <-run.result, <-other.result

		// A provider that returns early leaves nothing running.
		run = r.start("p_run", `{"argv":["a"]}`)
		r.sent[2].askLink(spawn(0))
		r.sent[2].succeed("")
		r.want(<-run.result, call.Succeeded, "")
		if err := r.gate.Use("GET", &url.URL{}, ""); err == nil {
			r.Error("the ref outlived its call")
		}
	})
}

func TestACommandReachesOnlyItsHostsAndOnlyWhileItsGrantLasts(t *testing.T) {
	inRig(t, func(r *rig) {
		r.rules(`forbid(principal, action, resource) when { context.host == "bad.b.example" };`)
		const args = `{"argv":["a"],"hosts":["a.example:8443","*.b.example"]}`
		grant := r.grant("p_run", args)
		r.must(r.Labels.Clear(call.Principal{ID: r.client}, "test"))
		time.Sleep(time.Until(grant.Expires) - time.Minute)
		r.work = obey
		run := r.start("p_run", args)
		r.sent[1].askLink(spawn(0))
		for host, admitted := range map[[2]string]bool{
			{"a.example", "8443"}: true, {"a.example", ""}: true, {"x.y.b.example", "80"}: true,
			{"a.example", "443"}: false, {"b.example", ""}: false, {"xb.example", ""}: false, {"bad.b.example", "443"}: false,
		} {
			if err := r.gate.Admit(host[0], host[1]); (err == nil) != admitted {
				r.Errorf("%s: %v", host, err)
			}
		}
		to := &url.URL{Scheme: "https", Host: "a.example:8443"}
		if r.must(r.gate.Use("GET", to, "")); r.disk.unsynced.Load() {
			r.Error("a request could leave before its record was synced")
		}
		time.Sleep(time.Until(grant.Expires))
		if r.gate.Use("GET", to, "") == nil {
			r.Error("the ref outlived its grant")
		}
		_, records := r.story(r.want(<-run.result, call.Cancelled, call.Revoked).ID)
		told := ""
		for _, s := range records {
			told += s.Detail.Message + "\n"
		}
		if !strings.Contains(told, `agent-core call p_run --args '{"argv":["a"],"hosts":["*.b.example","a.example:8443","xb.example"]}'`) {
			r.Errorf("the story is:\n%s", told)
		}
	})
}

func TestACommandWithHostsCountsAsHoldingTheWorkspace(t *testing.T) {
	inRig(t, func(r *rig) {
		r.rules(permitAll)
		const offline, online = `{"argv":["a"]}`, `{"argv":["a"],"hosts":["a.example"]}`
		r.want(r.call("p_run", offline), call.Succeeded, "")
		r.want(r.call("p_run", online), call.Succeeded, "")
		r.want(r.call("p_run", offline), call.Succeeded, "")
		r.want(r.call("p_run", online), call.Pending, call.ApprovalPending)

		// This agent has read a stranger's text, and nothing private.
		r.client, r.work = r.addClient("other"), func(f *flight) { f.land(providerv1.Label_LABEL_UNTRUSTED) }
		r.want(r.call("p_vague", `{}`), call.Succeeded, "")
		r.want(r.call("p_run", online), call.Pending, call.ApprovalPending)
	})
}

func (f *flight) land(labels ...providerv1.Label) {
	f.succeed("")
	landing := <-f.landed
	landing.Result.Labels = labels
	f.landed <- landing
}
