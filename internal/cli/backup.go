package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/node"
)

// backupTimeout bounds a backup or a restore, which would otherwise wait out any outage.
const backupTimeout = 15 * time.Minute

func backupCommand(ui *console, conn connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Write the fleet's servers, secrets, tokens, approvals and history to a file",
		Long: `Write every tenant's servers, credentials, logins, tokens, approvals and history to a
file, while the fleet runs. Events and audit records are left out.

Secrets stay sealed, and the fleet key is not in the file. A restore needs that key,
so keep a copy of it in another place.`,
		Example: "  toolberth backup fleet.backup",
		Args:    takes("FILE"),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return conn.withFleet(cmd.Context(), func(f *node.Fleet) error {
			ctx, cancel := context.WithTimeout(cmd.Context(), backupTimeout)
			defer cancel()
			counts, err := admin.NewBackups(conn.operator(), f.Store, conn.log).Write(ctx, args[0])
			if err != nil {
				return err
			}
			if *asJSON {
				return ui.out.JSON(counts)
			}
			servers := display.Count(counts.Servers, "server")
			if counts.Toolsets > 0 {
				servers += ", " + display.Count(counts.Toolsets, "tool set")
			}
			ui.out.Printf("Wrote %s, %s and %s to %s.\n",
				servers, display.Count(counts.Tokens, "token"), display.Count(counts.Secrets, "stored secret"), args[0])
			ui.errOut.Printf("A restore needs the fleet key, which is not in the file: keep a copy of it elsewhere.\n")
			return nil
		})
	}
	return cmd
}
