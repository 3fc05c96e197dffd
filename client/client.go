// Package client is what agents and operators import to use a toolberth fleet.
//
// A [Client] keeps a local mirror of one tenant's catalogs. [Client.Snapshot]
// reads it with no round trip, [Client.Watch] and [Client.WatchEvents] tell of
// changes, and [Client.Call] reaches a tool wherever its connection lives.
// [Client.Ensure] brings a server of the agent's own.
//
// A failed request returns an [*events.Error], whose code says whether the call
// may have run: errors.Is(err, events.Busy), and so on.
//
// [Client.Apply], [Client.Held] and [Client.Approve] need the fleet key; nothing
// else does.
package client

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/goroutines"
	"github.com/toolberth/toolberth/internal/keyring"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/store"
)

// Options configure a [Client]. The zero value suits an agent of the default tenant.
type Options struct {
	// Tenant is [events.DefaultTenant] if left empty.
	Tenant string
	// Namespace is the fleet's, and [events.DefaultNamespace] if left empty.
	Namespace string
	// JetStreamDomain is the domain that has the fleet's store, for a client behind a leaf node.
	JetStreamDomain string
	// Token is sent with each request that names no [Caller] of its own. With
	// none, the client is the tenant's "bus" caller.
	Token string
	// Key is the fleet key, or around a rotation the old and the new with a comma between.
	// The client follows a rotation.
	Key string
	// Actor names the person or program in the audit stream. Nothing verifies it.
	Actor string
	// Catalogs, if set, picks the servers whose catalogs are mirrored. The others
	// appear with their status and no definitions.
	Catalogs func(server string) bool
	// Logger, if set, is told of records and catalogs that cannot be read, and of
	// acts that could not be audited.
	Logger *slog.Logger
}

// Client is one tenant's view of a fleet. It is safe for concurrent use.
type Client struct {
	store  *store.Store
	mirror *mirror
	life   *goroutines.Group
	keys   *keyring.Holder // nil without Options.Key

	sender   *sender
	spreader *spreader
	privates *privates
	children sync.Map // server name, or a replica's key → the stdio child that last answered

	auditor   auditor
	registrar registrar
	approver  approver
}

// New returns a client once its mirror is current. The context bounds only that
// wait. The connection stays the caller's; give it nats.MaxReconnects(-1), so
// that it outlasts any outage.
func New(ctx context.Context, nc *nats.Conn, o Options) (*Client, error) {
	tenant := cmp.Or(o.Tenant, events.DefaultTenant)
	if err := events.CheckName(tenant); err != nil {
		return nil, fmt.Errorf("tenant: %w", err)
	}
	c := &Client{store: store.From(ctx)}
	var err error
	if c.store == nil {
		if c.store, err = store.NewInDomain(nc, o.Namespace, o.JetStreamDomain); err != nil {
			return nil, err
		}
	}
	bus, err := rpc.NewClient(rpc.Link{Conn: nc, Namespace: c.store.Namespace}, tenant)
	if err != nil {
		return nil, err
	}
	if c.keys, err = holdKey(c.store, o); err != nil {
		bus.Close()
		return nil, err
	}
	c.life = goroutines.NewGroup(context.WithoutCancel(ctx))
	c.mirror = newMirror(c.store, tenant, c.newServer, c.life.Context().Done(), o)
	c.sender = &sender{rpc: bus, mirror: c.mirror, life: c.life, token: o.Token}
	c.spreader = &spreader{sender: c.sender, mirror: c.mirror}
	c.privates = newPrivates(c.sender, c.mirror, c.life)
	c.auditor = auditor{store: c.store, tenant: tenant, actor: o.Actor, log: c.mirror.log}
	c.registrar = registrar{store: c.store, tenant: tenant, mirror: c.mirror, keys: c.keys}
	c.approver = approver{store: c.store, tenant: tenant, mirror: c.mirror, keys: c.keys, actor: o.Actor}

	c.life.Start(c.mirror.run)
	c.life.Start(c.privates.expire)
	if c.keys != nil {
		c.life.Start(func(ctx context.Context) {
			<-ctx.Done()
			c.keys.Release()
		})
	}
	if err := c.mirror.awaitSynced(ctx); err != nil {
		c.Close()
		return nil, fmt.Errorf("reading the catalogs of tenant %q: %w", tenant, err)
	}
	return c, nil
}

// Close stops the mirror and ends every watch. Snapshots stay readable.
func (c *Client) Close() {
	c.life.Close()
	c.sender.rpc.Close()
}

func (c *Client) newServer(r *events.Record, status Status, catalog *contents) *Server {
	return &Server{client: c, record: r, status: status, contents: catalog}
}
