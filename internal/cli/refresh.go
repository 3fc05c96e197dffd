package cli

import (
	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/events"
)

func refreshCommand(ui *console, conn connector) *cobra.Command {
	return jobCommand(ui, conn, events.Refresh, &cobra.Command{
		Use:   "refresh (NAME | --all)",
		Short: "Have servers listed again",
		Long: `Have a server listed again, and wait for its catalog. If the listing fails, the last
catalog stays on offer, marked stale, and the exit status is 1.`,
		Example: `  toolberth refresh github
  toolberth refresh --all --parallel 4`,
	})
}
