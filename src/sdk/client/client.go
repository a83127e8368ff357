// Package client connects a program to a running host's operator API. Whoever
// can do that is the operator, so a connection must never be handed to an agent.
package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/agent-core-system/agent-core-system/src/sdk/operatorv1"
	"github.com/agent-core-system/agent-core-system/src/sdk/providerv1"
)

// ErrNoHost means that nothing is listening in that home.
var ErrNoHost = errors.New("no host is running")

// Home returns AGENT_CORE_HOME, or ~/.agent-core, as an absolute path.
func Home() (string, error) {
	if home := os.Getenv("AGENT_CORE_HOME"); home != "" {
		return filepath.Abs(home)
	}
	user, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%w; set AGENT_CORE_HOME", err)
	}
	return filepath.Abs(filepath.Join(user, ".agent-core"))
}

// Conn is a connection to one host. It never repeats a request.
type Conn struct {
	operatorv1.OperatorClient
	conn *grpc.ClientConn
}

// Dial connects to the host of a home.
func Dial(ctx context.Context, home string) (*Conn, error) {
	path := filepath.Join(home, "run", "operator.sock")
	probe, err := dialSocket(ctx, path)
	if errors.Is(err, os.ErrPermission) {
		return nil, fmt.Errorf("%w; only the host's own user may operate it", err)
	} else if err != nil {
		return nil, fmt.Errorf("%w in %s; start one with: agent-core up", ErrNoHost, home)
	}
	_ = probe.Close()
	conn, err := grpc.NewClient("passthrough:///operator",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return dialSocket(ctx, path) }),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(2*providerv1.MaxMessage)),
		grpc.WithDisableRetry(),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff: backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, MaxDelay: time.Second}, MinConnectTimeout: 10 * time.Second,
		}),
	)
	if err != nil {
		return nil, err
	}
	return &Conn{operatorv1.NewOperatorClient(conn), conn}, nil
}

// Close ends the connection, and cancels its calls.
func (c *Conn) Close() error { return c.conn.Close() }

// dialSocket reaches a path too long for a socket address through a symlink.
func dialSocket(ctx context.Context, path string) (net.Conn, error) {
	const maxAddress = 100
	if len(path) > maxAddress {
		dir, err := os.MkdirTemp("/tmp", "agent-core")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(dir)
		if err := os.Symlink(path, filepath.Join(dir, "s")); err != nil {
			return nil, err
		}
		path = filepath.Join(dir, "s")
	}
	return new(net.Dialer).DialContext(ctx, "unix", path)
}
