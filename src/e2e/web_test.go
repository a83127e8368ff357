package e2e

import (
	"compress/gzip"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
)

const webToken = "real/Token+0123456789abcdef"

// web stands in for the internet: one TLS server for every name under example.com,
// behind a company proxy with its own CA. So no name is ever looked up.
type web struct {
	api, proxy *httptest.Server
	// released lets /stream finish.
	released chan struct{}

	mu   sync.Mutex
	seen []string
}

// newWeb writes its CA to dir/ca.pem, and serves the repositories in dir/git.
func newWeb(dir string) (w *web, env []string) {
	w = &web{released: make(chan struct{}, 100)}
	routes := http.NewServeMux()
	routes.HandleFunc("/whoami", func(out http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+webToken {
			http.Error(out, "stranger at "+r.Host, http.StatusUnauthorized)
			return
		}
		http.SetCookie(out, &http.Cookie{Name: "session", Value: "s"})
		fmt.Fprintln(out, "friend at", r.Host)
	})
	routes.HandleFunc("/echo", func(out http.ResponseWriter, r *http.Request) {
		sent := r.Header.Get("Authorization")
		out.Header().Set("X-Echo", sent)
		out.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(out)
		defer packed.Close()
		for _, letter := range "echo " + sent + " " + base64.StdEncoding.EncodeToString([]byte(sent)) + "\n" {
			fmt.Fprint(packed, string(letter))
			_, _ = packed.Flush(), http.NewResponseController(out).Flush()
		}
	})
	routes.HandleFunc("/stream", func(out http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(out, "data: first")
		_ = http.NewResponseController(out).Flush()
		select {
		case <-w.released:
			fmt.Fprintln(out, "data: second")
		case <-r.Context().Done():
		}
	})
	routes.HandleFunc("/release", func(http.ResponseWriter, *http.Request) { w.released <- struct{}{} })
	routes.HandleFunc("/git/", func(out http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != webToken {
			out.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			out.WriteHeader(http.StatusUnauthorized)
			return
		}
		git, _ := exec.LookPath("git")
		backend := &cgi.Handler{Path: git, Args: []string{"-c", "safe.directory=*", "http-backend"}, Root: "/git", Env: []string{"GIT_PROJECT_ROOT=" + dir + "/git", "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=agent"}}
		backend.ServeHTTP(out, r)
	})
	w.api = httptest.NewTLSServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		w.seen = append(w.seen, fmt.Sprint(r.Host, r.URL, r.Header))
		w.mu.Unlock()
		routes.ServeHTTP(out, r)
	}))
	w.proxy = httptest.NewServer(http.HandlerFunc(w.tunnel))
	_ = os.WriteFile(dir+"/ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: w.api.Certificate().Raw}), 0o644)
	return w, []string{"HTTPS_PROXY=" + w.proxy.URL, "SSL_CERT_FILE=" + dir + "/ca.pem"}
}

func (w *web) tunnel(out http.ResponseWriter, r *http.Request) {
	server, err := new(net.Dialer).DialContext(r.Context(), "tcp", w.api.Listener.Addr().String())
	if err != nil {
		return
	}
	defer server.Close()
	client, _, err := http.NewResponseController(out).Hijack()
	if err != nil {
		return
	}
	fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		defer client.Close()
		_, _ = io.Copy(client, server)
	}()
	_, _ = io.Copy(server, client)
}

// requests is all that has arrived, a line each.
func (w *web) requests() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(w.seen, "\n")
}

func (w *web) close() {
	w.api.CloseClientConnections()
	w.api.Close()
	w.proxy.Close()
}
