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
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/keyring"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/seal"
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
	tenant string
	token  string
	actor  string
	keys   *keyring.Holder // nil without Options.Key
	key    *seal.Key       // the holder's
	store  *store.Store
	rpc    *rpc.Client
	mirror *mirror

	privates privates
	inFlight inFlight
	children sync.Map // server name, or a replica's key → the stdio child that last answered

	ctx  context.Context // ends with Close
	stop context.CancelFunc
	// mu orders starting a goroutine against Close waiting for them all.
	mu         sync.Mutex
	background sync.WaitGroup
}

// New returns a client once its mirror is current. The context bounds only that
// wait. The connection stays the caller's; give it nats.MaxReconnects(-1), so
// that it outlasts any outage.
func New(ctx context.Context, nc *nats.Conn, o Options) (*Client, error) {
	c := &Client{tenant: cmp.Or(o.Tenant, events.DefaultTenant), token: o.Token, actor: o.Actor}
	if err := events.CheckName(c.tenant); err != nil {
		return nil, fmt.Errorf("tenant: %w", err)
	}
	var err error
	if c.store = store.From(ctx); c.store == nil {
		if c.store, err = store.NewInDomain(nc, o.Namespace, o.JetStreamDomain); err != nil {
			return nil, err
		}
	}
	if c.rpc, err = rpc.NewClient(rpc.Link{Conn: nc, Namespace: c.store.Namespace}, c.tenant); err != nil {
		return nil, err
	}
	if err := c.holdKey(o); err != nil {
		c.rpc.Close()
		return nil, err
	}
	c.ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	c.privates.servers, c.privates.fetches = map[identity]*Server{}, map[identity]*fetch{}
	c.mirror = newMirror(c.store, c.tenant, c.newServer, c.ctx.Done(), o)
	c.start(c.mirror.run)
	c.start(c.privates.expire)
	if c.keys != nil {
		c.start(c.releaseKey)
	}
	if err := c.mirror.awaitSynced(ctx); err != nil {
		c.Close()
		return nil, fmt.Errorf("reading the catalogs of tenant %q: %w", c.tenant, err)
	}
	return c, nil
}

// Close stops the mirror and ends every watch. Snapshots stay readable.
func (c *Client) Close() {
	c.mu.Lock()
	c.stop()
	c.mu.Unlock()
	c.background.Wait()
	c.rpc.Close()
}

var errClosed = errors.New("the client is closed")

// start runs f until the client closes, unless it already has.
func (c *Client) start(f func(context.Context)) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return false
	}
	c.background.Go(func() { f(c.ctx) })
	return true
}

// bound returns a context that also ends when the client closes.
func (c *Client) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(c.ctx, cancel)
	return ctx, func() { stop(); cancel() }
}

func (c *Client) newServer(r *events.Record, status Status, catalog *contents) *Server {
	return &Server{client: c, record: r, status: status, contents: catalog}
}

func (c *Client) unknown(server string) *events.Error {
	return rpc.ErrNoServer(c.tenant, server)
}
