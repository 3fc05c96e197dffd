package cli

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/background"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/node"
	"github.com/toolberth/toolberth/internal/setup"
)

// setupRun is one run of setup.
type setupRun struct {
	ui                         *console
	conn                       connector
	options                    setup.Options
	dryRun, yes, noStart, undo bool
}

func setupCommand(ui *console, conn connector) *cobra.Command {
	r := &setupRun{ui: ui, conn: conn}
	cmd := &cobra.Command{
		Use:   "setup [FILE]...",
		Short: "Move your MCP clients' servers behind toolberth, or back",
		Long: `Find the config files of your MCP clients, show a plan, and ask. Each server that
toolberth can start and list moves to servers.json in the data folder, and the
client's entry then starts toolberth in its place. Tools keep their names, and
each client its own permissions. Every file is backed up first.

A file that a project shares, such as .mcp.json, is edited only if it is named.`,
		Example: `  toolberth setup
  toolberth setup --client claude-code --client codex --yes
  toolberth setup .mcp.json --dry-run
  toolberth setup --undo`,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&r.options.Clients, "client", nil, "only the client of this `name`; repeat for several: "+strings.Join(setup.ClientNames(), ", "))
	flags.BoolVar(&r.dryRun, "dry-run", false, "show the plan, and do nothing")
	flags.BoolVarP(&r.yes, "yes", "y", false, "do not ask")
	flags.BoolVar(&r.noStart, "no-start", false, "only write the files: do not start toolberth, or try the servers first")
	flags.BoolVar(&r.undo, "undo", false, "put the clients' entries back as they were")
	_ = cmd.RegisterFlagCompletionFunc("client", cobra.FixedCompletions(setup.ClientNames(), cobra.ShellCompDirectiveNoFileComp))
	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		if err := r.prepare(cmd, files); err != nil {
			return err
		}
		if r.undo {
			return r.runUndo(cmd.Context())
		}
		return r.run(cmd.Context())
	}
	return cmd
}

func (r *setupRun) prepare(cmd *cobra.Command, files []string) (err error) {
	o, flags := &r.options, r.conn.flags
	switch {
	case cmd.Flags().Changed("nats") || flags.tenant != events.DefaultTenant || flags.namespace != string(events.DefaultNamespace):
		return usagef("setup is for the toolberth on this machine, and takes no --nats, --tenant or --namespace")
	case cmd.Flags().Changed("client") && len(o.Clients) == 0:
		return usagef("--client is empty")
	case r.undo && len(files) > 0:
		return usagef("--undo takes no file: it puts back all that setup edited, or those of a --client")
	}
	for _, name := range o.Clients {
		if err := setup.CheckClient(name); err != nil {
			return usageError{err}
		}
	}
	o.Files, o.WillList, o.NameClients = files, !r.noStart, true
	var noHome, noFolder, noData, noProgram error
	o.Home, noHome = os.UserHomeDir()
	o.Folder, noFolder = os.Getwd()
	o.DataDir, noData = node.DataDir(flags.data)
	o.Program, noProgram = background.Program()
	// A client may pass on neither of the variables that move the data folder.
	if usual, _ := node.DataDir(""); o.DataDir != usual || os.Getenv("XDG_STATE_HOME") != "" {
		o.Flags = []string{"--data", o.DataDir}
	}
	// And it may pass on one that names another NATS.
	if flags.nats.URL != "" {
		o.Flags, flags.nats.URL = append(o.Flags, "--nats="), ""
	}
	return errors.Join(noHome, noFolder, noData, noProgram)
}

func (r *setupRun) run(ctx context.Context) error {
	plan, err := setup.NewPlan(r.options)
	if err != nil {
		return err
	}
	r.printPlan(plan)
	if len(plan.Pending()) == 0 {
		return nil
	}
	unlock, err := r.begin(ctx, "Move them?")
	if err != nil || r.dryRun {
		return err
	}
	defer unlock()
	planned := plan.Pending()
	if r.noStart {
		err = plan.AddServers(r.registeredIfRunning(ctx))
	} else {
		err = r.addAndTry(ctx, plan)
	}
	if err != nil {
		plan.LeaveAll("setup did not finish")
		return errors.Join(err, plan.EditClients(), errors.New("no client's file was changed"))
	}
	err = plan.EditClients()
	r.awaitRemoval(ctx, plan.Dropped)
	r.printOutcome(plan, planned)
	return err
}

// begin asks whether to go on, and keeps other runs out. In a dry run it does neither.
func (r *setupRun) begin(ctx context.Context, question string) (unlock func(), err error) {
	switch {
	case r.dryRun:
		r.ui.errOut.Printf("This was a dry run: nothing was changed.\n")
		return nil, nil
	case r.ui.out.Err() != nil:
		return nil, r.ui.out.Err() // what could not be shown is not done
	case r.yes:
	case !term.IsTerminal(int(os.Stdin.Fd())):
		return nil, errors.New("nothing was changed: there is no terminal to ask on, so pass --yes to go ahead")
	case !r.ui.confirm(ctx, question):
		return nil, errors.New("nothing was changed")
	}
	return setup.Lock(r.options.DataDir)
}

func (r *setupRun) runUndo(ctx context.Context) error {
	planned, err := setup.Undo(r.options, true)
	if planned == nil {
		return err
	}
	for _, file := range planned.Files {
		r.ui.out.Printf("%s  %s\n  put back: %s\n", display.Bold.Of(file.Client), file.Path, strings.Join(file.Entries, ", "))
	}
	if len(planned.Files)+len(planned.Dropped) == 0 {
		if err == nil {
			r.ui.out.Printf("There is nothing to undo.\n")
		}
		return err
	}
	if len(planned.Dropped) > 0 {
		r.ui.out.Printf("toolberth stops serving: %s\n", strings.Join(planned.Dropped, ", "))
	}
	unlock, refused := r.begin(ctx, "Put them back?")
	if refused != nil || r.dryRun {
		return errors.Join(err, refused)
	}
	defer unlock()
	done, err := setup.Undo(r.options, false)
	if done == nil {
		return err
	}
	r.awaitRemoval(ctx, done.Dropped)
	r.ui.out.Printf("Restored %s. Restart the clients that are open. `toolberth service stop` ends toolberth itself.\n", display.Count(len(done.Files), "file"))
	if len(done.Kept) > 0 {
		r.ui.out.Printf("These servers stay, since some client's entry still starts them: %s\n", strings.Join(done.Kept, ", "))
	}
	return err
}
