package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/node"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/shell"
)

// loginTimeout is how long the person has, and the reconnect after that.
const loginTimeout = 10 * time.Minute

func loginCommand(ui *console, conn connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "login NAME",
		Short: "Log in to a server that uses OAuth",
		Long: `Log in to a server in a browser, and store the grant for the fleet to use and renew.
If the browser is on another machine, paste the address that it ends up at.
Without --caller, the login serves every caller who has no credential of their own.`,
		Example: `  toolberth login linear
  toolberth login linear --caller alice --no-browser`,
		Args:              takes("NAME"),
		ValidArgsFunction: conn.completeServer,
	}
	caller := callerFlag(cmd, "`name` of the one caller whose login this is")
	noBrowser := cmd.Flags().Bool("no-browser", false, "only print the address to open")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return withCredentials(cmd.Context(), conn, args[0], func(_ context.Context, f *node.Fleet, credentials admin.Credentials) error {
			ctx, cancel := context.WithTimeout(cmd.Context(), loginTimeout)
			defer cancel()
			r, err := credentials.Login(ctx, args[0], *caller, loginPrompt(ui, *caller, !*noBrowser))
			if err != nil {
				return err
			}
			switch {
			case *caller != "":
				ui.out.Printf("Logged %s in to %s. Its next call starts an instance with that login.\n", *caller, r.Name)
			case !r.Runs():
				ui.out.Printf("Logged in to %s, which is %s.\n", r.Name, string(r.State))
			default:
				return reconnectAfterLogin(ctx, ui, conn, f, r.Name)
			}
			return nil
		})
	}
	return cmd
}

// served says whose calls go out with a login.
func served(r *events.Record, caller string) string {
	switch {
	case caller != "":
		return fmt.Sprintf("only the caller %q", caller)
	case registry.IsPersonal(r):
		return "only to list the tools for callers who have connected no account: no call runs as this account"
	case r.Sharing == events.PerCaller:
		return "every caller who has no credential of their own: their calls run as this account"
	}
	return fmt.Sprintf("every caller of %q: all calls run as this account", r.Name)
}

func loginPrompt(ui *console, caller string, browse bool) admin.Prompt {
	begin := func(r *events.Record) {
		ui.errOut.Printf("This login will serve %s.\n", served(r, caller))
		if caller == "" && r.Sharing == events.PerCaller {
			ui.errOut.Printf("%s for one person's account, stop now and run `%s`\n", display.Yellow.Of("warning:"), shell.Login(r, shell.AnyCaller))
		}
	}
	note := func(text string) { ui.errOut.Printf("%s %s\n", display.Yellow.Of("note:"), text) }
	return admin.Prompt{Begin: begin, Note: note, Paste: os.Stdin, Show: func(address string) error {
		ui.errOut.Printf("Log in at this address:\n\n  %s\n\nIf the browser then cannot reach this machine, paste the address that it ended up at.\n", address)
		if browse {
			if err := openBrowser(address); err != nil {
				ui.log.Debug("no browser opened", "error", err)
			}
		}
		return nil
	}}
}

// openBrowser does not wait: some openers last as long as the browser. The address
// is one that oauth.Login has checked to be HTTP or HTTPS.
func openBrowser(address string) error {
	cmd := exec.Command("xdg-open", address)
	switch runtime.GOOS {
	case "darwin":
		cmd = exec.Command("open", address)
	case "windows":
		cmd = exec.Command("rundll32", "url.dll,FileProtocolHandler", address)
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	return cmd.Process.Release()
}

func reconnectAfterLogin(ctx context.Context, ui *console, conn connector, f *node.Fleet, name string) error {
	c, err := f.NewClient(ctx, conn.tenant(), node.NoCatalogs)
	if err != nil {
		return err
	}
	defer c.Close()
	if len(c.Workers()) == 0 {
		ui.out.Printf("Logged in to %s. It connects once a worker runs.\n", name)
		return conn.servers(c).QueueJob(ctx, events.Reconnect, name)
	}
	s, err := conn.servers(c).RunJob(ctx, events.Reconnect, name)
	if err != nil {
		return fmt.Errorf("the login is stored, but %q did not connect: %w", name, err)
	}
	ui.out.Printf("Logged in to %s: it is ready, with %s.\n", name, display.Count(s.Status().Tools, "tool"))
	return nil
}
