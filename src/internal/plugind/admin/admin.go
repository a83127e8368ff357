// Package admin is rpcplugind's read-only socket, and the view of it that people
// and scripts get. It must never offer a way to change or call anything.
package admin

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/agent-core-system/agent-core-system/src/internal/plugind/sandbox"
	"github.com/agent-core-system/agent-core-system/src/internal/socket"
	"github.com/agent-core-system/agent-core-system/src/internal/substrate/substratev1"
)

// SocketName is the socket's name in the runtime directory.
const SocketName = "admin.sock"

type server struct {
	substratev1.UnimplementedAdminServer
	facts func() *substratev1.Facts
}

func (s server) Report(context.Context, *substratev1.ReportRequest) (*substratev1.Facts, error) {
	return s.facts(), nil
}

// Serve answers in dir until stop is called.
func Serve(ctx context.Context, dir string, facts func() *substratev1.Facts) (stop func(), err error) {
	listener, err := socket.Listen(ctx, filepath.Join(dir, SocketName), func(socket.Peer) bool { return true })
	if err != nil {
		return nil, err
	}
	grpcServer := grpc.NewServer()
	substratev1.RegisterAdminServer(grpcServer, server{facts: facts})
	go func() { _ = grpcServer.Serve(listener) }()
	return func() {
		grpcServer.Stop()
		_ = listener.Close()
	}, nil
}

// Report is everything that the socket tells.
type Report struct {
	Status  Status   `json:"status"`
	Plugins []Plugin `json:"plugins"`
	Routes  []Route  `json:"routes"`
}

// Status is the daemon as a whole.
type Status struct {
	// State is ready, degraded or draining.
	State   string    `json:"state"`
	Version string    `json:"version"`
	PID     int32     `json:"pid"`
	Started time.Time `json:"started"`
	Plugins int       `json:"plugins"`
	Ready   int       `json:"ready"`
	Routes  int       `json:"routes"`
	// Confinement is the tier that its processes run in.
	Confinement string `json:"confinement"`
}

// Plugin is one provider's process.
type Plugin struct {
	ID            string `json:"id"`
	State         string `json:"state"`
	Generation    uint64 `json:"generation"`
	PID           int32  `json:"pid"`
	SHA256        string `json:"sha256"`
	Restarts      uint32 `json:"restarts"`
	CallsInFlight uint32 `json:"calls_in_flight"`
	// Reason is why it last ended.
	Reason string `json:"reason,omitempty"`
}

// Route is an advertised operation and the generation that would get it.
type Route struct {
	Plugin     string `json:"plugin"`
	Operation  string `json:"operation"`
	Generation uint64 `json:"generation"`
}

// Fetch asks the daemon in a runtime directory.
func Fetch(ctx context.Context, dir string, timeout time.Duration) (Report, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := grpc.NewClient("passthrough:///admin", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(64<<20)),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return socket.Dial(ctx, filepath.Join(dir, SocketName))
		}))
	if err != nil {
		return Report{}, err
	}
	defer conn.Close()
	facts, err := substratev1.NewAdminClient(conn).Report(ctx, &substratev1.ReportRequest{})
	if err != nil {
		return Report{}, fmt.Errorf("no rpcplugind answers in %s; start a host with agent-core up, or give its -runtime-dir", dir)
	}
	return newReport(facts), nil
}

func newReport(facts *substratev1.Facts) Report {
	r := Report{
		Status:  Status{State: "ready", Version: facts.GetVersion(), PID: facts.GetPid(), Started: time.UnixMilli(facts.GetStartedUnixMs()).UTC()},
		Plugins: []Plugin{}, Routes: []Route{},
	}
	r.Status.Confinement = sandbox.Name(facts.GetTier())
	for _, p := range facts.GetPlugins() {
		r.Plugins = append(r.Plugins, Plugin{p.GetId(), p.GetState(), p.GetGeneration(), p.GetPid(), p.GetSha256(), p.GetRestarts(), p.GetCallsInFlight(), p.GetReason()})
		for _, operation := range p.GetOperations() {
			r.Routes = append(r.Routes, Route{p.GetId(), operation, p.GetGeneration()})
		}
		if p.GetState() == "ready" {
			r.Status.Ready++
		} else {
			r.Status.State = "degraded"
		}
	}
	if r.Status.Plugins, r.Status.Routes = len(r.Plugins), len(r.Routes); facts.GetDraining() {
		r.Status.State = "draining"
	}
	return r
}
