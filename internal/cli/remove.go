package cli

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/node"
)

func removeCommand(ui *console, conn connector) *cobra.Command {
	return &cobra.Command{
		Use:               "remove NAME...",
		Short:             "Unregister servers",
		Long:              "Unregister servers. Their connections close, and their catalogs, history and logins go.",
		Example:           "  toolberth remove github",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: conn.completeServer,
		RunE: func(cmd *cobra.Command, names []string) error {
			return conn.writing().withBackend(cmd.Context(), node.NoCatalogs, func(b backend) error {
				var failures []error
				for _, name := range names {
					// One that has just left a watched file is not found, and can be removed all the same.
					s, notFound := conn.findServer(cmd.Context(), b, name, false)
					err := removeServer(cmd.Context(), ui, b, name, s.Source)
					if errors.Is(err, events.UnknownServer) {
						err = cmp.Or(notFound, err)
					}
					failures = append(failures, err)
				}
				return errors.Join(failures...)
			})
		},
	}
}

func removeServer(ctx context.Context, ui *console, servers backend, name, source string) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if err := servers.Remove(ctx, name); err != nil {
		return err
	}
	ui.out.Printf("removed %s\n", name)
	if filepath.IsAbs(source) {
		ui.errOut.Printf("It came from %s, and returns when that file is applied or reloaded, unless you delete it there.\n", source)
	}
	return nil
}
