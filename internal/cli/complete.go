package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/internal/node"
	"github.com/toolberth/toolberth/internal/shell"
)

// completeServer completes a first argument that names a server.
func (conn connector) completeServer(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var names []cobra.Completion
	if len(args) == 0 {
		conn.completing(cmd, node.NoCatalogs, func(ctx context.Context, b backend) {
			servers, _ := b.Servers(ctx, false) // with none, nothing is completed
			for _, s := range servers {
				names = appendCompletion(names, s.Name)
			}
		})
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// appendCompletion adds a name, unless a shell's completion script might expand it.
func appendCompletion(names []cobra.Completion, name string) []cobra.Completion {
	if shell.Quote(name) != name {
		return names
	}
	return append(names, name)
}

// completing runs look on the fleet, if one can be had before a person would mind.
func (conn connector) completing(cmd *cobra.Command, catalogs func(string) bool, look func(context.Context, backend)) {
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
	defer cancel()
	// The line's own flags have been parsed only now.
	if conn.flags.resolve(cmd) == nil {
		_ = conn.withBackend(ctx, catalogs, func(b backend) error { look(ctx, b); return nil })
	}
}

// completeTool completes a server's name, and then one of its tools.
func (conn connector) completeTool(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) != 1 {
		return conn.completeServer(cmd, args, typed)
	}
	var names []cobra.Completion
	conn.completing(cmd, catalogOf(args[0]), func(ctx context.Context, b backend) {
		if s, err := b.Server(ctx, args[0], true); err == nil {
			for _, tool := range s.Catalog.Tools {
				names = appendCompletion(names, tool.Name)
			}
		}
	})
	return names, cobra.ShellCompDirectiveNoFileComp
}
