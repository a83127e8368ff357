package substrate

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"github.com/agent-core-system/agent-core-system/src/internal/substrate/substratev1"
	"github.com/agent-core-system/agent-core-system/src/sdk/hostlink"
	"github.com/agent-core-system/agent-core-system/src/sdk/providerv1"
)

// daemon is one rpcplugind process and the link to it.
type daemon struct {
	cmd    *exec.Cmd
	exited chan struct{}
	socket net.Conn
	conn   *grpc.ClientConn
	link   substratev1.Substrate_LinkClient
	// outbox lets callers send without waiting on a daemon that is stuck.
	outbox    chan *substratev1.Order
	finishing chan struct{}
	finish    func()
	// side carries what comes with descriptors.
	side        *hostlink.Conn
	confinement *substratev1.Confinement

	mu sync.Mutex
	// launches is nil once the side link has ended.
	launches   map[uint64]chan sideEvent
	lastLaunch uint64
}

func startDaemon(ctx context.Context, options *Options) (*daemon, error) {
	d := &daemon{exited: make(chan struct{}), outbox: make(chan *substratev1.Order, 16<<10), finishing: make(chan struct{})}
	d.launches = map[uint64]chan sideEvent{}
	d.finish = sync.OnceFunc(func() { close(d.finishing) })
	if err := d.spawn(options); err != nil {
		return nil, fmt.Errorf("starting rpcplugind: %w; build it with make build, or give its path with -rpcplugind", err)
	}
	patience, cancel := context.WithTimeout(ctx, options.StartupTimeout)
	defer cancel()
	giveUp := context.AfterFunc(patience, func() { _ = d.socket.Close() })
	if err := d.connect(context.WithoutCancel(ctx)); !giveUp() || err != nil {
		d.close()
		return nil, fmt.Errorf("rpcplugind did not answer within %s (%s); see what it printed, and check -rpcplugind", options.StartupTimeout, d.cmd.ProcessState)
	}
	go d.write()
	return d, nil
}

func (d *daemon) spawn(options *Options) error {
	ours, theirs, linkErr := hostlink.Pair()
	ourSide, theirSide, sideErr := hostlink.Pair()
	defer hostlink.CloseFiles([]*os.File{ours, theirs, ourSide, theirSide})
	if err := errors.Join(linkErr, sideErr); err != nil {
		return err
	}
	d.socket, linkErr = net.FileConn(ours)
	d.side, sideErr = hostlink.New(ourSide)
	if err := errors.Join(linkErr, sideErr); err != nil {
		return err
	}
	d.cmd = &exec.Cmd{
		Path: options.Daemon,
		Args: []string{options.Daemon, "-runtime-dir", options.RuntimeDir, "-startup-timeout", options.StartupTimeout.String()},
		// It needs nothing from the operator's environment, where keys live.
		Env:        []string{"PATH=/usr/bin:/bin"},
		Stderr:     options.Output,
		ExtraFiles: []*os.File{theirs, theirSide},
		// In a session of its own it misses Ctrl-C, which is the host's to handle.
		// It learns of the host's death from the link.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
		WaitDelay:   time.Second,
	}
	if options.Config != "" {
		d.cmd.Args = append(d.cmd.Args, "-config", options.Config)
	}
	for _, name := range []string{"TZ", "GOCOVERDIR"} {
		if value, set := os.LookupEnv(name); set {
			d.cmd.Env = append(d.cmd.Env, name+"="+value)
		}
	}
	if err := d.cmd.Start(); err != nil {
		return errors.Join(err, d.socket.Close(), d.side.Close())
	}
	go func() {
		_ = d.cmd.Wait()
		close(d.exited)
	}()
	return nil
}

func (d *daemon) connect(ctx context.Context) (err error) {
	const window = 1 << 20
	var dialled atomic.Bool
	d.conn, err = grpc.NewClient("passthrough:///rpcplugind",
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			if dialled.Swap(true) {
				return nil, net.ErrClosed
			}
			return d.socket, nil
		}),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(2*providerv1.MaxMessage)),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 10 * time.Second}),
		grpc.WithDisableRetry(),
	)
	if err != nil {
		return err
	}
	if d.link, err = substratev1.NewSubstrateClient(d.conn).Link(ctx); err != nil {
		return err
	}
	first, err := d.link.Recv()
	if d.confinement = first.GetProbed(); d.confinement == nil {
		return errors.Join(net.ErrClosed, err)
	}
	return nil
}

func (d *daemon) write() {
	for {
		select {
		case order := <-d.outbox:
			if d.link.Send(order) != nil {
				return
			}
		case <-d.finishing:
			_ = d.link.CloseSend()
			return
		}
	}
}

func (d *daemon) send(order *substratev1.Order) bool {
	select {
	case d.outbox <- order:
		return true
	default:
		return false
	}
}

func (d *daemon) deliver(provider string, generation uint64, message *providerv1.HostMessage) bool {
	return d.send(&substratev1.Order{Provider: provider, Generation: generation, Kind: &substratev1.Order_Deliver{Deliver: message}})
}

// close cuts the link, at which the daemon kills its providers and exits, and
// kills the daemon if it does not.
func (d *daemon) close() {
	d.finish()
	if d.conn != nil {
		_ = d.conn.Close()
	}
	_ = d.socket.Close()
	defer d.side.Close()
	select {
	case <-d.exited:
	case <-time.After(2 * time.Second):
		_ = d.cmd.Process.Kill()
		<-d.exited
	}
}
