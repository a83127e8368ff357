package plugind

import (
	"context"
	"os"
	"sync"

	"github.com/agent-core-system/agent-core-system/src/internal/substrate/substratev1"
	"github.com/agent-core-system/agent-core-system/src/sdk/hostlink"
)

// runCommands starts and kills sandboxes as the host orders, until the side link
// ends. It returns when they are all gone.
func (d *daemon) runCommands() {
	var running sync.WaitGroup
	defer running.Wait()
	linked, unlink := context.WithCancel(context.Background())
	defer unlink()
	var mu sync.Mutex
	kills := map[uint64]context.CancelFunc{}
	for {
		var order substratev1.ProcessOrder
		stdio, err := d.options.Side.Receive(&order, 3)
		if err != nil {
			return
		}
		mu.Lock()
		if kill := kills[order.GetId()]; kill != nil {
			kill()
		} else if order.GetLaunch() != nil {
			wanted, kill := context.WithCancel(linked)
			kills[order.GetId()] = kill
			running.Go(func() {
				defer kill()
				exit := d.runCommand(wanted, &order, stdio)
				_ = d.options.Side.Send(&substratev1.ProcessEvent{Id: order.GetId(), Kind: &substratev1.ProcessEvent_Exited{Exited: exit}})
				mu.Lock()
				defer mu.Unlock()
				delete(kills, order.GetId())
			})
		}
		mu.Unlock()
	}
}

func (d *daemon) runCommand(wanted context.Context, order *substratev1.ProcessOrder, stdio []*os.File) *substratev1.Exited {
	spec := order.GetLaunch()
	// The host planned it for what it last heard, which an earlier daemon may have said.
	if spec.GetConfinement().GetTier() != d.confinement.GetTier() || len(stdio) != 3 {
		hostlink.CloseFiles(stdio)
		return &substratev1.Exited{Failure: "rpcplugind has restarted in another tier, or has too many files open"}
	}
	p, err := d.spare.Start(spec, stdio...)
	if hostlink.CloseFiles(stdio); err != nil {
		return &substratev1.Exited{Failure: err.Error()}
	}
	defer context.AfterFunc(wanted, p.Kill)()
	_ = d.options.Side.Send(&substratev1.ProcessEvent{Id: order.GetId(), Kind: &substratev1.ProcessEvent_Launched{Launched: true}}, p.Sockets...)
	hostlink.CloseFiles(p.Sockets)
	return p.Wait()
}

func (d *daemon) linked(provider string, generation uint64, end *os.File) error {
	linked := &substratev1.Linked{Provider: provider, Generation: generation}
	return d.options.Side.Send(&substratev1.ProcessEvent{Kind: &substratev1.ProcessEvent_Linked{Linked: linked}}, end)
}
