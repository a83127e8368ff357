package proxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"net"
	"time"

	"github.com/agent-core-system/agent-core-system/src/internal/core/call"
	"github.com/agent-core-system/agent-core-system/src/internal/hostname"
)

// origin is where a connection leads, as far as is known before its requests.
type origin struct {
	// proxied is a connection to the proxy as such, on which each request names its own.
	proxied bool
	// name is empty until TLS or CONNECT gives it.
	name, port string
	secure     bool
}

type originKey struct{}

// connection is one whose first bytes may have been looked at.
type connection struct {
	net.Conn
	source io.Reader
	origin origin
}

func (c *connection) Read(into []byte) (int, error) { return c.source.Read(into) }

// admit ends TLS, if that is what the program speaks, and hands over what is inside.
func (p *Proxy) admit(conn net.Conn, source io.Reader, to origin) {
	const tlsHandshake = 0x16
	defer context.AfterFunc(p.open, func() { _ = conn.Close() })()
	_ = conn.SetDeadline(time.Now().Add(patience))
	buffered := bufio.NewReader(source)
	ready := &connection{conn, buffered, to}
	first, err := buffered.Peek(1)
	if err == nil && first[0] == tlsHandshake {
		ready, err = p.handshake(ready)
	}
	if err != nil {
		_ = conn.Close()
		return
	}
	_ = conn.SetDeadline(time.Time{})
	p.arrived.add(ready)
}

func (p *Proxy) handshake(outer *connection) (*connection, error) {
	to := outer.origin
	inner := tls.Server(outer, &tls.Config{
		NextProtos: []string{"http/1.1"}, SessionTicketsDisabled: true,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			// An address is never sent as a server name.
			name := cmp.Or(hostname.Fold(hello.ServerName), to.name, "127.0.0.1")
			if to.name != "" && name != to.name {
				return nil, errMismatch
			}
			if err := p.admitHost(name, to.port); err != nil {
				return nil, err
			}
			to.name, to.secure = name, true
			return p.authority.leaf(name)
		},
	})
	err := inner.HandshakeContext(p.open)
	return &connection{inner, inner, to}, err
}

var errMismatch = call.Errorf(call.OutsideEnvelope, "the request names another host than its connection was made to; make it to that host")

// admitHost asks the gate about a name, once it is known to be one.
func (p *Proxy) admitHost(name, port string) (err error) {
	if parsed, err := hostname.Parse(name); err != nil || hostname.Name(parsed) != name || name[0] == '*' {
		return call.Errorf(call.InvalidArguments, "%.100q is not a host; check the URL", name)
	}
	err = call.Errorf(call.CallCancelled, "the call has ended")
	p.whileOpen(func() { err = p.gate.Admit(name, port) })
	return err
}
