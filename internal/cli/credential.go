package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/node"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/seal"
)

func credentialCommand(ui *console, conn connector) *cobra.Command {
	cmd := &cobra.Command{Use: "credential", Short: "Give a caller a secret of its own for a server"}
	cmd.AddCommand(credentialSetCommand(ui, conn), credentialListCommand(ui, conn), credentialRemoveCommand(ui, conn))
	return cmd
}

// withCredentials runs a command on the credentials of the server that it was given.
func withCredentials(ctx context.Context, conn connector, server string, run func(context.Context, *node.Fleet, admin.Credentials) error) error {
	if err := events.CheckName(server); err != nil {
		return usagef("NAME: %w", err)
	}
	return conn.writing().withKey(ctx, func(ctx context.Context, f *node.Fleet, key *seal.Key) error {
		return run(ctx, f, admin.NewCredentials(conn.operator(), f.Store, key, conn.log))
	})
}

// changeCredentials is withCredentials for a command that also works through the HTTP API.
func changeCredentials(ctx context.Context, conn connector, server string, run func(context.Context, storedCredentials) error) error {
	if err := events.CheckName(server); err != nil {
		return usagef("NAME: %w", err)
	}
	return conn.writing().withStoredCredentials(ctx, run)
}

// callerFlag adds --caller to a command, and has its value checked if it is given.
func callerFlag(cmd *cobra.Command, usage string) *string {
	caller := cmd.Flags().String("caller", "", usage)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := events.CheckName(*caller); err != nil && cmd.Flags().Changed("caller") {
			return usagef("--caller: %w", err)
		}
		return nil
	}
	return caller
}

func credentialSetCommand(ui *console, conn connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set NAME --caller CALLER",
		Short: "Store a caller's own headers or variables, in place of any earlier ones",
		Long: `Store headers (for an HTTP server) or variables (for a stdio one) that are laid over
the registered ones in a caller's private instance. The server needs sharing: caller.

No value goes on the command line. KEY=env:VARIABLE takes it from a variable. A bare KEY
takes it from standard input: all of it for one key, or a line for each of several.`,
		Example: `  echo "Bearer $ALICE_TOKEN" | toolberth credential set github --caller alice --header Authorization
  toolberth credential set notion --caller bob --env NOTION_TOKEN=env:BOB_NOTION`,
		Args:              takes("NAME"),
		ValidArgsFunction: conn.completeServer,
	}
	caller := callerFlag(cmd, "`name` of the caller, as in its tokens")
	headers := cmd.Flags().StringArray("header", nil, "`KEY[=env:VARIABLE]` of a header; repeat for more")
	env := cmd.Flags().StringArray("env", nil, "`KEY[=env:VARIABLE]` of a variable; repeat for more")
	_ = cmd.MarkFlagRequired("caller") // fails only for a flag that does not exist
	cmd.MarkFlagsOneRequired("header", "env")
	cmd.MarkFlagsMutuallyExclusive("header", "env")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var credential registry.Credential
		if len(*headers) > 0 {
			credential.Headers, err = secretValues("--header", *headers, "\x00\r\n")
		} else {
			credential.Env, err = secretValues("--env", *env, "\x00")
		}
		if err != nil {
			return err
		}
		return changeCredentials(cmd.Context(), conn, args[0], func(ctx context.Context, credentials storedCredentials) error {
			if err := credentials.Set(ctx, args[0], *caller, credential); err != nil {
				return err
			}
			ui.out.Printf("Stored the credential of %s for %s. Its next call starts an instance with it.\n", *caller, args[0])
			return nil
		})
	}
	return cmd
}

func credentialRemoveCommand(ui *console, conn connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "remove NAME --caller CALLER",
		Short:             "Drop a caller's own credential and login, so that it uses the registered ones, if it may",
		Args:              takes("NAME"),
		ValidArgsFunction: conn.completeServer,
	}
	caller := callerFlag(cmd, "`name` of the caller")
	_ = cmd.MarkFlagRequired("caller") // fails only for a flag that does not exist
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return changeCredentials(cmd.Context(), conn, args[0], func(ctx context.Context, credentials storedCredentials) error {
			if err := credentials.Remove(ctx, args[0], *caller); err != nil {
				return err
			}
			ui.out.Printf("Dropped the credential of %s for %s.\n", *caller, args[0])
			return nil
		})
	}
	return cmd
}
