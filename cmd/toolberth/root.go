package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/internal/cli/display"
)

// app is what every command shares. A command's own context ends with the first
// signal.
type app struct {
	settings
	// out takes results, and errOut remarks and progress.
	out, errOut *display.Printer
	log         *slog.Logger
	// abort ends with the second signal.
	abort context.Context
	// parsed is set once the command line has been accepted.
	parsed bool
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "toolberth",
		Short: "Keep the tools of many MCP servers known, current and callable",
		Example: `  toolberth demo
  toolberth serve --config mcp.json
  toolberth status`,
		Version:           buildVersion(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: a.prepare,
	}
	cobra.EnableCommandSorting = false
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Run",
		a.demoCommand(),
		a.serveCommand(),
		a.workerCommand(),
		a.gatewayCommand(),
		a.stdioCommand(),
	)
	group("Register servers",
		a.applyCommand(),
		a.addCommand(),
		a.removeCommand(),
		a.checkCommand(),
	)
	group("Look",
		a.statusCommand(),
		a.searchCommand(),
		a.toolsCommand(),
		a.watchCommand(),
		a.workersCommand(),
		a.historyCommand(),
		a.diffCommand(),
	)
	group("Act",
		a.callCommand(),
		a.refreshCommand(),
		a.reconnectCommand(),
		a.approveCommand(),
	)
	group("Access",
		a.tokenCommand(),
		a.loginCommand(),
		a.credentialCommand(),
		a.auditCommand(),
		a.permissionsCommand(),
		a.envCommand(),
	)
	root.AddCommand(a.versionCommand(), a.demoServerCommand())
	root.InitDefaultCompletionCmd()
	a.addGlobalFlags(root)
	refuseUnknownSubcommands(root)
	guideGuesses(root)
	return root
}

// guideGuesses points the words that other programs use at toolberth's commands,
// and makes help on an unknown command an error.
func guideGuesses(root *cobra.Command) {
	guesses := map[string][]string{
		"serve": {"start", "run", "up"}, "status": {"list", "ls", "ps", "servers"}, "remove": {"rm", "delete"},
		"check": {"validate"}, "apply": {"import"}, "watch": {"logs", "events"}, "reconnect": {"restart"},
	}
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		if cmd.SuggestFor = guesses[cmd.Name()]; cmd.Name() == "help" {
			cmd.Args = func(_ *cobra.Command, args []string) error {
				_, _, err := root.Find(args)
				return err
			}
		}
	}
}

// prepare runs before every command.
func (a *app) prepare(cmd *cobra.Command, _ []string) (err error) {
	// Cobra would check these only later, when a failure no longer counts as usage.
	if err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
		return err
	}
	if err := a.resolveSettings(cmd); err != nil {
		return err
	}
	if a.log, err = newLogger(a.logLevel, a.errOut); err != nil {
		return err
	}
	a.parsed = true
	return nil
}

// refuseUnknownSubcommands makes a mistyped subcommand an error. Cobra's answer
// to one is help and success.
func refuseUnknownSubcommands(parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.HasSubCommands() && !cmd.Runnable() {
			cmd.Args = cobra.NoArgs
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
		refuseUnknownSubcommands(cmd)
	}
}

// takes accepts the arguments named, of which those in brackets are optional.
func takes(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) > len(names) && cmd.Flags().Lookup("config") != nil:
			return fmt.Errorf("too many arguments: a config file is given as `%s --config FILE`", cmd.CommandPath())
		case len(args) > len(names):
			return fmt.Errorf("too many arguments: the form is `%s`", cmd.UseLine())
		case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
			return fmt.Errorf("%s is missing: the form is `%s`", names[len(args)], cmd.UseLine())
		}
		return nil
	}
}

// jsonFlag adds --json to a command.
func jsonFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, "print JSON")
}
