package cli

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/config"
	"github.com/toolberth/toolberth/internal/node"
	"github.com/toolberth/toolberth/internal/toolset"
)

func toolsetsCommand(ui *console, conn connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "toolsets",
		Short: "List the tool sets: named choices of tools across servers",
		Long: `List the tenant's tool sets, with how many tools each has now, and the globs that
match nothing. They come from the "toolsets" of a config file that was applied.`,
		Example: `  toolberth toolsets
  toolberth tools --toolset review
  toolberth toolsets remove review`,
		Args: takes(),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return conn.withBackend(cmd.Context(), nil, func(b backend) error {
			sets, err := b.Toolsets(cmd.Context())
			switch {
			case err != nil:
				return err
			case *asJSON:
				return ui.out.JSON(sets)
			case len(sets) == 0:
				ui.errOut.Printf("Tenant %q has no tool sets. Add \"toolsets\" to a config file, and apply it.\n", conn.tenant())
			default:
				ui.out.Table(toolsetTable(sets))
			}
			return nil
		})
	}
	cmd.AddCommand(toolsetsRemoveCommand(ui, conn))
	return cmd
}

func toolsetTable(sets []admin.Toolset) *display.Table {
	table := display.NewTable("NAME", "TOOLS", "CHOICE", "NOTE")
	for _, set := range sets {
		var note display.Text
		if set.Invalid != "" {
			note = display.Red.Of("invalid: " + set.Invalid)
		} else if len(set.Unmatched) > 0 {
			note = display.Yellow.Of("nothing matches " + strings.Join(set.Unmatched, ", "))
		}
		table.Add(set.Name, set.Tools, describeChoice(set.Set), note)
	}
	return table
}

// describeChoice returns a set's globs on one line.
func describeChoice(set toolset.Set) string {
	var parts []string
	for _, servers := range slices.Sorted(maps.Keys(set.Servers)) {
		parts = append(parts, servers+": "+strings.Join(set.Servers[servers], " "))
	}
	return strings.Join(parts, "; ")
}

func toolsetsRemoveCommand(ui *console, conn connector) *cobra.Command {
	return &cobra.Command{
		Use:     "remove NAME...",
		Short:   "Remove tool sets",
		Long:    "Remove tool sets. The tokens and clients that name one are refused until it is back.\nOne that is still in a config file returns when that is applied or reloaded.",
		Example: "  toolberth toolsets remove review",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, names []string) error {
			return conn.writing().withBackend(cmd.Context(), node.NoCatalogs, func(b backend) error {
				ctx, cancel := context.WithTimeout(cmd.Context(), storeTimeout)
				defer cancel()
				var failures []error
				for _, name := range names {
					err := b.RemoveToolset(ctx, name)
					if err == nil {
						ui.out.Printf("removed tool set %s\n", name)
					}
					failures = append(failures, err)
				}
				return errors.Join(failures...)
			})
		},
	}
}

// toolsetFlag is the value of --toolset. An empty one, as when a script's variable is not set,
// is refused: it would stand for every tool.
type toolsetFlag string

func (t *toolsetFlag) add(cmd *cobra.Command, usage string) { cmd.Flags().Var(t, "toolset", usage) }

func (t *toolsetFlag) String() string { return string(*t) }
func (t *toolsetFlag) Type() string   { return "name" }

func (t *toolsetFlag) Set(name string) error {
	if *t != "" {
		return errors.New("only one tool set can be given")
	}
	*t = toolsetFlag(name)
	return toolset.CheckName(name)
}

// describeToolsets is the part of check's output about a file's tool sets.
func describeToolsets(ui *console, sets []config.Toolset) {
	for _, set := range sets {
		verdict := display.Green.Of("ok")
		if set.Invalid != "" {
			verdict = display.Red.Of("invalid")
		}
		ui.out.Printf("\ntool set %s: %s\n", display.Bold.Of(set.Name), verdict)
		facts := [][2]string{{"Problem", set.Invalid}, {"Choice", describeChoice(set.Set)}}
		for _, note := range set.Notes {
			facts = append(facts, [2]string{"Note", note.String()})
		}
		ui.printFacts(facts)
	}
}

// warnOfMissingToolset tells of a tool set that makes a new token useless for now.
func warnOfMissingToolset(ctx context.Context, ui *console, conn connector, name string) {
	if name == "" {
		return
	}
	err := conn.within(name).withBackend(ctx, node.NoCatalogs, func(b backend) error {
		_, err := b.Servers(ctx, false)
		return err
	})
	if err != nil {
		ui.errOut.Printf("warning: the token allows nothing while its tool set cannot be had: %s\n", err.Error())
	}
}
