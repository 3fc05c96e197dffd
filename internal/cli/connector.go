package cli

import (
	"context"
	"log/slog"
	"time"

	"github.com/toolberth/toolberth/client"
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
	// toolset is set by within.
	toolset string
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
