package proxy

import (
	"crypto/subtle"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
	"github.com/agent-core-system/agent-core-system/src/internal/hostname"
)

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	from := r.Context().Value(originKey{}).(origin)
	if from.proxied && !p.loggedIn(r) {
		w.Header().Set("Proxy-Authenticate", `Basic realm="agent-core"`)
		http.Error(w, "agent-core: use the whole of HTTPS_PROXY, with its password", http.StatusProxyAuthRequired)
		return
	}
	to, err := destination(from, r)
	if err == nil {
		err = p.admitHost(to.Hostname(), hostname.PortOf(to))
	}
	switch {
	case err != nil:
		refuse(w, err)
	case r.Method == http.MethodConnect:
		p.tunnel(w, origin{name: to.Hostname(), port: hostname.PortOf(to)})
	default:
		p.whileOpen(func() { p.forward(w, r, to) })
	}
}

func (p *Proxy) loggedIn(r *http.Request) bool {
	_, password, _ := (&http.Request{Header: http.Header{"Authorization": r.Header["Proxy-Authorization"]}}).BasicAuth()
	return subtle.ConstantTimeCompare([]byte(password), []byte(p.password)) == 1
}

// destination is the one URL that is judged, recorded and dialled.
func destination(from origin, r *http.Request) (*url.URL, error) {
	to := &url.URL{Scheme: "http", Host: r.Host, Path: r.URL.Path, RawPath: r.URL.RawPath, RawQuery: r.URL.RawQuery, ForceQuery: r.URL.ForceQuery}
	if from.secure || (from.proxied && r.URL.Scheme == "https") {
		to.Scheme = "https"
	}
	name, port := hostname.Fold(to.Hostname()), to.Port()
	to.Host = hostname.Join(name, port)
	if !from.proxied && (r.Method == http.MethodConnect || hostname.PortOf(to) != from.port || (from.name != "" && name != from.name)) {
		return nil, errMismatch
	}
	return to, nil
}

func (p *Proxy) tunnel(w http.ResponseWriter, to origin) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
	p.admit(conn, io.MultiReader(strings.NewReader(string(early)), conn), to)
}

func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, to *url.URL) {
	out := &http.Request{Method: r.Method, URL: to, Header: endToEnd(r.Header), Body: r.Body, ContentLength: r.ContentLength}
	out.Header.Set("User-Agent", r.UserAgent()) // empty keeps Go's own away
	_ = http.NewResponseController(w).EnableFullDuplex()
	var response *http.Response
	var err error = call.Errorf(call.Unsupported, "%s was asked for a WebSocket, and only plain HTTP requests can leave a sandbox; use its HTTP API", to.Host)
	if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		err = p.gate.Use(r.Method, to, strings.Join(p.forwarder.Secrets(out), ", "))
	}
	if err == nil {
		response, err = p.forwarder.Forward(r.Context(), out)
	}
	if err != nil {
		p.gate.Failed(r.Method, to, err)
		refuse(w, err)
		return
	}
	defer response.Body.Close()
	w.Header()["Content-Type"], w.Header()["Date"] = nil, nil // net/http would make these up
	maps.Copy(w.Header(), endToEnd(response.Header))
	w.WriteHeader(response.StatusCode)
	stream := flushing{w}
	_, _ = stream.Write(nil)
	if _, err := io.Copy(stream, response.Body); err != nil {
		panic(http.ErrAbortHandler) // a cut reply must not look whole
	}
}

// flushing passes each piece on as it comes.
type flushing struct{ http.ResponseWriter }

func (f flushing) Write(data []byte) (n int, err error) {
	if len(data) > 0 {
		n, err = f.ResponseWriter.Write(data)
	}
	return n, errors.Join(err, http.NewResponseController(f.ResponseWriter).Flush())
}

// endToEnd leaves out the headers that concern one connection.
func endToEnd(header http.Header) http.Header {
	kept := header.Clone()
	for name := range strings.SplitSeq(strings.Join(header["Connection"], ",")+",Connection,Keep-Alive,Proxy-Connection,Proxy-Authorization,Proxy-Authenticate,TE,Trailer,Transfer-Encoding,Upgrade,Expect,Alt-Svc", ",") {
		kept.Del(strings.TrimSpace(name))
	}
	return kept
}

func refuse(w http.ResponseWriter, err error) {
	status := http.StatusForbidden
	if errors.Is(err, call.Unreachable) || errors.Is(err, call.OutcomeUnknown) {
		status = http.StatusBadGateway
	}
	w.Header().Set("Connection", "close")
	http.Error(w, "agent-core: "+call.AsError(err).Error(), status)
}
