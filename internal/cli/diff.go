package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/node"
	"github.com/toolberth/toolberth/internal/shell"
)

func diffCommand(ui *console, conn connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff NAME [REV] [REV]",
		Short: "Show what changed in a server's catalog",
		Long: `Show how two revisions differ, and mark the changes that can break a caller.
Under a removed or changed tool are those who called it in the last 7 days.

With one revision, it is compared with the latest. With none, this shows the change
that is held for approval if there is one, and otherwise the latest change.`,
		Example: `  toolberth diff github
  toolberth diff github 3 5
  toolberth diff github "$PINNED" --breaking --exit-code`,
		Args:              takes("NAME", "[REV]", "[REV]"),
		ValidArgsFunction: conn.completeServer,
	}
	exitCode := cmd.Flags().Bool("exit-code", false, "exit with 1 if there are changes to show")
	breaking := cmd.Flags().Bool("breaking", false, "show only the breaking changes")
	caller := cmd.Flags().String("caller", "", "show the change held in the catalog of the caller of this `name`")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var revisions []uint64
		for _, arg := range args[1:] {
			revision, err := strconv.ParseUint(arg, 10, 64)
			if err != nil || revision == 0 {
				return usagef("%q is not a revision; `toolberth history` lists them", arg)
			} else if *caller != "" {
				return usagef("--caller shows a held change, and takes no revision")
			}
			revisions = append(revisions, revision)
		}
		return conn.withBackend(cmd.Context(), node.NoCatalogs, func(b backend) error {
			s, err := conn.findServer(cmd.Context(), b, args[0], false)
			if err != nil {
				return err
			}
			d, err := pickComparison(cmd.Context(), ui, b, s, *caller, revisions)
			if err != nil {
				return err
			}
			if *breaking {
				d.KeepBreaking()
			}
			if *asJSON {
				err = ui.out.JSON(d)
			} else {
				printComparison(ui, d)
			}
			if d.Held && !*asJSON {
				ui.errOut.Printf("Release it with `toolberth approve --digest %s%s %s`.\n", d.Digest, shell.Caller(*caller), shell.Server(conn.tenant(), s.Name))
			}
			if err == nil && *exitCode && len(d.Changes) > 0 {
				return errReported
			}
			return err
		})
	}
	return cmd
}

func pickComparison(ctx context.Context, ui *console, b backend, s admin.Server, caller string, revisions []uint64) (*admin.Comparison, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if len(revisions) == 0 && (len(s.HeldFor) > 0 || caller != "") {
		d, err := heldChange(ctx, b, s, caller)
		if caller != "" || !errors.Is(err, client.ErrNothingHeld) {
			return d, err
		}
		ui.errOut.Printf("%v\n", err)
	}
	if len(revisions) < 2 && !s.Listed {
		return nil, errNoCatalog(s.Status)
	}
	from, to := uint64(0), s.Revision
	switch len(revisions) {
	case 0:
		history, err := b.History(ctx, s.Name)
		if err != nil {
			return nil, err
		} else if len(history) > 0 && history[0].Revision >= to {
			to = history[0].Revision
		}
		// A first revision is no change, or --exit-code would fail on every new server.
		from = to
		if len(history) > 1 {
			from = history[1].Revision
		}
	case 1:
		from = revisions[0]
	default:
		from, to = revisions[0], revisions[1]
	}
	return b.Compare(ctx, s.Name, from, to)
}

// heldChange returns the change that awaits approval.
func heldChange(ctx context.Context, b backend, s admin.Server, caller string) (*admin.Comparison, error) {
	held, err := b.Held(ctx, s.Name, caller)
	if errors.Is(err, client.ErrNothingHeld) && caller == "" && len(s.HeldFor) > 0 {
		return nil, fmt.Errorf("%w in its own catalog; give --caller for those of %q", err, s.HeldFor)
	}
	return held, err
}

func printComparison(ui *console, d *admin.Comparison) {
	if d.Held {
		ui.out.Printf("%s: change held for approval, digest %s\n", display.Bold.Of(d.Server), d.Digest)
	} else {
		ui.out.Printf("%s: revision %d to %d\n", display.Bold.Of(d.Server), d.From, d.To)
	}
	if len(d.ApprovedBy) > 0 {
		ui.out.Printf("Held, and then approved by %s.\n", strings.Join(d.ApprovedBy, ", "))
	}
	marks := map[events.Op]display.Text{
		events.Added: display.Green.Of("+"), events.Changed: display.Yellow.Of("~"), events.Deleted: display.Red.Of("-"),
		events.HeldBack: display.Yellow.Of("?"), events.Restored: display.Faint.Of("="),
	}
	remarks := map[events.Op]string{events.HeldBack: "  held: withdrawn until its change is approved", events.Restored: "  back unchanged"}
	for _, change := range d.Changes {
		ui.out.Printf("%s %s", marks[change.Op], strings.TrimSpace(string(change.Kind)+" "+change.Name))
		if change.Breaking {
			ui.out.Printf("  %s", display.Red.Of("BREAKING"))
		}
		ui.out.Printf("%s\n", remarks[change.Op])
		for i, detail := range change.Details {
			ui.out.Printf("    %s\n", detail)
			if at := slices.IndexFunc(change.Edits, func(e events.Edit) bool { return e.Detail == i }); at >= 0 {
				printEdit(ui, change.Edits[at])
			}
		}
		printCallers(ui, d.CallersOf(change))
		if added, ok := d.Definition(change); ok && change.Op == events.Added {
			printAdded(ui, change.Kind, added)
		}
	}
	if len(d.Changes) == 0 {
		ui.out.Printf("No changes to show.\n")
	}
	if d.CallersIncomplete {
		ui.errOut.Printf("%s the audit stream could not be read in time, so callers may be missing\n", display.Yellow.Of("note:"))
	}
}

// printCallers names those who would meet a change.
func printCallers(ui *console, uses []client.ToolUse) {
	const most = 20
	for _, use := range uses[:min(len(uses), most)] {
		ui.out.Printf("    used by %s: %s, the last %s\n", cmp.Or(use.Person, use.Caller), display.Count(use.Calls, "call"), display.Ago(use.Last))
	}
	if len(uses) > most {
		ui.out.Printf("    and by %d more, whom --json names\n", len(uses)-most)
	}
}

// printAdded prints a new definition whole: any member may be read by a model.
func printAdded(ui *console, kind events.Kind, d events.Definition) {
	gjson.Parse(string(d.JSON)).ForEach(func(key, value gjson.Result) bool {
		if key.Str != kind.NameField() {
			ui.out.Printf("    %s: %s\n", key.Str, value.Get("@ugly").Raw)
		}
		return true
	})
}
