package plugind

import (
	"errors"
	"net"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/agent-core-system/agent-core-system/src/sdk/hostlink"
)

// InheritedLinks returns the sockets that the host passed as descriptors 3 and 4.
func InheritedLinks() (link net.Conn, side *hostlink.Conn, err error) {
	const linkFD, sideFD = 3, 4
	for _, fd := range []int{linkFD, sideFD} {
		var stat unix.Stat_t
		if err := unix.Fstat(fd, &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFSOCK {
			return nil, nil, errors.New("only agent-core-host starts this daemon; run: agent-core up")
		}
	}
	// The copies are close-on-exec, and the originals must not reach a launcher.
	file := os.NewFile(linkFD, "link")
	defer file.Close()
	link, linkErr := net.FileConn(file)
	side, sideErr := hostlink.New(os.NewFile(sideFD, "side"))
	return link, side, errors.Join(linkErr, sideErr)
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
