package egress

import (
	"compress/gzip"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agent-core-system/agent-core-system/src/internal/authority/vault"
	"github.com/agent-core-system/agent-core-system/src/internal/core/audit"
	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
	"github.com/agent-core-system/agent-core-system/src/internal/store"
	"github.com/agent-core-system/agent-core-system/src/sdk/providerv1"
)

const value = "s3cr3t/value+1"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// open returns an egress with no proxy, and a way to edit its store and load it again.
func open(t *testing.T) (e *Egress, edit func(statement string)) {
	t.Helper()
	path, key := t.TempDir()+"/db", make([]byte, 32)
	db := must(store.Open(t.Context(), path, key))
	private, public, _ := audit.GenerateKey()
	log := must(audit.Open(t.Context(), db, must(audit.ParseKey(private, public)), time.Now, func(error) {}))
	t.Cleanup(func() { _, _ = log.Close(), db.Close() })
	e = New(must(vault.Open(t.Context(), db, log, key, time.Now)), nil)
	e.proxy = http.ProxyURL(nil)
	return e, func(statement string) {
		raw := must(sql.Open("sqlite", path))
		defer raw.Close()
		must(raw.ExecContext(t.Context(), statement))
		e.vault = must(vault.Open(t.Context(), db, log, key, time.Now))
	}
}

func serve(t *testing.T, handler http.HandlerFunc) (server *httptest.Server, hits *atomic.Int32) {
	t.Helper()
	hits = &atomic.Int32{}
	server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { hits.Add(1); handler(w, r) }))
	t.Cleanup(server.Close)
	return server, hits
}

func get(url string) *providerv1.HttpRequest {
	return &providerv1.HttpRequest{Method: http.MethodGet, Url: url}
}

func TestOnlyThePublicInternetIsPublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "8.8.8.8 172.32.0.1 100.128.0.1 2606:4700::1 64:ff9b::808:808 2002:808:808::",
		false: "127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 168.63.129.16 224.0.0.1 255.255.255.255 " +
			":: ::1 fe80::1%eth0 fd00:ec2::254 ff02::1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::7f00:1 64:ff9b::a9fe:a9fe 2002:7f00:1::",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if public(netip.MustParseAddr(address)) != want {
				t.Errorf("%s: public is %v", address, !want)
			}
		}
	}
}

func TestPrivateAddressIsDialledOnlyIfTheOperatorNamedIt(t *testing.T) {
	e, _ := open(t)
	server, hits := serve(t, func(http.ResponseWriter, *http.Request) {})
	byName := strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
	e.private = []string{"127.0.0.1:1"}
	for _, target := range []string{server.URL, byName} {
		if _, err := e.Do(t.Context(), "", "", get(target)); !errors.Is(err, call.PrivateAddress) || hits.Load() > 0 {
			t.Errorf("%s: %v", target, err)
		}
	}
	e.private = []string{server.Listener.Addr().String()}
	if _, err := e.Do(t.Context(), "", "", get(server.URL)); err != nil || hits.Load() != 1 {
		t.Errorf("a named host: %v", err)
	}
}

func TestCompanyProxyCarriesPublicRequestsOnly(t *testing.T) {
	e, _ := open(t)
	proxy, hits := serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "via proxy: ", r.URL) })
	e.proxy = http.ProxyURL(must(url.Parse(proxy.URL)))
	e.lookup = func(_ context.Context, _, host string) ([]netip.Addr, error) {
		return map[string][]netip.Addr{"inside.test": {netip.MustParseAddr("10.0.0.1")}}[host], nil
	}
	if reply, err := e.Do(t.Context(), "", "", get("http://outside.test/a")); string(reply.GetBody()) != "via proxy: http://outside.test/a" {
		t.Errorf("got %q (%v)", reply.GetBody(), err)
	}
	if _, err := e.Do(t.Context(), "", "", get("http://inside.test/")); !errors.Is(err, call.PrivateAddress) || hits.Load() != 1 {
		t.Errorf("got %v", err)
	}
}

