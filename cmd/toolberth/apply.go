package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/config"
)

func (a *app) applyCommand() *cobra.Command {
	var options client.ApplyOptions
	var dialect dialectFlag
	cmd := &cobra.Command{
		Use:   "apply FILE",
		Short: "Register the servers of a config file",
		Long: `Register the servers of a config file. Variables and files are expanded here, and
the result is stored sealed. Only servers whose entries changed are reconnected.

An entry that cannot be used is registered as invalid, and the exit status is 1.`,
		Example: `  toolberth apply mcp.json
  toolberth apply ~/.codex/config.toml --prune --dry-run`,
		Args: takes("FILE"),
	}
	cmd.Flags().BoolVar(&options.Prune, "prune", false, "remove the servers that this file registered and no longer has")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "say what would be done, and do nothing")
	dialect.add(cmd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file, err := config.Load(args[0], config.Options{Dialect: string(dialect)})
		if err != nil {
			return err
		}
		options.Source = file.Path
		return a.withStore(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			return a.apply(ctx, c, file.Specs(), options, *asJSON)
		})
	}
	return cmd
}

// outcome is what became of one server.
type outcome struct {
	client.Applied
	Invalid string `json:"invalid,omitempty"`
	// Was is the source that had the name before, if it was another.
	Was string `json:"previousSource,omitempty"`
}

func (a *app) apply(ctx context.Context, c *client.Client, specs []events.Spec, o client.ApplyOptions, asJSON bool) error {
	before := c.Snapshot()
	applied, err := c.Apply(ctx, specs, o)
	if err != nil && applied == nil {
		return err
	}
	outcomes, table := make([]outcome, len(applied)), display.NewTable("NAME", "ACTION", "NOTE")
	for i, one := range applied {
		outcomes[i].Applied = one
		var note display.Text
		if s, ok := before.Server(one.Name); ok && s.Record().Source != o.Source {
			outcomes[i].Was = s.Record().Source
			note = display.Yellow.Of("was registered by " + outcomes[i].Was)
		}
		if i < len(specs) && specs[i].Disabled {
			note = display.Faint.Of("disabled")
		} else if i < len(specs) && specs[i].Invalid != "" {
			outcomes[i].Invalid, note = specs[i].Invalid, display.Red.Of("invalid: "+specs[i].Invalid)
			if err == nil {
				err = errReported
			}
		}
		table.Add(one.Name, one.Action, note)
	}
	if asJSON {
		if err := a.out.JSON(outcomes); err != nil {
			return err
		}
	} else if a.out.Table(table); o.DryRun {
		a.errOut.Printf("This was a dry run: nothing was changed.\n")
	}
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
	if name = strings.ToLower(name); !slices.Contains(config.Dialects(), name) {
		return fmt.Errorf("the dialects are %s", strings.Join(config.Dialects(), ", "))
	}
	*d = dialectFlag(name)
	return nil
}
