package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/agent-core-system/agent-core-system/src/internal/substrate/substratev1"
	"github.com/agent-core-system/agent-core-system/src/sdk/providerv1"
)

const (
	missedChecks = 3
	// exitGrace is how long a provider has to exit by itself once its session ends.
	exitGrace = 300 * time.Millisecond
)

// runGeneration runs the program once. The cause of its end goes to the operator
// as it is, so it quotes nothing that the provider said.
func (p *supervised) runGeneration(ctx context.Context, generation uint64) (ready bool, cause error) {
	if err := p.admits(); err != nil {
		return false, err
	}
	program, err := openProgram(p.start.GetPath(), p.update(func(*substratev1.Plugin) {}).GetSha256())
	if err != nil {
		return false, err
	}
	defer program.file.Close()
	p.update(func(f *substratev1.Plugin) { f.Sha256 = program.sha256 })

	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	slow := time.AfterFunc(p.StartTimeout, func() {
		end(fmt.Errorf("it was not ready within %s; check that it is a provider, or raise -startup-timeout", p.StartTimeout))
	})
	defer slow.Stop()

	proc := &process{supervised: p, generation: generation, program: program}
	defer proc.cleanUp()
	// Killing the process is what unblocks go-plugin, which takes no context.
	context.AfterFunc(ctx, func() { proc.stop(exitGrace) })
	conn, release, err := p.connect(proc)
	defer release()
	if err != nil {
		proc.stop(exitGrace)
		return false, cmp.Or(context.Cause(ctx), proc.startError, fmt.Errorf("it is not a provider: it did not complete the handshake (%s); remove it, or build it with the SDK", proc.ending()))
	}
	p.update(func(f *substratev1.Plugin) { f.Pid = int32(proc.running.PID()) })

	var advertised atomic.Bool
	var helpers sync.WaitGroup
	helpers.Go(func() { end(p.checkHealth(ctx, conn)) })
	helpers.Go(func() {
		select {
		case <-proc.running.Done():
			// Let what was already sent arrive.
			time.AfterFunc(exitGrace/3, func() { end(proc.ended()) })
		case <-ctx.Done():
		}
	})
	err = p.relay(ctx, conn, generation, program.sha256, func() {
		if slow.Stop(); !advertised.Swap(true) {
			p.update(func(f *substratev1.Plugin) { f.State = "ready" })
		}
	})
	if status.Code(err) == codes.ResourceExhausted {
		end(fmt.Errorf("it sent a message over %d MiB; make it return less", providerv1.MaxMessage>>20))
	}
	proc.stop(exitGrace)
	end(proc.ended())
	helpers.Wait()
	return advertised.Load(), context.Cause(ctx)
}

// connect starts the process and does go-plugin's handshake.
func (p *supervised) connect(proc *process) (conn *grpc.ClientConn, release func(), err error) {
	const window = 1 << 20
	client := plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig: plugin.HandshakeConfig{
			ProtocolVersion: providerv1.ProtocolVersion, MagicCookieKey: providerv1.CookieKey, MagicCookieValue: providerv1.CookieValue,
		},
		Plugins: plugin.PluginSet{},
		RunnerFunc: func(_ hclog.Logger, cmd *exec.Cmd, socketDir string) (runner.Runner, error) {
			proc.env, proc.dir = cmd.Env, socketDir
			return proc, nil
		},
		// Relative names keep socket addresses short, wherever the runtime directory is.
		UnixSocketConfig:    &plugin.UnixSocketConfig{TempDir: "."},
		SkipHostEnv:         true,
		AllowedProtocols:    []plugin.Protocol{plugin.ProtocolGRPC},
		GRPCBrokerMultiplex: true,
		StartTimeout:        p.StartTimeout + time.Second,
		GRPCDialOptions: []grpc.DialOption{
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(providerv1.MaxMessage)),
			grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window),
		},
		Logger: hclog.New(&hclog.LoggerOptions{Level: hclog.Off}),
		Stderr: p.newOutput(), SyncStdout: p.newOutput(), SyncStderr: p.newOutput(),
	})
	protocol, err := client.Client()
	if err != nil {
		return nil, func() {}, err
	}
	return protocol.(*plugin.GRPCClient).Conn, client.Kill, nil
}

// relay passes messages both ways until the session ends.
func (p *supervised) relay(ctx context.Context, conn *grpc.ClientConn, generation uint64, sha256 string, advertised func()) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := providerv1.NewProviderClient(conn).Session(ctx)
	if err != nil {
		return err
	}
	route := p.Routes.Open(p.id, generation)
	defer route.Close()
	go route.Pump(ctx, stream.Send)
	p.emit(&substratev1.Event{Provider: p.id, Generation: generation, Kind: &substratev1.Event_Started{Started: &substratev1.Started{Sha256: sha256}}})
	for {
		message, err := stream.Recv()
		if err != nil {
			return err
		}
		// A result is passed on before it ends the call, so a drain cannot lose
		// it; a descriptor after, so whoever hears of it finds its routes.
		if message.GetAdvertise() != nil {
			route.Observe(message)
			advertised()
		}
		p.emit(&substratev1.Event{Provider: p.id, Generation: generation, Kind: &substratev1.Event_Message{Message: message}})
		if message.GetResult() != nil {
			route.Observe(message)
		}
	}
}

// checkHealth returns when the provider has stopped answering, or ctx ends.
func (p *supervised) checkHealth(ctx context.Context, conn *grpc.ClientConn) error {
	health := grpc_health_v1.NewHealthClient(conn)
	for missed := 0; missed < missedChecks; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(p.HealthInterval):
		}
		check, cancel := context.WithTimeout(ctx, p.HealthTimeout)
		reply, _ := health.Check(check, &grpc_health_v1.HealthCheckRequest{Service: plugin.GRPCServiceName})
		cancel()
		if missed++; reply.GetStatus() == grpc_health_v1.HealthCheckResponse_SERVING {
			missed = 0
		}
	}
	return errors.New("it stopped answering health checks, and was killed; see agent-core logs")
}
