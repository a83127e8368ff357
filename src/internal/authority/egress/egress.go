// Package egress makes one HTTP request on a provider's behalf, and adds the
// credential that the provider never sees. It must never follow a redirect, send
// a request twice, or dial an address that it has not checked.
package egress

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/agent-core-system/agent-core-system/src/internal/authority/hostname"
	"github.com/agent-core-system/agent-core-system/src/internal/authority/vault"
	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
	"github.com/agent-core-system/agent-core-system/src/internal/version"
	"github.com/agent-core-system/agent-core-system/src/sdk/providerv1"
)

// Limits on one exchange.
const (
	maxBody    = 8 << 20
	maxHeaders = 100
)

// Egress is safe for concurrent use.
type Egress struct {
	vault *vault.Vault
	// private is the hosts that may have a private address.
	private []string
	proxy   func(*http.Request) (*url.URL, error)
	lookup  func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// New honours HTTPS_PROXY, HTTP_PROXY, NO_PROXY and SSL_CERT_FILE.
func New(secrets *vault.Vault, privateHosts []string) *Egress {
	return &Egress{vault: secrets, private: privateHosts, proxy: http.ProxyFromEnvironment, lookup: net.DefaultResolver.LookupNetIP}
}

// CheckSecret reports why a secret may not go to a URL.
func (e *Egress) CheckSecret(tenant, name string, to *url.URL) error {
	return e.vault.Check(tenant, name, to)
}

// Scrub masks the secrets in text.
func (e *Egress) Scrub(text string) string { return e.vault.Scrubber().Scrub(text) }

// Do sends the request, with the secret if one is named. After an error whose
// code is not outcome_unknown, nothing was sent.
func (e *Egress) Do(ctx context.Context, tenant, secret string, wanted *providerv1.HttpRequest) (*providerv1.HttpResponse, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := newRequest(ctx, wanted)
	if err != nil {
		return nil, err
	}
	// From before and after, so that a secret rotated meanwhile is still known.
	before := e.vault.Scrubber()
	if secret != "" {
		if err := e.vault.Apply(tenant, secret, request); err != nil {
			return nil, err
		}
	}
	transport, err := e.transport(tenant, request)
	if err != nil {
		return nil, err
	}
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	scrubbers := slices.Compact([]*vault.Scrubber{before, e.vault.Scrubber()})
	if err == nil {
		defer response.Body.Close()
		var reply *providerv1.HttpResponse
		if reply, err = readResponse(response, scrubbers); err == nil {
			return reply, nil
		}
	}
	if refusal, ours := errors.AsType[*call.Error](err); ours {
		return nil, refusal
	}
	// An error can quote what the server sent.
	cause := scrub(err.Error(), scrubbers)
	if connected.Load() {
		return nil, call.Errorf(call.OutcomeUnknown, "the request reached %s, but no whole answer came (%s)", request.URL.Host, cause)
	}
	return nil, call.Errorf(call.Unreachable, "%s could not be reached (%s); nothing was sent, so check the address and call again", request.URL.Host, cause)
}

// hostsOwn is the headers that would change where a request goes, or let a
// secret come back in a form that cannot be scrubbed.
var hostsOwn = regexp.MustCompile(`(?i)^(host|connection|upgrade|te|trailer|transfer-encoding|content-length|expect|proxy-.*|accept-encoding|range|x-http-method.*|x-method-override)$`)

func newRequest(ctx context.Context, wanted *providerv1.HttpRequest) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, wanted.GetMethod(), wanted.GetUrl(), bytes.NewReader(wanted.GetBody()))
	if err != nil {
		return nil, call.Errorf(call.InvalidArguments, "%.300v; check the method and the URL", err)
	}
	// As policy saw it: "LOCALHOST." would go to a proxy, or to DNS.
	name, port := request.URL.Hostname(), request.URL.Port()
	request.URL.Host = strings.TrimSuffix(net.JoinHostPort(strings.TrimSuffix(strings.ToLower(name), "."), port), ":")
	request.Host = request.URL.Host
	if len(wanted.GetBody()) > maxBody || len(wanted.GetHeaders()) > maxHeaders {
		return nil, call.Errorf(call.TooLarge, "a request has at most %d headers and %d MiB of body; send less", maxHeaders, maxBody>>20)
	}
	for _, header := range wanted.GetHeaders() {
		if name := header.GetName(); !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(header.GetValue()) || hostsOwn.MatchString(name) {
			return nil, call.Errorf(call.InvalidArguments, "the header %.80q is malformed, or is one that only the host sets; leave it out", name)
		}
		request.Header.Add(header.GetName(), header.GetValue())
	}
	if request.UserAgent() == "" {
		request.Header.Set("User-Agent", "agent-core/"+version.Version)
	}
	return request, nil
}

