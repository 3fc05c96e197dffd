package cli

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/node"
)

func workersCommand(ui *console, conn connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "workers",
		Short:   "List the running workers and their load",
		Long:    "List the workers whose heartbeats are arriving. Their counts cover every tenant.",
		Example: "  toolberth workers",
		Args:    takes(),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return conn.withClient(cmd.Context(), node.NoCatalogs, func(c *client.Client) error {
			workers := append([]events.Worker{}, c.Workers()...)
			switch {
			case *asJSON:
				return ui.out.JSON(workers)
			case len(workers) == 0:
				ui.errOut.Printf("No worker is running. Start one with `toolberth worker` or `toolberth serve`.\n")
			default:
				ui.out.Table(workerTable(workers))
			}
			return nil
		})
	}
	return cmd
}

func workerTable(workers []events.Worker) *display.Table {
	table := display.NewTable("ID", "STATE", "HOST", "UP", "SERVERS", "CONNECTIONS", "CALLS", "STDIO", "VERSION", "LABELS")
	for _, w := range workers {
		state, stdio := display.Green.Of("running"), "no"
		if w.Draining {
			state = display.Yellow.Of("draining")
		}
		if w.AllowStdio {
			stdio = "yes"
		}
		var labels []string
		for _, key := range slices.Sorted(maps.Keys(w.Labels)) {
			labels = append(labels, key+"="+w.Labels[key])
		}
		table.Add(w.ID, state, cmp.Or(w.Host, "-"), display.Span(time.Since(w.Started)),
			w.Servers, w.Connections, w.Calls, stdio, cmp.Or(w.Version, "-"), strings.Join(labels, ","))
	}
	return table
}
