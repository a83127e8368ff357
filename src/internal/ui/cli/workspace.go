package cli

import (
	"context"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/agent-core-system/agent-core-system/src/internal/ui/table"
	"github.com/agent-core-system/agent-core-system/src/sdk/client"
	"github.com/agent-core-system/agent-core-system/src/sdk/operatorv1"
)

type workspaceView struct {
	ID   string `json:"id"`
	Path string `json:"path"`
}

func (a *app) workspace() *cobra.Command {
	change := func(use, short, done string, do func(ctx context.Context, host *client.Conn, dir string) (*operatorv1.Workspace, error)) *cobra.Command {
		return &cobra.Command{
			Use: use + " DIR", Short: short, Args: cobra.ExactArgs(1), ValidArgsFunction: completeDirectory,
			RunE: a.connected(func(ctx context.Context, host *client.Conn, args []string) error {
				dir, err := filepath.Abs(args[0])
				if err != nil {
					return err
				}
				w, err := do(ctx, host, dir)
				if err == nil {
					a.say("%s %s", w.GetPath(), done)
				}
				return err
			}),
		}
	}
	return parent("workspace", "Register the directories that agents work in",
		change("add", "Register a directory, with its git worktrees", "is a workspace.", func(ctx context.Context, host *client.Conn, dir string) (*operatorv1.Workspace, error) {
			return host.AddWorkspace(ctx, &operatorv1.AddWorkspaceRequest{Path: dir})
		}),
		a.withJSON(&cobra.Command{
			Use: "list", Short: "List the workspaces", Args: cobra.NoArgs,
			RunE: a.connected(func(ctx context.Context, host *client.Conn, _ []string) error {
				reply, err := host.ListWorkspaces(ctx, &operatorv1.ListWorkspacesRequest{})
				if err != nil {
					return err
				}
				return table.Listing[workspaceView]{
					Header: "WORKSPACE", Empty: "No workspaces. Add one with: agent-core workspace add DIR",
					Cells: func(w workspaceView) []string { return []string{w.Path} },
				}.Print(a.stdout, a.json, table.Of(reply.GetWorkspaces(), func(w *operatorv1.Workspace) workspaceView { return workspaceView{w.GetId(), w.GetPath()} }))
			}),
		}),
		change("remove", "Forget a workspace, and cancel its approvals; its files stay", "is no longer a workspace.", func(ctx context.Context, host *client.Conn, dir string) (*operatorv1.Workspace, error) {
			return host.RemoveWorkspace(ctx, &operatorv1.RemoveWorkspaceRequest{Path: dir})
		}),
	)
}
