package main

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/client"
)

func (a *app) removeCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "remove NAME...",
		Short:             "Unregister servers",
		Long:              "Unregister servers. Their connections close, and their catalogs, history and logins go.",
		Example:           "  toolberth remove github",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeServer,
		RunE: func(cmd *cobra.Command, names []string) error {
			return a.withClient(cmd.Context(), noCatalogs, func(c *client.Client) error {
				var failures []error
				for _, name := range names {
					failures = append(failures, a.remove(cmd.Context(), c, name))
				}
				return errors.Join(failures...)
			})
		},
	}
}

func (a *app) remove(ctx context.Context, c *client.Client, name string) error {
	s, err := a.server(c, name)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	if err := c.Remove(ctx, name); err != nil {
		return err
	}
	a.out.Printf("removed %s\n", name)
	if source := s.Record().Source; filepath.IsAbs(source) {
		a.errOut.Printf("It came from %s, and returns when that file is applied or reloaded, unless you delete it there.\n", source)
	}
	return nil
}
