package egress

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/agent-core-system/agent-core-system/src/internal/authority/vault"
	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
	"github.com/agent-core-system/agent-core-system/src/internal/hostname"
)

// route is how a request leaves.
type route struct {
	// proxy is empty for a direct connection.
	proxy string
	// onlyPublic checks each address as it is dialled, so that a name cannot
	// change its answer after a check.
	onlyPublic bool
}

var errPrivate = errors.New("a private address")

func (e *Egress) route(ctx context.Context, tenant string, request *http.Request) (route, error) {
	proxy, err := e.proxy(request)
	if err != nil {
		return route{}, call.Errorf(call.Unreachable, "the host's proxy setting is not a URL; the operator must fix HTTPS_PROXY")
	}
	named := e.named(tenant, request.URL)
	if proxy == nil {
		return route{onlyPublic: !named}, nil
	}
	if !named {
		// The proxy does the dialling. A name that only it can resolve is its to judge.
		addresses, _ := e.lookup(ctx, "ip", request.URL.Hostname())
		if slices.ContainsFunc(addresses, func(a netip.Addr) bool { return !public(a) }) {
			return route{}, explain(request.URL, errPrivate, false, nil)
		}
	}
	return route{proxy: proxy.String()}, nil
}

// named reports whether the operator wrote this host, in the settings or on a secret.
// A secret's wildcard does not count, since others may pick names under it.
func (e *Egress) named(tenant string, u *url.URL) bool {
	hosts := slices.Concat(e.private, slices.DeleteFunc(e.vault.Hosts(tenant), func(host string) bool { return strings.Contains(host, "*") }))
	return slices.ContainsFunc(hosts, func(host string) bool { return hostname.Matches(host, u) })
}

func (r route) transport() *http.Transport {
	dialer := &net.Dialer{Timeout: 30 * time.Second}
	if r.onlyPublic {
		dialer.Control = func(_, address string, _ syscall.RawConn) error {
			if dialled, err := netip.ParseAddrPort(address); err != nil || !public(dialled.Addr()) {
				return errPrivate
			}
			return nil
		}
	}
	t := &http.Transport{DialContext: dialer.DialContext, TLSHandshakeTimeout: 30 * time.Second, MaxResponseHeaderBytes: 256 << 10}
	if r.proxy != "" {
		t.Proxy = func(*http.Request) (*url.URL, error) { return url.Parse(r.proxy) }
	}
	return t
}

// explain gives a failed request its code. An error can quote what the server sent.
func explain(to *url.URL, err error, connected bool, scrubbers []*vault.Scrubber) error {
	switch cause := scrub(err.Error(), scrubbers); {
	case errors.Is(err, errPrivate):
		return call.Errorf(call.PrivateAddress, "%.200s has a private, loopback or link-local address; the operator can add %[1]q to egress.private_hosts in agent-core.toml", to.Host)
	case connected:
		return call.Errorf(call.OutcomeUnknown, "the request reached %s, but no whole answer came (%s)", to.Host, cause)
	default:
		return call.Errorf(call.Unreachable, "%s could not be reached (%s); nothing was sent, so check the address and call again", to.Host, cause)
	}
}

// checkReadable refuses a reply that is not HTTP or, if it must be scrubbed, could not be.
func checkReadable(response *http.Response, scrubbed bool) error {
	// After a 101 the body is the bare connection, which no deadline would end.
	if response.StatusCode < http.StatusOK {
		return errors.New("it switched to another protocol")
	}
	// net/http has undone gzip, the only encoding that it asked for.
	if encoding := response.Header.Get("Content-Encoding"); scrubbed && response.Body != http.NoBody && encoding != "" && !strings.EqualFold(encoding, "identity") {
		return errors.New("its body has an encoding that was not asked for, and could not be checked for secrets")
	}
	return nil
}
