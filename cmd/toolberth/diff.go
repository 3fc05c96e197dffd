package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/shell"
)

// comparison is two catalogs of a server, and how they differ.
type comparison struct {
	Server string `json:"server"`
	// From and To are revisions. A held change has neither.
	From uint64 `json:"from,omitempty"`
	To   uint64 `json:"to,omitempty"`
	Held bool   `json:"held"`
	// Digest is that of the newer catalog.
	Digest   string `json:"digest"`
	Breaking bool   `json:"breaking"`
	events.Diff

	after *events.Catalog
}

func compare(server string, before, after *events.Catalog) *comparison {
	diff := events.Compare(before, after)
	return &comparison{Server: server, Digest: after.Digest(), Breaking: diff.Breaking(), Diff: diff, after: after}
}

func (a *app) diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff NAME [REV] [REV]",
		Short: "Show what changed in a server's catalog",
		Long: `Show how two revisions differ, and mark the changes that can break a caller.

With one revision, it is compared with the latest. With none, this shows the change
that is held for approval if there is one, and otherwise the latest change.`,
		Example: `  toolberth diff github
  toolberth diff github 3 5
  toolberth diff github "$PINNED" --breaking --exit-code`,
		Args:              takes("NAME", "[REV]", "[REV]"),
		ValidArgsFunction: a.completeServer,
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
		return a.withClient(cmd.Context(), noCatalogs, func(c *client.Client) error {
			s, err := a.server(c, args[0])
			if err != nil {
				return err
			}
			d, err := a.pickComparison(cmd.Context(), c, s, *caller, revisions)
			if err != nil {
				return err
			}
			if *breaking {
				d.Changes = slices.DeleteFunc(d.Changes, func(c events.Change) bool { return !c.Breaking })
			}
			if *asJSON {
				err = a.out.JSON(d)
			} else if a.printComparison(d); d.Held {
				a.errOut.Printf("Release it with `toolberth approve --digest %s%s %s`.\n", d.Digest, shell.Caller(*caller), shell.Server(a.tenant, s.Name()))
			}
			if err == nil && *exitCode && len(d.Changes) > 0 {
				return errReported
			}
			return err
		})
	}
	return cmd
}

func (a *app) pickComparison(ctx context.Context, c *client.Client, s *client.Server, caller string, revisions []uint64) (*comparison, error) {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	record := s.Record()
	if len(revisions) == 0 && (len(record.Held) > 0 || caller != "") {
		d, err := heldChange(ctx, c, s, caller)
		if caller != "" || !errors.Is(err, client.ErrNothingHeld) {
			return d, err
		}
		a.errOut.Printf("%v\n", err)
	}
	if len(revisions) < 2 && !s.Status().Listed {
		return nil, errNoCatalog(s.Status())
	}
	from, to := uint64(0), record.Revision
	switch len(revisions) {
	case 0:
		history, err := c.History(ctx, s.Name())
		if err != nil {
			return nil, err
		} else if len(history) > 0 && history[0].Revision >= to {
			to = history[0].Revision
		}
		// A first revision is no change, or --exit-code would fail on every new server.
		if from = to; len(history) > 1 {
			from = history[1].Revision
		}
	case 1:
		from = revisions[0]
	default:
		from, to = revisions[0], revisions[1]
	}
	before, err := c.CatalogAt(ctx, s.Name(), from)
	if err != nil {
		return nil, err
	}
	after, err := c.CatalogAt(ctx, s.Name(), to)
	if err != nil {
		return nil, err
	}
	d := compare(s.Name(), before, after)
	d.From, d.To = from, to
	return d, nil
}

// heldChange returns the change that awaits approval.
func heldChange(ctx context.Context, c *client.Client, s *client.Server, caller string) (*comparison, error) {
	held, err := c.Held(ctx, s.Name(), caller)
	if others := slices.Sorted(maps.Keys(s.Record().Held)); errors.Is(err, client.ErrNothingHeld) && caller == "" && len(others) > 0 {
		return nil, fmt.Errorf("%w in its own catalog; give --caller for those of %q", err, others)
	} else if err != nil {
		return nil, err
	}
	d := compare(s.Name(), held.Approved, held.Candidate)
	d.Held = true
	return d, nil
}

func (a *app) printComparison(d *comparison) {
	if d.Held {
		a.out.Printf("%s: change held for approval, digest %s\n", display.Bold.Of(d.Server), d.Digest)
	} else {
		a.out.Printf("%s: revision %d to %d\n", display.Bold.Of(d.Server), d.From, d.To)
	}
	marks := map[events.Op]display.Text{
		events.Added: display.Green.Of("+"), events.Changed: display.Yellow.Of("~"), events.Deleted: display.Red.Of("-"),
	}
	for _, change := range d.Changes {
		a.out.Printf("%s %s", marks[change.Op], strings.TrimSpace(string(change.Kind)+" "+change.Name))
		if change.Breaking {
			a.out.Printf("  %s", display.Red.Of("BREAKING"))
		}
		a.out.Printf("\n")
		for _, detail := range change.Details {
			a.out.Printf("    %s\n", detail)
		}
		if change.Op == events.Added && change.Kind != events.Instructions {
			a.printAdded(d.after, change)
		}
	}
	if len(d.Changes) == 0 {
		a.out.Printf("No changes to show.\n")
	}
}

// printAdded prints a new definition whole: any member may be read by a model.
func (a *app) printAdded(catalog *events.Catalog, change events.Change) {
	list := *catalog.Of(change.Kind)
	if i := slices.IndexFunc(list, func(d events.Definition) bool { return d.Name == change.Name }); i >= 0 {
		gjson.Parse(string(list[i].JSON)).ForEach(func(key, value gjson.Result) bool {
			if key.Str != change.Kind.NameField() {
				a.out.Printf("    %s: %s\n", key.Str, value.Get("@ugly").Raw)
			}
			return true
		})
	}
}
