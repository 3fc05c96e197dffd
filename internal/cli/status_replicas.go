package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
)

// describeReplicas says how many of a server's replicas are ready, and why there are too few.
func describeReplicas(all *client.Replicas) string {
	text := fmt.Sprintf("%d of %d replicas ready", all.Ready, all.Wanted)
	if all.Wanted == events.AllWorkers {
		text = fmt.Sprintf("%d of %d replicas ready, one for each worker", all.Ready, len(all.Each))
	}
	if all.Shortage != "" {
		text += "; " + all.Shortage
	}
	return text
}

// explainReplicas prints each replica's worker and state.
func explainReplicas(ui *console, all *client.Replicas) {
	ui.out.Printf("\n%s\n", describeReplicas(all))
	for i, replica := range all.Each {
		var notes []string
		if i == 0 {
			notes = append(notes, "lists the catalog")
		}
		if reason, _, _ := strings.Cut(access.WithoutOutput(replica.Error), "\n"); reason != "" {
			notes = append(notes, reason)
		}
		worker, state := cmp.Or(replica.Worker, "-"), report{Status: client.Status{State: replica.State}}.state()
		if len(notes) == 0 {
			ui.out.Printf("  %s  %s\n", worker, state)
		} else {
			ui.out.Printf("  %s  %s (%s)\n", worker, state, strings.Join(notes, "; "))
		}
	}
}
