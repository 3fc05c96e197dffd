package cli

import (
	"cmp"
	"context"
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
		return conn.withFleet(cmd.Context(), func(f *node.Fleet) error {
			return conn.onClient(cmd.Context(), f, node.NoCatalogs, func(c *client.Client) error {
				return printWorkers(ui, ofThisStore(cmd.Context(), ui, f, c.Workers()), *asJSON)
			})
		})
	}
	return cmd
}

// ofThisStore leaves out, with a warning, the workers whose heartbeats come from another store.
func ofThisStore(ctx context.Context, ui *console, f *node.Fleet, workers []events.Worker) []events.Worker {
	ours := append([]events.Worker{}, workers...)
	// With one store in sight there is nothing to tell apart, and an agent's login may not ask.
	if !slices.ContainsFunc(ours, func(w events.Worker) bool { return w.Store != ours[0].Store }) {
		return ours
	}
	fleet, err := f.Store.State.ReadFleet(ctx)
	return slices.DeleteFunc(ours, func(w events.Worker) bool {
		other := err == nil && w.Store != "" && w.Store != fleet.Store
		if other {
			ui.errOut.Printf("Worker %s on %s uses another store, and is given no servers. Behind a leaf node it needs --js-domain.\n", w.ID, w.Host)
		}
		return other
	})
}

func printWorkers(ui *console, workers []events.Worker, asJSON bool) error {
	switch {
	case asJSON:
		return ui.out.JSON(workers)
	case len(workers) == 0:
		ui.errOut.Printf("No worker is running. Start one with `toolberth worker` or `toolberth serve`.\n")
	default:
		ui.out.Table(workerTable(workers))
	}
	return nil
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
