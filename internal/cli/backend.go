package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/gateway"
	"github.com/toolberth/toolberth/internal/httpapi/remote"
	"github.com/toolberth/toolberth/internal/node"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/search"
	"github.com/toolberth/toolberth/internal/toolset"
)

// backend is a tenant's servers: [direct] on NATS, or [remote.Client] with --url.
// [admin.Tenant] says what most of the methods do.
type backend interface {
	Servers(ctx context.Context, withCatalogs bool) ([]admin.Server, error)
	Server(ctx context.Context, name string, withCatalog bool) (admin.Server, error)
	Activity(ctx context.Context, name string) (events.Activity, error)
	Activities(ctx context.Context) (map[string]events.Activity, error)
	Watch(ctx context.Context, after uint64, handle func(admin.Change) bool) error

	Apply(ctx context.Context, specs []events.Spec, o client.ApplyOptions) ([]admin.Applied, error)
	Add(ctx context.Context, spec events.Spec, source string) ([]admin.Applied, error)
	Remove(ctx context.Context, name string) error
	RunJob(ctx context.Context, kind events.JobKind, name string) (admin.Server, error)
	QueueJob(ctx context.Context, kind events.JobKind, name string) error

	Toolsets(ctx context.Context) ([]admin.Toolset, error)
	ApplyToolsets(ctx context.Context, sets []toolset.Set, o client.ApplyOptions) ([]admin.Applied, error)
	RemoveToolset(ctx context.Context, name string) error

	History(ctx context.Context, name string) ([]events.Event, error)
	CatalogAt(ctx context.Context, name string, revision uint64) (*events.Catalog, error)
	Compare(ctx context.Context, name string, from, to uint64) (*admin.Comparison, error)
	Held(ctx context.Context, name, holder string) (*admin.Comparison, error)
	Approve(ctx context.Context, name, holder, digest string, wait bool) error

	Search(ctx context.Context, query string, limit int) ([]gateway.Found, error)
	Cost(ctx context.Context, server string) (gateway.Cost, error)
	Do(ctx context.Context, server string, req client.Request) (client.Result, error)
}

// direct is the backend of the operator's own connection to the fleet.
type direct struct {
	admin.Tenant
	fleet   *node.Fleet
	client  *client.Client
	meaning search.Meaning // may be nil
	caller  *access.Caller
	log     *slog.Logger
}

func (d direct) Search(ctx context.Context, query string, limit int) ([]gateway.Found, error) {
	return gateway.Search(ctx, d.client, d.caller, d.meaning, query, limit), nil
}

func (d direct) Do(ctx context.Context, server string, req client.Request) (client.Result, error) {
	return d.client.Do(ctx, server, req)
}

// withBackend runs a command on the tenant. It may ask only for the catalogs that the
// filter picks, as in [connector.withClient].
func (conn connector) withBackend(ctx context.Context, catalogs func(string) bool, run func(backend) error) error {
	if conn.overHTTP() {
		return conn.withAPI(ctx, func(api *remote.Client) error { return run(api.Within(conn.toolset)) })
	}
	return conn.withFleet(ctx, func(f *node.Fleet) error { return conn.onBackend(ctx, f, catalogs, run) })
}

func (conn connector) onBackend(ctx context.Context, f *node.Fleet, catalogs func(string) bool, run func(backend) error) error {
	return conn.onClient(ctx, f, catalogs, func(c *client.Client) error {
		key, _ := f.Key() // what needs it says so
		d := direct{fleet: f, client: c, caller: conn.operator(), log: conn.log}
		if err := d.narrow(ctx, conn.toolset); err != nil {
			return err
		}
		d.Tenant = admin.NewTenant(d.caller, c, key)
		return run(d)
	})
}

// withStore runs a command that registers servers, which may be the first to use this NATS.
func (conn connector) withStore(ctx context.Context, run func(context.Context, backend) error) error {
	const writeTimeout = 5 * time.Minute
	write := func(b backend) error {
		ctx, cancel := context.WithTimeout(ctx, writeTimeout)
		defer cancel()
		return run(ctx, b)
	}
	if conn.overHTTP() {
		return conn.withBackend(ctx, node.NoCatalogs, write)
	}
	return conn.writing().withFleet(ctx, func(f *node.Fleet) error {
		if err := f.EnsureStore(ctx); err != nil {
			return err
		}
		return conn.onBackend(ctx, f, node.NoCatalogs, write)
	})
}

// withTasks runs a command on the tasks of --token's caller.
func (conn connector) withTasks(ctx context.Context, run func(callerTasks) error) error {
	if conn.overHTTP() {
		return conn.withAPI(ctx, func(api *remote.Client) error { return run(api.Tasks()) })
	}
	return conn.withClient(ctx, node.NoCatalogs, func(c *client.Client) error { return run(c.Tasks(client.Caller{Token: conn.flags.token})) })
}

// storedCredentials are callers' own credentials, as [admin.Credentials] has them.
type storedCredentials interface {
	List(ctx context.Context) ([]admin.Connection, error)
	Set(ctx context.Context, server, holder string, credential registry.Credential) error
	Remove(ctx context.Context, server, holder string) error
}

func (conn connector) withStoredCredentials(ctx context.Context, run func(context.Context, storedCredentials) error) error {
	if conn.overHTTP() {
		return conn.withAPI(ctx, func(api *remote.Client) error { return run(ctx, api.Credentials()) })
	}
	return conn.withKey(ctx, func(ctx context.Context, f *node.Fleet, key *seal.Key) error {
		return run(ctx, admin.NewCredentials(conn.operator(), f.Store, key, conn.log))
	})
}

func (conn connector) removeCaller(ctx context.Context, name string) (removed admin.Removal, err error) {
	if conn.overHTTP() {
		err = conn.withAPI(ctx, func(api *remote.Client) (err error) {
			removed, err = api.RemoveCaller(ctx, name)
			return err
		})
		return removed, err
	}
	err = conn.writing().withKey(ctx, func(ctx context.Context, f *node.Fleet, key *seal.Key) (err error) {
		removed, err = admin.RemoveCaller(ctx, conn.operator(), f.Store, key, conn.log, name)
		return err
	})
	return removed, err
}

func (conn connector) readAudit(ctx context.Context, q admin.AuditQuery, handle func(audit.Record) bool) error {
	if conn.overHTTP() {
		return conn.withAPI(ctx, func(api *remote.Client) error { return api.ReadAudit(ctx, q, handle) })
	}
	return conn.withFleet(ctx, func(f *node.Fleet) error { return admin.ReadAudit(ctx, conn.operator(), f.Store, q, handle) })
}

// findServer returns the server of that name, or an error that names a similar one.
func (conn connector) findServer(ctx context.Context, b backend, name string, withCatalog bool) (admin.Server, error) {
	if s, err := b.Server(ctx, name, withCatalog); !errors.Is(err, events.UnknownServer) {
		return s, err
	}
	hint := "`toolberth status` lists its servers"
	servers, _ := b.Servers(ctx, false) // only the hint needs them
	for _, s := range servers {
		if name != "" && strings.Contains(strings.ToLower(s.Name), strings.ToLower(name)) {
			hint = fmt.Sprintf("did you mean %q?", s.Name)
			break
		}
	}
	return admin.Server{}, fmt.Errorf("%w: tenant %q has no server %q; %s", events.UnknownServer, conn.tenant(), name, hint)
}

func hasNoServers(ctx context.Context, b backend) bool {
	servers, err := b.Servers(ctx, false)
	return err == nil && len(servers) == 0
}
