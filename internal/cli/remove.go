package cli

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/internal/admin"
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
			return conn.withClient(cmd.Context(), node.NoCatalogs, func(c *client.Client) error {
				var failures []error
				for _, name := range names {
					s, err := findServer(c, conn.tenant(), name)
					if err == nil {
						err = removeServer(cmd.Context(), ui, conn.servers(c), s)
					}
					failures = append(failures, err)
				}
				return errors.Join(failures...)
			})
		},
	}
}

func removeServer(ctx context.Context, ui *console, servers admin.Servers, s *client.Server) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if err := servers.Remove(ctx, s.Name()); err != nil {
		return err
	}
	ui.out.Printf("removed %s\n", s.Name())
	if source := s.Record().Source; filepath.IsAbs(source) {
		ui.errOut.Printf("It came from %s, and returns when that file is applied or reloaded, unless you delete it there.\n", source)
	}
	return nil
}
