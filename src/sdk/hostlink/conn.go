// Package hostlink is the socket on which a provider asks the host for files and
// processes, and what a host does with a file request once it has allowed it.
// Providers written in Go want package provider instead.
//
// A frame is a 4-byte big-endian length and a protobuf message. Descriptors ride
// on its first byte. A provider sends ProviderMessage, and the host Answer.
package hostlink

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"

	"github.com/agent-core-system/agent-core-system/src/sdk/providerv1"
)

const (
	headerSize = 4
	// patience is how long a peer may leave its socket full before the link is cut.
	patience = 20 * time.Second
)

// Conn carries messages with descriptors. Send is safe for concurrent use, and
// Receive is for one goroutine.
type Conn struct {
	socket  *net.UnixConn
	sending sync.Mutex
}

// Pair returns the two ends of a new socket, both close-on-exec.
func Pair() (a, b *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	unix.CloseOnExec(pair[0])
	unix.CloseOnExec(pair[1])
	return os.NewFile(uintptr(pair[0]), "link"), os.NewFile(uintptr(pair[1]), "link"), nil
}

// New takes over one end of a pair, and closes the file.
func New(end *os.File) (*Conn, error) {
	defer end.Close()
	conn, err := net.FileConn(end)
	if err != nil {
		return nil, err
	}
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, errors.Join(errors.New("the link is not a unix socket"), conn.Close())
	}
	return &Conn{socket: socket}, nil
}

// Send writes a message with copies of the files.
func (c *Conn) Send(message proto.Message, files ...*os.File) error {
	frame, err := proto.MarshalOptions{}.MarshalAppend(make([]byte, headerSize), message)
	if err != nil {
		return err
	}
	if len(frame) > providerv1.MaxMessage {
		return fmt.Errorf("a message is over the limit of %d MiB", providerv1.MaxMessage>>20)
	}
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-headerSize))
	rights, err := rightsOf(files)
	if err != nil {
		return err
	}
	defer runtime.KeepAlive(files)

	c.sending.Lock()
	defer c.sending.Unlock()
	_ = c.socket.SetWriteDeadline(time.Now().Add(patience))
	n, _, err := c.socket.WriteMsgUnix(frame, rights, nil)
	if err == nil && n < len(frame) {
		_, err = c.socket.Write(frame[n:])
	}
	if err != nil {
		_ = c.socket.CloseWrite() // nothing can follow half a frame
	}
	return err
}

// rightsOf avoids File.Fd, which would make a shared pipe blocking.
func rightsOf(files []*os.File) ([]byte, error) {
	if len(files) == 0 {
		return nil, nil
	}
	fds := make([]int, len(files))
	for i, file := range files {
		raw, err := file.SyscallConn()
		if err == nil {
			err = raw.Control(func(fd uintptr) { fds[i] = int(fd) })
		}
		if err != nil {
			return nil, err
		}
	}
	return unix.UnixRights(fds...), nil
}

// Receive reads the next message, and has room for maxFiles descriptors with it.
// With no room, the kernel drops any that were sent.
func (c *Conn) Receive(into proto.Message, maxFiles int) (files []*os.File, err error) {
	var header [headerSize]byte
	var rights []byte
	if maxFiles > 0 {
		rights = make([]byte, unix.CmsgSpace(4*maxFiles))
	}
	n, rightsSize, _, _, err := c.socket.ReadMsgUnix(header[:], rights)
	if err != nil {
		return nil, err
	}
	controls, _ := unix.ParseSocketControlMessage(rights[:rightsSize])
	for _, control := range controls {
		fds, _ := unix.ParseUnixRights(&control)
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "received"))
		}
	}
	if err := c.readBody(header, n, into); err != nil {
		CloseFiles(files)
		return nil, err
	}
	return files, nil
}

func (c *Conn) readBody(header [headerSize]byte, have int, into proto.Message) error {
	if _, err := io.ReadFull(c.socket, header[have:]); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(header[:])
	if size > providerv1.MaxMessage {
		return fmt.Errorf("a message is over the limit of %d MiB", providerv1.MaxMessage>>20)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(c.socket, body); err != nil {
		return err
	}
	return proto.Unmarshal(body, into)
}

// CloseWrite gives the peer an end of file, and leaves Receive working.
func (c *Conn) CloseWrite() error { return c.socket.CloseWrite() }

// Close ends the link.
func (c *Conn) Close() error { return c.socket.Close() }

// CloseFiles closes each file.
func CloseFiles(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
