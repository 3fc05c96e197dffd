package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/shell"
	"github.com/toolberth/toolberth/internal/store"
)

// withFleet runs a short-lived command on a connection to the fleet.
func (a *app) withFleet(ctx context.Context, run func(*fleet) error) error {
	f, err := a.connect(ctx, failFast)
	if err != nil {
		return err
	}
	defer f.close()
	return run(f)
}

// withClient runs a short-lived command on a client of --tenant, which mirrors the
// catalogs that the filter picks: [noCatalogs], [catalogOf], or nil for all.
func (a *app) withClient(ctx context.Context, catalogs func(string) bool, run func(*client.Client) error) error {
	return a.withFleet(ctx, func(f *fleet) error { return f.withClient(ctx, catalogs, run) })
}

func (f *fleet) withClient(ctx context.Context, catalogs func(string) bool, run func(*client.Client) error) error {
	c, err := f.newClient(ctx, f.tenant, catalogs)
	if err != nil {
		return err
	}
	defer c.Close()
	return run(c)
}

// withStore is withClient for a command that registers servers, which may be the
// first to use this NATS.
func (a *app) withStore(ctx context.Context, run func(context.Context, *client.Client) error) error {
	const writeTimeout = 5 * time.Minute
	return a.withFleet(ctx, func(f *fleet) error {
		first, cancel := context.WithTimeout(ctx, syncTimeout)
		defer cancel()
		if _, err := f.store.State.ReadFleet(first); errors.Is(err, store.ErrNoStore) || errors.Is(err, nats.ErrNoResponders) {
			if err := f.provision(first, 1); err != nil {
				return err
			}
		}
		ctx, cancel := context.WithTimeout(ctx, writeTimeout)
		defer cancel()
		return f.withClient(ctx, noCatalogs, func(c *client.Client) error { return run(ctx, c) })
	})
}

func noCatalogs(string) bool { return false }

func catalogOf(name string) func(string) bool {
	return func(server string) bool { return server == name }
}

// server returns the server of that name, or an error that names similar ones.
func (a *app) server(c *client.Client, name string) (*client.Server, error) {
	snapshot := c.Snapshot()
	if s, ok := snapshot.Server(name); ok {
		return s, nil
	}
	hint := "`toolberth status` lists its servers"
	for s := range snapshot.Servers() {
		if name != "" && strings.Contains(strings.ToLower(s.Name()), strings.ToLower(name)) {
			hint = fmt.Sprintf("did you mean %q?", s.Name())
			break
		}
	}
	return nil, fmt.Errorf("%w: tenant %q has no server %q; %s", events.UnknownServer, a.tenant, name, hint)
}

// completeServer completes a first argument that names a server.
func (a *app) completeServer(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var names []cobra.Completion
	if len(args) == 0 {
		a.completing(cmd, noCatalogs, func(c *client.Client) {
			for s := range c.Snapshot().Servers() {
				names = appendCompletion(names, s.Name())
			}
		})
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// appendCompletion adds a name, unless a shell's completion script might expand it.
func appendCompletion(names []cobra.Completion, name string) []cobra.Completion {
	if shell.Quote(name) != name {
		return names
	}
	return append(names, name)
}

// completing runs look on a client, if one can be had before a person would mind.
func (a *app) completing(cmd *cobra.Command, catalogs func(string) bool, look func(*client.Client)) {
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
	defer cancel()
	// The line's own flags have been parsed only now.
	if a.resolveSettings(cmd) == nil {
		_ = a.withClient(ctx, catalogs, func(c *client.Client) error { look(c); return nil })
	}
}
