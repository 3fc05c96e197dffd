package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/background"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/config"
	"github.com/toolberth/toolberth/internal/node"
	"github.com/toolberth/toolberth/internal/setup"
)

// firstListTimeout leaves time for packages to be downloaded. A server's own limits usually end sooner.
const firstListTimeout = 5 * time.Minute

// addAndTry gives the running serve the plan's servers, and leaves those that fail with their clients.
func (r *setupRun) addAndTry(ctx context.Context, plan *setup.Plan) error {
	o, err := r.conn.flags.fleetOptions(r.ui.log)
	if err != nil {
		return err
	}
	serve, err := node.BackgroundServe(o)
	if err != nil {
		return err
	}
	if err := background.Ensure(ctx, serve); err != nil {
		return err
	}
	return r.conn.withClient(ctx, node.NoCatalogs, func(c *client.Client) error {
		if err := plan.AddServers(r.registeredOtherwise(c)); err != nil {
			return err
		}
		names := serversOf(slices.DeleteFunc(plan.Pending(), func(e *setup.Entry) bool { return !e.Moves() }))
		r.ui.errOut.Printf("Starting %s to list the tools...\n", display.Count(len(names), "server"))
		digests := map[string]string{}
		err := r.awaitListings(ctx, c, names, func(status client.Status, failure string) {
			digests[status.Name] = status.Digest
			r.printListing(status, failure)
			if failure != "" {
				plan.Leave(status.Name, "it failed under toolberth; run setup again once that is mended")
			}
		})
		if err != nil {
			return err
		}
		return r.runTrials(ctx, c, plan, digests)
	})
}

// runTrials gives clients a server of their own where it lists other tools for what they declare.
func (r *setupRun) runTrials(ctx context.Context, c *client.Client, plan *setup.Plan, digests map[string]string) error {
	trials, err := plan.AddTrials(r.registeredOtherwise(c))
	if err != nil {
		return err
	}
	var names []string
	for _, trial := range trials {
		names = append(names, trial.Name)
	}
	return r.awaitListings(ctx, c, names, func(status client.Status, failure string) {
		if trial := trials[slices.Index(names, status.Name)]; failure == "" && status.Digest != digests[trial.Of] {
			plan.Adopt(trial)
			r.ui.out.Printf("  %-20s %s, which %s lists for some of your clients\n", trial.Name, display.Count(status.Tools, "tool"), trial.Of)
		}
	})
}

// registeredOtherwise returns the names of the servers that do not come from toolberth's own file.
func (r *setupRun) registeredOtherwise(c *client.Client) (names []string) {
	for s := range c.Snapshot().Servers() {
		if s.Record().Source != background.ServersFile(r.options.DataDir) {
			names = append(names, s.Name())
		}
	}
	return names
}

func (r *setupRun) registeredIfRunning(ctx context.Context) (names []string) {
	_ = r.conn.withClient(ctx, node.NoCatalogs, func(c *client.Client) error { // with no serve, none is known
		names = r.registeredOtherwise(c)
		return nil
	})
	return names
}

// awaitListings calls done once for each server, with why it failed or "".
func (r *setupRun) awaitListings(ctx context.Context, c *client.Client, names []string, done func(status client.Status, failure string)) error {
	// A serve that was running already may lack variables that this process, and so a client, has.
	file, err := config.Load(background.ServersFile(r.options.DataDir), config.Options{})
	if err != nil || len(names) == 0 {
		return err
	}
	waiting := map[string]config.Server{}
	for _, s := range file.Servers {
		if slices.Contains(names, s.Spec.Name) {
			waiting[s.Spec.Name] = s
		}
	}
	watching, cancel := context.WithTimeout(ctx, firstListTimeout)
	defer cancel()
	for change := range c.Watch(watching) {
		entry, ok := waiting[change.Name]
		if !ok || change.Server == nil {
			continue
		}
		switch status := change.Server.Status(); {
		case len(entry.Missing) > 0:
			done(status, "it needs "+strings.Join(entry.Missing, ", ")+", which is not set here")
		case status.State == events.Pending || status.State == events.Disabled: // a name that was removed comes back as disabled
			continue
		case status.State == events.Ready || status.State == events.LocalOnly:
			done(status, "")
		case status.State == events.NeedsAuth:
			done(status, "it wants a login, which the client may have")
		default:
			done(status, cmp.Or(status.Error, string(status.State)))
		}
		delete(waiting, change.Name)
		if len(waiting) == 0 {
			break
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	for name := range waiting {
		done(client.Status{Name: name}, fmt.Sprintf("it listed no tools within %s", firstListTimeout))
	}
	return nil
}

func (r *setupRun) printListing(status client.Status, failure string) {
	switch {
	case failure != "":
		cause, output, _ := strings.Cut(failure, "\n")
		r.ui.out.Printf("  %-20s %s: %s\n", status.Name, display.Red.Of("failed"), cause)
		if output != "" {
			r.ui.out.Lines("      ", output)
		}
		if status.Cause == events.CauseTimeout {
			r.ui.out.Printf("      If its command first downloads the server, as npx and uvx do, run it once by hand.\n")
		}
	case status.State == events.LocalOnly:
		r.ui.out.Printf("  %-20s not tried: it needs a variable or a file that only a client has\n", status.Name)
	default:
		r.ui.out.Printf("  %-20s %s\n", status.Name, display.Count(status.Tools, "tool"))
	}
}

// awaitRemoval gives a running serve a moment to notice that servers have left its file.
func (r *setupRun) awaitRemoval(ctx context.Context, names []string) {
	if len(names) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	_ = r.conn.withClient(ctx, node.NoCatalogs, func(c *client.Client) error { // with no serve, nothing is served
		served := func(name string) bool {
			s, ok := c.Snapshot().Server(name)
			return ok && s.Record().Runs() && s.Record().Source == background.ServersFile(r.options.DataDir)
		}
		if slices.ContainsFunc(names, served) {
			for range c.Watch(ctx) {
				if !slices.ContainsFunc(names, served) {
					break
				}
			}
		}
		return nil
	})
}