// transport is made for one request: on a reused connection net/http would
// repeat a request whose reply was lost.
func (e *Egress) transport(tenant string, request *http.Request) (*http.Transport, error) {
	proxy, err := e.proxy(request)
	if err != nil {
		return nil, call.Errorf(call.Unreachable, "the host's proxy setting is not a URL; the operator must fix HTTPS_PROXY")
	}
	dialer := &net.Dialer{Timeout: 30 * time.Second}
	switch {
	case e.named(tenant, request.URL):
	case proxy == nil:
		// On the address being dialled, so that a name cannot change its answer after a check.
		dialer.Control = func(_, address string, _ syscall.RawConn) error {
			if dialled, err := netip.ParseAddrPort(address); err != nil || !public(dialled.Addr()) {
				return refusePrivate(request.URL)
			}
			return nil
		}
	default:
		// The proxy does the dialling. A name that only it can resolve is its to judge.
		addresses, _ := e.lookup(request.Context(), "ip", request.URL.Hostname())
		if slices.ContainsFunc(addresses, func(a netip.Addr) bool { return !public(a) }) {
			return nil, refusePrivate(request.URL)
		}
	}
	// Over HTTP/2 net/http dials again after a reset, though the server may have acted.
	var dialled atomic.Bool
	dialOnce := func(ctx context.Context, network, address string) (net.Conn, error) {
		if dialled.Swap(true) {
			return nil, errors.New("the server reset the request")
		}
		return dialer.DialContext(ctx, network, address)
	}
	return &http.Transport{
		Proxy: http.ProxyURL(proxy), DialContext: dialOnce, DisableKeepAlives: true, ForceAttemptHTTP2: true,
		TLSHandshakeTimeout: 30 * time.Second, MaxResponseHeaderBytes: 256 << 10,
	}, nil
}

// named reports whether the operator wrote this host, in the settings or on a secret.
// A secret's wildcard does not count, since others may pick names under it.
func (e *Egress) named(tenant string, u *url.URL) bool {
	hosts := slices.Concat(e.private, slices.DeleteFunc(e.vault.Hosts(tenant), func(host string) bool { return strings.Contains(host, "*") }))
	return slices.ContainsFunc(hosts, func(host string) bool { return hostname.Matches(host, u) })
}

func refusePrivate(u *url.URL) error {
	return call.Errorf(call.PrivateAddress, "%.200s has a private, loopback or link-local address; the operator can add %[1]q to egress.private_hosts in agent-core.toml", u.Host)
}

func readResponse(response *http.Response, scrubbers []*vault.Scrubber) (*providerv1.HttpResponse, error) {
	// After a 101 the body is the bare connection, which no deadline would end.
	if response.StatusCode < http.StatusOK {
		return nil, errors.New("it switched to another protocol")
	}
	raw, err := io.ReadAll(io.LimitReader(response.Body, maxBody+1))
	if err != nil {
		return nil, err
	}
	// net/http has undone gzip, the only encoding that it asked for.
	if encoding := response.Header.Get("Content-Encoding"); len(raw) > 0 && encoding != "" && !strings.EqualFold(encoding, "identity") {
		return nil, errors.New("its body has an encoding that was not asked for, and could not be checked for secrets")
	}
	reply := &providerv1.HttpResponse{Status: uint32(response.StatusCode), Body: []byte(scrub(string(raw), scrubbers)), Truncated: len(raw) > maxBody}
	if reply.GetTruncated() {
		// The cut may have left the start of a secret.
		for _, s := range scrubbers {
			reply.Body = reply.Body[:max(len(reply.Body)-s.Longest, 0)]
		}
	}
	for _, name := range slices.Sorted(maps.Keys(response.Header)) {
		// A session cookie is a credential too.
		if name == "Set-Cookie" {
			continue
		}
		for _, value := range response.Header[name] {
			reply.Headers = append(reply.Headers, &providerv1.Header{Name: scrub(name, scrubbers), Value: strings.ToValidUTF8(scrub(value, scrubbers), "\uFFFD")})
		}
	}
	return reply, nil
}

func scrub(text string, scrubbers []*vault.Scrubber) string {
	for _, s := range scrubbers {
		text = s.Scrub(text)
	}
	return text
}
