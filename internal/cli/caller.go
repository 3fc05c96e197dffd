package cli

import (
	"github.com/spf13/cobra"
)

func callerCommand(ui *console, conn connector) *cobra.Command {
	cmd := &cobra.Command{Use: "caller", Short: "Remove a person or a machine with all that it had"}
	cmd.AddCommand(callerRemoveCommand(ui, conn))
	return cmd
}

func callerRemoveCommand(ui *console, conn connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove CALLER",
		Short: "End a caller's tokens, credentials, logins, instances, catalogs and tasks",
		Long: `End all that a caller of --tenant has, so that a later one of that name inherits nothing.
A person who has signed in can be given by the name that token list shows. She can sign in
again, with nothing, for as long as the identity provider lets her.`,
		Example: `  toolberth caller remove alice
  toolberth caller remove alice@example.com`,
		Args: takes("CALLER"),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		removed, err := conn.removeCaller(cmd.Context(), args[0])
		switch {
		case err != nil:
			return err
		case *asJSON:
			return ui.out.JSON(removed)
		}
		ui.out.Printf("Removed %s. Tokens: %d, credentials and logins: %d, instances: %d, catalogs: %d, tasks: %d.\n",
			args[0], removed.Tokens, removed.Credentials, removed.Instances, removed.Catalogs, removed.Tasks)
		return nil
	}
	return cmd
}