func TestSecretGoesOnlyToItsHostsAndNeverComesBack(t *testing.T) {
	e, edit := open(t)
	var got atomic.Value
	own, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		key := r.Header.Get("X-Key")
		got.Store(key)
		w.Header().Set("X-Echo", key)
		w.Header().Set("Set-Cookie", "session=1")
		switch r.URL.Path {
		case "/gzip":
			w.Header().Set("Content-Encoding", "gzip")
			zipped := gzip.NewWriter(w)
			_, _ = io.WriteString(zipped, key)
			_ = zipped.Close()
		case "/brotli":
			w.Header().Set("Content-Encoding", "br")
			fmt.Fprint(w, "compressed")
		case "/long":
			fmt.Fprint(w, strings.Repeat(".", maxBody-12), key)
		}
	})
	other, hits := serve(t, func(http.ResponseWriter, *http.Request) {})
	must(e.vault.Set(vault.Secret{Name: "k", Hosts: []string{own.Listener.Addr().String()}, Header: "X-Key: v1 {}"}, value, "test"))

	for _, path := range []string{"/gzip", "/long"} {
		reply := must(e.Do(t.Context(), "", "k", get(own.URL+path)))
		if text := fmt.Sprint(reply.GetHeaders()) + string(reply.GetBody()); got.Load() != "v1 "+value || strings.Contains(text, "s3cr") || strings.Contains(text, "session") {
			t.Errorf("%s: the server got %q, and %.200s came back", path, got.Load(), text)
		}
	}
	if _, err := e.Do(t.Context(), "", "k", get(own.URL+"/brotli")); err == nil {
		t.Error("a body that cannot be scrubbed came back")
	}
	ranged := get(own.URL)
	ranged.Headers = []*providerv1.Header{{Name: "range", Value: "bytes=0-3"}}
	if _, err := e.Do(t.Context(), "", "k", ranged); !errors.Is(err, call.InvalidArguments) {
		t.Errorf("asking for the echo in pieces: %v", err)
	}

	_, elsewhere := e.Do(t.Context(), "", "k", get(other.URL))
	_, otherTenant := e.Do(t.Context(), "other", "k", get(own.URL))
	edit(`UPDATE secrets SET hosts = '127.0.0.1'`)
	_, redirected := e.Do(t.Context(), "", "k", get(other.URL))
	if _, err := e.Do(t.Context(), "", "", get(other.URL)); !errors.Is(err, call.PrivateAddress) {
		t.Errorf("an edited secret named a private host: %v", err)
	}
	for _, err := range []error{elsewhere, otherTenant, redirected, e.vault.Problem()} {
		if !errors.Is(err, call.SecretRefused) || hits.Load() > 0 {
			t.Errorf("got %v", err)
		}
	}
}

func TestLostReplyIsUnknownAndNotRepeated(t *testing.T) {
	e, _ := open(t)
	server, hits := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/drop":
			panic(http.ErrAbortHandler)
		case "/switch":
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n")
			_, _ = io.Copy(io.Discard, conn)
		}
	})
	e.private = []string{server.Listener.Addr().String()}
	must(e.Do(t.Context(), "", "", get(server.URL)))
	if _, err := e.Do(t.Context(), "", "", get(server.URL+"/drop")); !errors.Is(err, call.OutcomeUnknown) || hits.Load() != 2 {
		t.Errorf("got %v after %d requests", err, hits.Load())
	}
	if _, err := e.Do(t.Context(), "", "", get(strings.Replace(server.URL, "127.0.0.1", "127.0.0.1.", 1)+"/switch")); !errors.Is(err, call.OutcomeUnknown) {
		t.Errorf("a switch of protocol: %v", err)
	}

	// HTTP/2 would dial again.
	request := must(newRequest(t.Context(), get(server.URL)))
	dial := must(e.transport("", request)).DialContext
	_ = must(dial(t.Context(), "tcp", request.URL.Host)).Close()
	if _, err := dial(t.Context(), "tcp", request.URL.Host); err == nil {
		t.Error("one request was given a second connection")
	}
}
