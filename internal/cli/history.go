package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/node"
	"github.com/toolberth/toolberth/internal/shell"
)

func historyCommand(ui *console, conn connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history NAME",
		Short: "List the revisions of a server's catalog",
		Long: `List the revisions that are kept, newest first, with the tools that each one added (+),
changed (~) and removed (-). Under drift: hold, a change shows as held, and then as
approved and by whom.`,
		Example:           "  toolberth history github",
		Args:              takes("NAME"),
		ValidArgsFunction: conn.completeServer,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return conn.withBackend(cmd.Context(), node.NoCatalogs, func(b backend) error {
			s, err := conn.findServer(cmd.Context(), b, args[0], false)
			if err != nil {
				return err
			}
			history, err := b.History(cmd.Context(), s.Name)
			switch {
			case err != nil:
				return err
			case *asJSON:
				return ui.out.JSON(append([]events.Event{}, history...))
			case len(history) == 0:
				ui.errOut.Printf("%s has no revision yet: %s\n", s.Name, whyNotListed(s.Status))
			default:
				ui.out.Table(historyTable(history))
			}
			if s.Held {
				ui.errOut.Printf("A change is held for approval: `toolberth diff %s` shows it.\n", shell.Server(conn.tenant(), s.Name))
			}
			return nil
		})
	}
	return cmd
}

func historyTable(history []events.Event) *display.Table {
	table := display.NewTable("REV", "TIME", "DIGEST", "CHANGES")
	for _, e := range history {
		update := admin.UpdateOf(&e)
		changes := display.Text{Text: describeUpdate(update)}
		if update.Breaking {
			changes.Style = display.Red
		}
		table.Add(e.Revision, e.Time.Local().Format(time.DateTime), e.Digest[:min(len(e.Digest), 12)], changes)
	}
	return table
}
