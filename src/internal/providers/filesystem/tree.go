package filesystem

import (
	"context"
	"fmt"
	"strings"

	"github.com/agent-core-system/agent-core-system/src/sdk/provider"
)

func makeDirectory(_ context.Context, call *provider.Call) (provider.Result, error) {
	path := call.Path("path")
	if err := call.MakeDirectory(path); err != nil {
		return provider.Result{}, explain(call, path, err)
	}
	return provider.Text(fmt.Sprintf("%s is a directory.", shown(call, path))), nil
}

func move(_ context.Context, call *provider.Call) (provider.Result, error) {
	source, destination := call.Path("source"), call.Path("destination")
	if source == call.Workspace || strings.HasPrefix(destination, source+"/") {
		return provider.Result{}, provider.Errorf("invalid_arguments", "the workspace cannot be moved, nor a directory into itself; pick another source or destination")
	}
	// So that an error names the end that is at fault.
	if _, err := call.Stat(source); err != nil {
		return provider.Result{}, explain(call, source, err)
	}
	if err := call.Move(source, destination); err != nil {
		return provider.Result{}, explain(call, destination, err)
	}
	return provider.Text(fmt.Sprintf("Moved %s to %s.", shown(call, source), shown(call, destination))), nil
}

type deleteArgs struct {
	Recursive bool `json:"recursive"`
}

func remove(_ context.Context, call *provider.Call, args deleteArgs) (provider.Result, error) {
	path := call.Path("path")
	if path == call.Workspace {
		return provider.Result{}, provider.Errorf("invalid_arguments", "the workspace itself cannot be deleted; name what is in it")
	}
	removed, err := call.Remove(path, args.Recursive)
	switch {
	case err != nil && removed > 0:
		return provider.Result{}, provider.Errorf("partly_deleted", "%d entries below %s were deleted, and then: %v; list it to see what is left", removed, shown(call, path), err)
	case err != nil:
		return provider.Result{}, explain(call, path, err)
	case removed > 1:
		return provider.Text(fmt.Sprintf("Deleted %s and the %d entries below it.", shown(call, path), removed-1)), nil
	}
	return provider.Text(fmt.Sprintf("Deleted %s.", shown(call, path))), nil
}
