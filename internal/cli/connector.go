package cli

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/node"
	"github.com/toolberth/toolberth/internal/seal"
)

// storeTimeout bounds a short read or write of the store.
const storeTimeout = 30 * time.Second

// connector gives a short-lived command the fleet that the global flags name.
type connector struct {
	flags *globalFlags
	log   *slog.Logger
	// cancel ends the command's context. One that writes is ended when the store cannot.
	cancel context.CancelFunc
	writes bool
}

func (conn connector) tenant() string { return conn.flags.tenant }

// operator is the person at the keyboard.
func (conn connector) operator() *access.Caller { return access.Operator(actor(), conn.tenant()) }

// servers returns a client's servers, for the operator to act on.
func (conn connector) servers(c *client.Client) admin.Servers {
	return admin.NewServers(conn.operator(), c)
}

// withFleet runs a command on a connection to the fleet.
func (conn connector) withFleet(ctx context.Context, run func(*node.Fleet) error) error {
	o, err := conn.flags.fleetOptions(conn.log)
	if err != nil {
		return err
	}
	f, err := node.Connect(ctx, o)
	if err != nil {
		return err
	}
	defer f.Close()
	if conn.writes {
		return conn.whileWritable(ctx, f, run)
	}
	return run(f)
}

// withClient runs a command on a client of --tenant, which mirrors the catalogs that
// the filter picks: [node.NoCatalogs], [catalogOf], or nil for all.
func (conn connector) withClient(ctx context.Context, catalogs func(string) bool, run func(*client.Client) error) error {
	return conn.withFleet(ctx, func(f *node.Fleet) error { return conn.onClient(ctx, f, catalogs, run) })
}

func (conn connector) onClient(ctx context.Context, f *node.Fleet, catalogs func(string) bool, run func(*client.Client) error) error {
	c, err := f.NewClient(ctx, conn.tenant(), catalogs)
	if err != nil {
		return err
	}
	defer c.Close()
	return run(c)
}

// withStore runs a command that registers servers, which may be the first to use this NATS.
func (conn connector) withStore(ctx context.Context, run func(context.Context, admin.Servers) error) error {
	const writeTimeout = 5 * time.Minute
	return conn.writing().withFleet(ctx, func(f *node.Fleet) error {
		if err := f.EnsureStore(ctx); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, writeTimeout)
		defer cancel()
		c, err := f.NewClient(ctx, conn.tenant(), node.NoCatalogs)
		if err != nil {
			return err
		}
		defer c.Close()
		return run(ctx, conn.servers(c))
	})
}

// withKey runs a command that reads or writes sealed values.
func (conn connector) withKey(ctx context.Context, run func(context.Context, *node.Fleet, *seal.Key) error) error {
	return conn.withFleet(ctx, func(f *node.Fleet) error {
		ctx, cancel := context.WithTimeout(ctx, storeTimeout)
		defer cancel()
		key, err := f.CheckedKey(ctx)
		if err != nil {
			return err
		}
		return run(ctx, f, key)
	})
}

func catalogOf(name string) func(string) bool {
	return func(server string) bool { return server == name }
}

// findServer returns the server of that name, or an error that names a similar one.
func findServer(c *client.Client, tenant, name string) (*client.Server, error) {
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
	return nil, fmt.Errorf("%w: tenant %q has no server %q; %s", events.UnknownServer, tenant, name, hint)
}
