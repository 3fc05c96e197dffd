package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/oauth"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/upstream"
)

// loginTimeout is how long the person has, and the reconnect after that.
const loginTimeout = 10 * time.Minute

func (a *app) loginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "login NAME",
		Short: "Log in to a server that uses OAuth",
		Long: `Log in to a server in a browser, and store the grant for the fleet to use and renew.
If the browser is on another machine, paste the address that it ends up at.`,
		Example: `  toolberth login linear
  toolberth login linear --caller alice --no-browser`,
		Args:              takes("NAME"),
		ValidArgsFunction: a.completeServer,
	}
	caller := callerFlag(cmd, "`name` of the one caller whose login this is")
	noBrowser := cmd.Flags().Bool("no-browser", false, "only print the address to open")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.withKey(cmd.Context(), func(_ context.Context, f *fleet, key *seal.Key) error {
			ctx, cancel := context.WithTimeout(cmd.Context(), loginTimeout)
			defer cancel()
			r, endpoint, err := f.registered(ctx, key, args[0], *caller)
			if err != nil {
				return err
			} else if endpoint.URL == "" {
				return fmt.Errorf("%q is a stdio server, which takes its credentials from its environment, not from a login", r.Name)
			}
			if err := f.audited(ctx, audit.Record{Act: audit.Login, Server: r.Name, Name: *caller}, func(*audit.Record) error {
				if err := a.login(ctx, endpoint, registry.Grant(f.store, key, r, *caller, endpoint.URL), !*noBrowser); err != nil || *caller == "" {
					return err
				}
				return registry.MarkCaller(ctx, f.store, r, *caller, true)
			}); err != nil {
				return fmt.Errorf("logging in to %q: %w", r.Name, err)
			}
			return a.afterLogin(ctx, f, r, *caller)
		})
	}
	return cmd
}

func (a *app) login(ctx context.Context, endpoint events.Endpoint, stored registry.Secret, browse bool) error {
	web, err := upstream.HTTPClient(endpoint)
	if err != nil {
		return err
	}
	previous, _, err := stored.Read(ctx)
	if err != nil {
		return err
	}
	grant, err := oauth.Login(ctx, endpoint, web, oauth.LoginOptions{Previous: previous, Paste: os.Stdin, Show: func(address string) error {
		a.errOut.Printf("Log in at this address:\n\n  %s\n\nIf the browser then cannot reach this machine, paste the address that it ended up at.\n", address)
		if browse {
			if err := openBrowser(address); err != nil {
				a.log.Debug("no browser opened", "error", err)
			}
		}
		return nil
	}})
	if err != nil {
		return err
	}
	return stored.Write(ctx, grant)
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

func (a *app) afterLogin(ctx context.Context, f *fleet, r *events.Record, caller string) error {
	if caller != "" {
		a.out.Printf("Logged %s in to %s. Its next call starts an instance with that login.\n", caller, r.Name)
		return nil
	} else if !r.Runs() {
		a.out.Printf("Logged in to %s, which is %s.\n", r.Name, string(r.State))
		return nil
	}
	return f.withClient(ctx, noCatalogs, func(c *client.Client) error {
		if len(c.Workers()) == 0 {
			a.out.Printf("Logged in to %s. It connects once a worker runs.\n", r.Name)
			return c.Queue(ctx, events.Reconnect, r.Name)
		}
		s, err := c.Reconnect(ctx, r.Name)
		if err != nil {
			return fmt.Errorf("the login is stored, but %q did not connect: %w", r.Name, err)
		}
		a.out.Printf("Logged in to %s: it is ready, with %s.\n", r.Name, display.Count(s.Status().Tools, "tool"))
		return nil
	})
}
