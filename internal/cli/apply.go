package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/config"
)

func applyCommand(ui *console, conn connector) *cobra.Command {
	var options client.ApplyOptions
	var dialect dialectFlag
	cmd := &cobra.Command{
		Use:   "apply FILE",
		Short: "Register the servers and tool sets of a config file",
		Long: `Register the servers and tool sets of a config file. Variables and files are expanded
here, and the result is stored sealed. Only servers whose entries changed are reconnected.

An entry that cannot be used is registered as invalid, and the exit status is 1.`,
		Example: `  toolberth apply mcp.json
  toolberth apply ~/.codex/config.toml --prune --dry-run
  toolberth apply mcp.json --url https://mcp.example.com --source infra --prune`,
		Args: takes("FILE"),
	}
	cmd.Flags().BoolVar(&options.Prune, "prune", false, "remove the servers and tool sets that this file, or --source, registered and no longer has")
	cmd.Flags().StringVar(&options.Source, "source", "", "`name` that --prune goes by, in place of the file's path")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "say what would be done and which settings would change, and do nothing")
	dialect.add(cmd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("source") && options.Source == "" {
			return usagef("--source is empty")
		}
		file, err := config.Load(args[0], config.Options{Dialect: string(dialect)})
		if err != nil {
			return err
		}
		options.Source = cmp.Or(options.Source, file.Path)
		for _, s := range file.Servers {
			for _, guess := range s.Guesses {
				ui.errOut.Printf("%s %s: %s\n", display.Yellow.Of("note:"), s.Spec.Name, guess)
			}
		}
		for _, set := range file.Toolsets { // an exclusion that has no effect leaves a tool open
			for _, note := range set.Notes {
				ui.errOut.Printf("%s tool set %s: %s\n", display.Yellow.Of("note:"), set.Name, note.String())
			}
		}
		return conn.withStore(cmd.Context(), func(ctx context.Context, servers backend) error {
			// The tool sets go first, or a new server could be in one that is about to exclude it.
			var sets, applied []admin.Applied
			var err error
			if len(file.Toolsets) > 0 || options.Prune {
				sets, err = servers.ApplyToolsets(ctx, file.Sets(), options)
			}
			if err == nil {
				applied, err = applyFile(ctx, servers.Apply, file, options)
			}
			applied = append(applied, sets...)
			if applied == nil {
				return err
			}
			err = cmp.Or(err, printApplied(ui, applied, *asJSON))
			if options.DryRun && !*asJSON {
				ui.errOut.Printf("This was a dry run: nothing was changed.\n")
			}
			return err
		})
	}
	return cmd
}

// printApplied prints what became of each server and tool set, and fails if any is invalid.
func printApplied(ui *console, applied []admin.Applied, asJSON bool) (err error) {
	table := display.NewTable("NAME", "ACTION", "NOTE")
	for _, one := range applied {
		var note display.Text
		switch {
		case one.Disabled:
			note = display.Faint.Of("disabled")
		case one.Action == client.Skipped:
			note = display.Yellow.Of(one.Invalid)
		case one.Invalid != "":
			note, err = display.Red.Of("invalid: "+one.Invalid), errReported
		case one.TakenOver:
			note = display.Yellow.Of("was registered by " + one.PreviousSource)
		}
		if len(one.Changes) > 0 {
			note.Text = strings.TrimPrefix(note.Text+"; changes "+strings.Join(one.Changes, ", "), "; ")
		}
		if one.Kind == admin.ToolsetKind {
			one.Name += " (tool set)"
		}
		table.Add(one.Name, one.Action, note)
	}
	if asJSON {
		return cmp.Or(ui.out.JSON(applied), err)
	}
	ui.out.Table(table)
	return err
}

// dialectFlag is the value of --dialect.
type dialectFlag string

func (d *dialectFlag) add(cmd *cobra.Command) {
	cmd.Flags().Var(d, "dialect", "whose config file this is, if it is not detected rightly: "+strings.Join(config.Dialects(), ", "))
	_ = cmd.RegisterFlagCompletionFunc("dialect", cobra.FixedCompletions(config.Dialects(), cobra.ShellCompDirectiveNoFileComp))
}

func (d *dialectFlag) String() string { return string(*d) }
func (d *dialectFlag) Type() string   { return "name" }

func (d *dialectFlag) Set(name string) error {
	name = strings.ToLower(name)
	if !slices.Contains(config.Dialects(), name) {
		return fmt.Errorf("the dialects are %s", strings.Join(config.Dialects(), ", "))
	}
	*d = dialectFlag(name)
	return nil
}
