package filesystem

import (
	"context"
	"fmt"
	"hash/maphash"
	"sync"

	"github.com/agent-core-system/agent-core-system/src/sdk/provider"
)

var (
	pathLocks [64]sync.Mutex
	pathSeed  = maphash.MakeSeed()
)

// lock keeps two edits of one file from losing each other's change.
func lock(path string) (unlock func()) {
	l := &pathLocks[maphash.String(pathSeed, path)%uint64(len(pathLocks))]
	l.Lock()
	return l.Unlock
}

type writeArgs struct {
	Content string `json:"content"`
}

func writeFile(_ context.Context, call *provider.Call, args writeArgs) (provider.Result, error) {
	path := call.Path("path")
	defer lock(path)()
	if err := call.WriteFile(path, []byte(args.Content)); err != nil {
		return provider.Result{}, explain(call, path, err)
	}
	unit := "bytes"
	if len(args.Content) == 1 {
		unit = "byte"
	}
	return provider.Text(fmt.Sprintf("Wrote %d %s to %s.", len(args.Content), unit, shown(call, path))), nil
}
