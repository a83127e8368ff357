package plugind

import (
	"errors"
	"net"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// InheritedLink returns the socket that the host passed as descriptor 3.
func InheritedLink() (net.Conn, error) {
	const fd = 3
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFSOCK {
		return nil, errors.New("only agent-core-host starts this daemon; run: agent-core up")
	}
	// The copy is close-on-exec, and the original must not reach a provider.
	file := os.NewFile(fd, "link")
	defer file.Close()
	return net.FileConn(file)
}

// onlyConn is a listener with one connection, which closes when that does.
type onlyConn struct {
	net.Conn
	next   chan net.Conn
	closed func()
}

func newOnlyConn(conn net.Conn) *onlyConn {
	l := &onlyConn{Conn: conn, next: make(chan net.Conn, 1)}
	l.closed = sync.OnceFunc(func() { close(l.next) })
	l.next <- l
	return l
}

func (l *onlyConn) Accept() (net.Conn, error) {
	if conn, ok := <-l.next; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l *onlyConn) Close() error {
	l.closed()
	return l.Conn.Close()
}

func (l *onlyConn) Addr() net.Addr { return l.LocalAddr() }
