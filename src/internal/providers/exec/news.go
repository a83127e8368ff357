package exec

import (
	"bytes"
	"fmt"
	"sync"
	"time"

	"github.com/agent-core-system/agent-core-system/src/sdk/provider"
)

// news shows the caller the latest lines while a command runs, and that a silent
// one is still running: clients give up on a call that says nothing.
type news struct {
	mu      sync.Mutex
	unshown []byte
	done    chan struct{}
}

const maxNews = 2 << 10

func startNews(call *provider.Call) *news {
	const often, seldom = 250 * time.Millisecond, 10 * time.Second
	n := &news{done: make(chan struct{})}
	go func() {
		began, last, look := time.Now(), time.Now(), time.Tick(often)
		for {
			select {
			case <-n.done:
				return
			case now := <-look:
				if lines := n.take(); lines != "" {
					call.Output(lines)
					last = now
				} else if now.Sub(last) >= seldom {
					call.Progress(fmt.Sprintf("still running, after %s", now.Sub(began).Round(time.Second)), 0, 0)
					last = now
				}
			}
		}
	}()
	return n
}

func (n *news) Write(data []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.unshown = append(n.unshown, data[max(len(data)-maxNews-1, 0):]...); len(n.unshown) > maxNews {
		_, n.unshown, _ = bytes.Cut(n.unshown[len(n.unshown)-maxNews:], []byte("\n"))
	}
	return len(data), nil
}

// take returns only whole lines, in which the host can still recognise a secret.
func (n *news) take() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	end := bytes.LastIndexAny(n.unshown, "\r\n") + 1
	lines := string(bytes.TrimRight(n.unshown[:end], "\r\n"))
	n.unshown = n.unshown[end:]
	return lines
}

func (n *news) stop() { close(n.done) }
