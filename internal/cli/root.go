package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

func rootCommand(abort context.Context, cancel context.CancelFunc, ui *console, flags *globalFlags, b build) *cobra.Command {
	conn := connector{flags: flags, log: ui.log, cancel: cancel}
	launch := launcher{flags, ui.log, b.Version, abort}
	root := &cobra.Command{
		Use:   "toolberth",
		Short: "Keep the tools of many MCP servers known, current and callable",
		Example: `  toolberth demo
  toolberth serve --config mcp.json
  toolberth status`,
		Version:       b.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	// A laptop has dozens of stdio processes, which never collect what the other commands' flags allocate.
	if len(os.Args) > 1 && os.Args[1] == "stdio" {
		root.AddCommand(stdioCommand(launch))
	} else {
		addCommands(root, ui, conn, launch, b)
	}
	flags.add(root)
	refuseUnknownSubcommands(root)
	guideGuesses(root)
	return root
}

func addCommands(root *cobra.Command, ui *console, conn connector, launch launcher, b build) {
	flags := conn.flags
	cobra.EnableCommandSorting = false
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Run",
		setupCommand(ui, conn),
		demoCommand(ui, launch),
		serveCommand(ui, launch),
		workerCommand(launch),
		gatewayCommand(launch),
		stdioCommand(launch),
		serviceCommand(ui, launch),
	)
	group("Register servers",
		applyCommand(ui, conn),
		addCommand(ui, conn),
		removeCommand(ui, conn),
		checkCommand(ui),
	)
	group("Look",
		statusCommand(ui, conn),
		searchCommand(ui, conn),
		toolsCommand(ui, conn),
		toolsetsCommand(ui, conn),
		watchCommand(ui, conn),
		workersCommand(ui, conn),
		historyCommand(ui, conn),
		diffCommand(ui, conn),
	)
	group("Act",
		callCommand(ui, conn),
		tasksCommand(ui, conn),
		refreshCommand(ui, conn),
		reconnectCommand(ui, conn),
		approveCommand(ui, conn),
		approvalsCommand(ui, conn),
	)
	group("Access",
		tokenCommand(ui, conn),
		loginCommand(ui, conn),
		credentialCommand(ui, conn),
		callerCommand(ui, conn),
		keyCommand(ui, conn),
		rulesCommand(ui, conn),
		auditCommand(ui, conn),
		permissionsCommand(ui, flags),
		envCommand(ui, flags),
	)
	group("Back up",
		backupCommand(ui, conn),
		restoreCommand(ui, conn),
	)
	root.AddCommand(versionCommand(ui, b), demoServerCommand())
	root.InitDefaultCompletionCmd()
}

// guideGuesses points the words that other programs use at toolberth's commands,
// and makes help on an unknown command an error.
func guideGuesses(root *cobra.Command) {
	guesses := map[string][]string{
		"serve": {"start", "run", "up"}, "service": {"stop", "down", "daemon"}, "status": {"list", "ls", "ps", "servers"}, "remove": {"rm", "delete"},
		"check": {"validate"}, "apply": {"import"}, "watch": {"logs", "events"}, "reconnect": {"restart"},
	}
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		cmd.SuggestFor = guesses[cmd.Name()]
		if cmd.Name() == "help" {
			cmd.Args = func(_ *cobra.Command, args []string) error {
				_, _, err := root.Find(args)
				return err
			}
		}
	}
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
