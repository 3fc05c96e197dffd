package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/cli/display"
)

func credentialListCommand(ui *console, conn connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "list [NAME]",
		Short:             "List who has a credential or a login of their own, never its value",
		Args:              takes("[NAME]"),
		ValidArgsFunction: conn.completeServer,
	}
	caller := callerFlag(cmd, "`name` of the one caller to list")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return conn.withStoredCredentials(cmd.Context(), func(ctx context.Context, credentials storedCredentials) error {
			all, err := credentials.List(ctx)
			if err != nil {
				return err
			}
			all = slices.DeleteFunc(all, func(c admin.Connection) bool {
				return len(args) > 0 && c.Server != args[0] || *caller != "" && c.Caller != *caller && c.Person != *caller
			})
			switch {
			case *asJSON:
				return ui.out.JSON(all)
			case len(all) == 0:
				ui.errOut.Printf("There are none. `toolberth credential set` and `toolberth login --caller` store one.\n")
				return nil
			}
			table := display.NewTable("SERVER", "CALLER", "KIND", "FILLS")
			for _, c := range all {
				table.Add(c.Server, cmp.Or(c.Person, c.Caller), string(c.Kind), cmp.Or(strings.Join(c.Names, " "), "-"))
			}
			ui.out.Table(table)
			return nil
		})
	}
	return cmd
}
