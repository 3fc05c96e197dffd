package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/node"
)

// eventLine and stateLine are the lines of watch --json.
type (
	eventLine struct {
		*events.Event
		Position uint64 `json:"position"`
	}
	stateLine struct {
		Type     string        `json:"type"`
		Server   string        `json:"server"`
		Status   client.Status `json:"status"`
		Position uint64        `json:"position,omitempty"`
	}
)

func watchCommand(ui *console, conn connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch [NAME]",
		Short: "Print events as they happen",
		Long: `Print how each server stands, and then every event until interrupted. Each event
has a position; --after resumes from one, with no event missed.`,
		Example: `  toolberth watch
  toolberth watch --json --after 42 | jq 'select(.breaking)'`,
		Args:              takes("[NAME]"),
		ValidArgsFunction: conn.completeServer,
	}
	after := cmd.Flags().Uint64("after", 0, "resume after this `position`")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return conn.withBackend(cmd.Context(), node.NoCatalogs, func(b backend) error {
			if len(args) == 1 {
				if _, err := b.Server(cmd.Context(), args[0], false); errors.Is(err, events.UnknownServer) {
					ui.errOut.Printf("There is no server %q yet.\n", args[0])
				}
			}
			ui.errOut.Printf("Watching tenant %q.\n", conn.tenant())
			var unprinted error
			err := b.Watch(cmd.Context(), *after, func(change admin.Change) bool {
				if name := change.Name(); name != "" && (len(args) == 0 || name == args[0]) {
					unprinted = printChange(ui, change, *asJSON)
				}
				return unprinted == nil
			})
			return cmp.Or(unprinted, err)
		})
	}
	return cmd
}

func printChange(ui *console, change admin.Change, asJSON bool) error {
	switch e := change.Event; {
	case e != nil && asJSON:
		return ui.out.JSONLine(eventLine{e, change.Position})
	case asJSON:
		return ui.out.JSONLine(stateLine{"state", change.Name(), change.Server.Status, change.Position})
	case e != nil:
		kind, detail := describeEvent(e)
		ui.printTimed(e.Time, e.Server, kind, strings.TrimSpace(fmt.Sprintf("%s (position %d)", detail, change.Position)))
	default:
		r := report{Status: change.Server.Status}
		detail := r.note()
		if r.Listed {
			detail = strings.TrimSuffix(describeCatalog(r.Status)+"; "+detail, "; ")
		}
		ui.printTimed(time.Now(), change.Name(), r.state(), detail)
	}
	return ui.out.Err()
}

func describeCatalog(s client.Status) string {
	return fmt.Sprintf("%s, revision %d", display.Count(s.Tools, "tool"), s.Revision)
}

func describeEvent(e *events.Event) (kind display.Text, detail string) {
	kind.Text, detail = string(e.Type), e.Task
	switch e.Type {
	case events.CatalogUpdated:
		kind.Style, detail = display.Bold, fmt.Sprintf("revision %d: %s", e.Revision, describeUpdate(admin.UpdateOf(e)))
	case events.Evicted:
		kind.Style, detail = display.Red, fmt.Sprintf("%s: %s; attempt %d", e.Cause, e.Error, e.Attempt)
		if wait := e.NextTry.Sub(e.Time).Round(10 * time.Millisecond); wait > 0 {
			detail += fmt.Sprintf(", next try in %s", wait)
		}
	case events.Connected, events.Woke:
		kind.Style, detail = display.Green, "on worker "+e.Worker
	case events.WorkerLost:
		kind.Style, detail = display.Red, fmt.Sprintf("worker %s is gone, and %s has taken over", e.From, e.Worker)
	case events.Moved:
		detail = fmt.Sprintf("from worker %s to %s", e.From, e.Worker)
	case events.Slept:
		kind.Style, detail = display.Faint, "until it is used"
	}
	return kind, detail
}

// describeUpdate names the tools that a revision added, changed and removed, and those that it
// withdrew to await approval.
func describeUpdate(u admin.Update) string {
	var parts []string
	changes := nameSome(u.More, prefixed("-", u.Removed), prefixed("~", u.Changed), prefixed("+", u.Added))
	if u.Breaking {
		changes = "BREAKING " + cmp.Or(changes, "no tool differs")
	}
	if u.ApprovedBy != "" {
		changes = "approved by " + u.ApprovedBy + ": " + cmp.Or(changes, "no tool differs")
	}
	if changes != "" {
		parts = append(parts, changes)
	}
	if len(u.Held) > 0 {
		parts = append(parts, "held for approval: "+nameSome(0, u.Held))
	}
	if len(u.Restored) > 0 {
		parts = append(parts, "back unchanged: "+nameSome(0, u.Restored))
	}
	return cmp.Or(strings.Join(parts, "; "), "no tool differs")
}

func prefixed(sign string, names []string) (signed []string) {
	for _, name := range names {
		signed = append(signed, sign+name)
	}
	return signed
}

// nameSome gives the first few names, and counts the rest together with so many more.
func nameSome(more int, lists ...[]string) string {
	const named = 8
	names := slices.Concat(lists...)
	more += max(0, len(names)-named)
	names = names[:min(len(names), named)]
	if more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, " ")
}
