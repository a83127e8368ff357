package provider

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/agent-core-system/agent-core-system/src/sdk/providerv1"
)

// Serve runs the provider until the host is done with it. Call it from main.
func Serve(p Provider) {
	if os.Getenv(providerv1.CookieKey) != providerv1.CookieValue {
		fmt.Fprintln(os.Stderr, "This is an agent-core provider, which the host starts. Put it in ~/.agent-core/plugins, then run: agent-core restart")
		os.Exit(2)
	}
	// go-plugin replaces os.Stderr with a pipe that dies with the connection.
	stderr := os.Stderr
	ended := make(chan error, 2)
	go func() {
		const window = 1 << 20
		plugin.Serve(&plugin.ServeConfig{
			HandshakeConfig: plugin.HandshakeConfig{
				ProtocolVersion: providerv1.ProtocolVersion, MagicCookieKey: providerv1.CookieKey, MagicCookieValue: providerv1.CookieValue,
			},
			Plugins: plugin.PluginSet{providerv1.PluginName: &server{provider: p, ended: ended}},
			GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
				return grpc.NewServer(append(options, grpc.MaxRecvMsgSize(providerv1.MaxMessage),
					grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window))...)
			},
			Logger: hclog.New(&hclog.LoggerOptions{Level: hclog.Error, Output: stderr}),
		})
		ended <- nil
	}()
	if err := <-ended; err != nil && !errors.Is(err, io.EOF) && status.Code(err) != codes.Canceled {
		fmt.Fprintln(stderr, err)
		os.Exit(1)
	}
}

type server struct {
	plugin.NetRPCUnsupportedPlugin
	providerv1.UnimplementedProviderServer
	provider Provider
	taken    atomic.Bool
	ended    chan<- error
}

// Session is served once, so nobody who finds the socket later can bring a key of their own.
func (s *server) Session(stream providerv1.Provider_SessionServer) error {
	if s.taken.Swap(true) {
		return status.Error(codes.FailedPrecondition, "a generation has one session")
	}
	s.ended <- serve(s.provider, stream)
	return nil
}

func (s *server) GRPCServer(_ *plugin.GRPCBroker, grpcServer *grpc.Server) error {
	providerv1.RegisterProviderServer(grpcServer, s)
	return nil
}

func (*server) GRPCClient(context.Context, *plugin.GRPCBroker, *grpc.ClientConn) (any, error) {
	return nil, errors.ErrUnsupported
}
