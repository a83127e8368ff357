package broker_test

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
	"github.com/agent-core-system/agent-core-system/src/sdk/providerv1"
)

func (*rig) CheckSecret(string, string, *url.URL) error { return nil }

func (*rig) Scrub(text string) string { return text }

// Do is a web on which ?status=N&to=URL redirects.
func (r *rig) Do(_ context.Context, _, secret string, request *providerv1.HttpRequest) (*providerv1.HttpResponse, error) {
	if r.disk.unsynced.Load() {
		r.Error("a request left before its record was synced")
	}
	u, _ := url.Parse(request.GetUrl())
	r.requests = append(r.requests, strings.TrimSpace(fmt.Sprint(request.GetMethod(), " ", u.Host, " ", len(request.GetHeaders()), " ", secret)))
	response := &providerv1.HttpResponse{Status: 200}
	if _, err := fmt.Sscan(u.Query().Get("status"), &response.Status); err == nil {
		response.Headers = []*providerv1.Header{{Name: "Location", Value: u.Query().Get("to")}}
	}
	return response, nil
}

func (f *flight) http(method, url string) *providerv1.Answer {
	request := &providerv1.HttpRequest{Method: method, Url: url, Headers: []*providerv1.Header{{Name: "Cookie", Value: "c"}}}
	return f.ask(&providerv1.Request{Kind: &providerv1.Request_Http{Http: request}})
}

const permitTwoHosts = `permit(principal, action, resource) when { ["", "a.example", "b.example"].contains(context.host) };
	forbid(principal, action, resource) when { context.args has url && context.args.url like "https://a.example/admin*" };`

func TestRefAllowsOnlyItsEnvelopesHostsAndMethods(t *testing.T) {
	inRig(t, func(r *rig) {
		r.rules(permitTwoHosts)
		r.work = hang
		fetch, other := r.start("p_fetch", `{"url":"https://a.example"}`), r.start("p_vague", `{}`)
		f := r.sent[0]
		stolen := &providerv1.Request{AuthorityRef: f.claims.GetAuthorityRefs()[0], Kind: &providerv1.Request_Http{Http: &providerv1.HttpRequest{Method: "GET", Url: "https://a.example"}}}
		for i, c := range []struct {
			answer *providerv1.Answer
			want   call.Code
		}{
			{f.http("GET", "https://A.example/other/path"), ""},
			{f.http("GET", "https://b.example"), call.OutsideEnvelope},
			{f.http("POST", "https://a.example"), call.OutsideEnvelope},
			{f.http("GET", "file://a.example/etc/passwd"), call.InvalidArguments},
			{r.sent[1].http("GET", "https://a.example"), call.OutsideEnvelope},
			{r.sent[1].ask(stolen), call.Unauthorized},
		} {
			if got := c.answer.GetError().GetCode(); got != string(c.want) {
				r.Errorf("request %d got %q, want %q", i, got, c.want)
			}
		}
		r.rules(forbidAll)
		if got := f.http("GET", "https://a.example").GetError().GetCode(); got != string(call.Revoked) || len(r.requests) != 1 {
			r.Errorf("after a change of policy got %q, and these were sent: %q", got, r.requests)
		}
		f.succeed("done")
		r.sent[1].succeed("done")
		<-other.result
		if kinds, _ := r.story((<-fetch.result).ID); kinds != "issued used used used used finished" {
			r.Errorf("the story is %q", kinds)
		}
	})
}

func TestRedirectIsJudgedAgainAndCarriesNoCredential(t *testing.T) {
	redirect := func(from string, status int, to string) string {
		return fmt.Sprintf("https://%s.example/?status=%d&to=%s", from, status, url.QueryEscape(to))
	}
	for _, c := range []struct {
		method, url, sent string
		status            uint32
	}{
		{"GET", redirect("a", 302, "/moved"), "[GET a.example 1 key GET a.example 1 key]", 200},
		{"GET", redirect("a", 302, redirect("b", 302, "https://a.example")), "[GET a.example 1 key GET b.example 0 GET a.example 0]", 200},
		{"GET", redirect("a", 302, "http://a.example"), "[GET a.example 1 key GET a.example 0]", 200},
		{"GET", redirect("a", 302, "https://c.example"), "[GET a.example 1 key]", 302},
		{"GET", redirect("a", 302, "file://a.example/x"), "[GET a.example 1 key]", 302},
		{"GET", redirect("a", 302, "/admin"), "[GET a.example 1 key]", 302},
		{"POST", redirect("a", 307, "/again"), "[POST a.example 1 key]", 307},
		{"POST", redirect("a", 303, "/made"), "[POST a.example 1 key GET a.example 1 key]", 200},
	} {
		inRig(t, func(r *rig) {
			r.rules(permitTwoHosts)
			r.work = hang
			r.start("p_fetch", fmt.Sprintf(`{"url":%q,"method":%q,"secret":"key"}`, c.url, c.method))
			if answer := r.sent[0].http(c.method, c.url); answer.GetHttp().GetStatus() != c.status || fmt.Sprint(r.requests) != c.sent {
				r.Errorf("%s %s: got %v after %v", c.method, c.url, answer, r.requests)
			}
			r.sent[0].succeed("done")
		})
	}
}

func TestGrantKeepsToItsMethodAndSecret(t *testing.T) {
	inRig(t, func(r *rig) {
		r.grant("p_fetch", `{"url":"https://a.example/1","secret":"key"}`)
		r.want(r.call("p_fetch", `{"url":"https://a.example/2","secret":"key","method":"GET"}`), call.Succeeded, "")
		r.want(r.call("p_fetch", `{"url":"https://a.example/2","secret":"key","method":"DELETE"}`), call.Pending, call.ApprovalPending)
		r.want(r.call("p_fetch", `{"url":"https://a.example/2","secret":"admin"}`), call.Pending, call.ApprovalPending)
		r.want(r.call("p_fetch", `{"url":"https://a.example/2","method":"delete"}`), call.Refused, call.InvalidArguments)
		r.want(r.call("p_fetch", `{"url":"https://[::1%25.a.example]/"}`), call.Refused, call.InvalidArguments)
	})
}
