// Package socket makes unix sockets that only their owner's user can use. It
// must never accept a peer that it could not identify.
package socket

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
)

// Peer is the process at the other end, as the kernel reports it.
type Peer struct{ UID, PID int }

// Listen replaces whatever is at path, so the caller must hold its directory's
// lock. Peers of another user are dropped, and so are those that admit refuses.
func Listen(ctx context.Context, path string, admit func(Peer) bool) (net.Listener, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	address, done, err := short(path)
	if err != nil {
		return nil, err
	}
	defer done()
	inner, err := new(net.ListenConfig).Listen(ctx, "unix", address)
	if err != nil {
		return nil, err
	}
	l := &listener{UnixListener: inner.(*net.UnixListener), path: path, uid: os.Geteuid(), admit: admit}
	l.SetUnlinkOnClose(false)
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// Dial connects to path, however long it is.
func Dial(ctx context.Context, path string) (net.Conn, error) {
	address, done, err := short(path)
	if err != nil {
		return nil, err
	}
	defer done()
	return new(net.Dialer).DialContext(ctx, "unix", address)
}

// short returns a name for path that fits a socket address, good until done.
func short(path string) (address string, done func(), err error) {
	const maxAddress = 100
	if len(path) <= maxAddress {
		return path, func() {}, nil
	}
	target, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return "", nil, err
	}
	dir, err := os.MkdirTemp("/tmp", "agent-core")
	if err != nil {
		return "", nil, err
	}
	done = func() { _ = os.RemoveAll(dir) }
	if err := os.Symlink(target, filepath.Join(dir, "d")); err != nil {
		done()
		return "", nil, err
	}
	return filepath.Join(dir, "d", filepath.Base(path)), done, nil
}

type listener struct {
	*net.UnixListener
	path  string
	uid   int
	admit func(Peer) bool
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		conn, err := l.AcceptUnix()
		if err != nil {
			return nil, err
		}
		if peer, err := identify(conn); err == nil && peer.UID == l.uid && l.admit(peer) {
			return conn, nil
		}
		_ = conn.Close()
	}
}

func (l *listener) Close() error {
	err := l.UnixListener.Close()
	if err == nil {
		_ = os.Remove(l.path)
	}
	return err
}

func identify(conn *net.UnixConn) (peer Peer, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return Peer{}, err
	}
	if controlErr := raw.Control(func(fd uintptr) { peer, err = peerOf(int(fd)) }); controlErr != nil {
		return Peer{}, controlErr
	}
	return peer, err
}
