package cli

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/backup"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/node"
)

func restoreCommand(ui *console, conn connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Put the fleet back as a backup has it",
		Long: `Put every tenant back as a file of ` + "`toolberth backup`" + ` has it, while the fleet runs. Servers,
tokens and credentials that came later are removed. A revoked token stays revoked.
The changes are listed before they are made.

The fleet must have the key that the backup was made under, or have been rotated from
it. For a new data folder, start ` + "`toolberth serve --data NEW --key-file OLD.key`" + `,
and restore with the same flags.`,
		Example: `  toolberth restore fleet.backup --dry-run
  toolberth restore fleet.backup`,
		Args: takes("FILE"),
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "list the changes, and make none")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return conn.withFleet(cmd.Context(), func(f *node.Fleet) error {
			ctx, cancel := context.WithTimeout(cmd.Context(), backupTimeout)
			defer cancel()
			key, err := f.Key()
			if err != nil {
				return err
			}
			_, _ = f.CheckedKey(ctx) // there may be no store yet, and the restore has the words for a wrong key
			err = admin.NewBackups(conn.operator(), f.Store, conn.log).Restore(ctx, key, args[0], admin.RestoreOptions{
				SparedToken: firstTokenID(conn.flags.data),
				Review: func(taken time.Time, changes []backup.Change) bool {
					printRestore(ui, taken, changes)
					return !*dryRun
				},
			})
			if err == nil && *dryRun {
				ui.errOut.Printf("This was a dry run: nothing was changed.\n")
			} else if err == nil {
				ui.out.Printf("Restored %s.\n", args[0])
			}
			return err
		})
	}
	return cmd
}

// firstTokenID returns the ID of the token in a data folder, which serve would put back, or "".
func firstTokenID(data string) string {
	dir, err := node.DataDir(data)
	if err != nil {
		return ""
	}
	text, _ := os.ReadFile(filepath.Join(dir, access.FirstFile)) // there may be none
	return access.IDOf(strings.TrimSpace(string(text)))
}

func printRestore(ui *console, taken time.Time, changes []backup.Change) {
	when := taken.Local().Format(time.DateTime)
	if len(changes) == 0 {
		ui.out.Printf("The fleet is as the backup of %s has it.\n", when)
		return
	}
	ui.out.Printf("Going back to the backup of %s takes these changes:\n", when)
	table := display.NewTable("ACTION", "KIND", "TENANT", "NAME")
	for _, c := range changes {
		table.Add(string(c.Action), c.Kind, c.Tenant, c.Name)
	}
	ui.out.Table(table)
}
