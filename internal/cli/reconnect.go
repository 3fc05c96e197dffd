package cli

import (
	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/events"
)

func reconnectCommand(ui *console, conn connector) *cobra.Command {
	return jobCommand(ui, conn, events.Reconnect, &cobra.Command{
		Use:   "reconnect (NAME | --all)",
		Short: "Replace a server's connection",
		Long: `Replace a server's connection now, whatever its backoff, and wait until the new one
has listed. A stdio server is restarted, and loses what it held in memory.`,
		Example: "  toolberth reconnect github",
	})
}
