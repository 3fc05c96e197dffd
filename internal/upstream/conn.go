package upstream

import (
	"context"
	"sync"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/redact"
)

// Conn is a connection to one server. It is safe for concurrent use.
type Conn struct {
	kind        events.Transport
	interactive bool
	closeOnce   sync.Once

	life          *lifetime
	protocol      *protocol
	transport     transport
	session       *session
	health        *health
	caller        *caller
	lister        *lister
	changes       *changeStream
	subscriptions *subscriptions
}

// connect puts a connection's parts together, opens its transport and shakes hands.
func connect(ctx context.Context, e *events.Endpoint, o Options, a approach) (*Conn, *Error) {
	life, protocol, secrets := newLifetime(), new(protocol), redact.New(e)
	transport, err := newTransport(a.transport, e, o, life, protocol, secrets)
	if err != nil {
		return nil, err
	}
	announced := new(announcements)
	listeners := listeners{onChange: announced.counting(o.OnChange), onResource: o.OnResource}
	roots := roots{uris: e.Roots, interactive: e.Interactive}
	pending := &pending{byID: map[int64]*exchange{}}
	encoder := newEncoder(e, o, protocol)
	outbox := &outbox{life: life, transport: transport, limits: o.Limits, log: o.Logger}
	inbox := &inbox{
		pending: pending, protocol: protocol, interactive: e.Interactive, listeners: listeners,
		questions: &questions{life: life, outbox: outbox, roots: roots, interactive: e.Interactive, noSampling: e.NoSampling},
	}
	sender := &sender{life: life, transport: transport, pending: pending, outbox: outbox, secrets: secrets, limits: o.Limits}
	health := &health{life: life, transport: transport, kind: a.transport, encoder: encoder, sender: sender, limits: o.Limits}
	session := &session{
		life: life, transport: transport, protocol: protocol, encoder: encoder, sender: sender, secrets: secrets,
		pinned: e.Protocol, auth: o.Auth, memory: o.Memory, limits: o.Limits,
	}
	streams := &streams{
		life: life, transport: transport, encoder: encoder, health: health, limits: o.Limits, log: o.Logger,
		beforeReopen: o.BeforeReopen, secrets: secrets,
	}
	c := &Conn{
		kind: a.transport, interactive: e.Interactive, life: life, protocol: protocol, transport: transport, session: session, health: health,
		caller: &caller{
			protocol: protocol, encoder: encoder, health: health, roots: roots, listeners: listeners, limits: o.Limits, secrets: secrets,
			logLevel: newLogLevel(session, encoder, sender, o.Limits),
			checkup: &checkup{
				life: life, kind: a.transport, encoder: encoder, health: health, streams: streams, pending: pending, listeners: listeners, limits: o.Limits,
			},
		},
		lister: &lister{
			life: life, protocol: protocol, session: session, encoder: encoder, health: health, overHTTP: a.transport == events.HTTP, limits: o.Limits,
			budget: o.Budget, tenant: o.Owner.Tenant,
		},
		changes: &changeStream{life: life, protocol: protocol, transport: transport, streams: streams, announced: announced, listeners: listeners, limits: o.Limits, log: o.Logger},
		subscriptions: &subscriptions{
			life: life, protocol: protocol, encoder: encoder, health: health, streams: streams, listeners: listeners, limits: o.Limits,
		},
	}
	c.caller.tasks = &tasks{
		life: life, session: session, lister: c.lister, encoder: encoder, health: health, pending: pending, secrets: secrets, roots: roots, limits: o.Limits,
	}

	if err = transport.open(ctx, inbox); err == nil {
		err = session.handshake(ctx, a.skipProbe)
	}
	if err == nil {
		return c, nil
	}
	_ = c.Close()
	switch t, ok := transport.(*stdio); {
	case !ok || err.Cause == events.CauseExited:
	case err.Cause == events.CauseTimeout && o.Memory.LoginLink() != "": // a code may stand beside it
		err = errorf(err.Cause, "%s; it printed a login link, which `toolberth status` shows while it waits", err.Message)
	default:
		err = t.withOutput(err)
	}
	return nil, err
}

// Call sends a request, at most once, and returns its raw result. When ctx ends,
// the server is told to stop, and no other call is affected. A result that asks
// for input is returned as it is, but for requests for roots, which are answered
// here. A task that the server makes of the call is awaited.
func (c *Conn) Call(ctx context.Context, r Request) (Result, error) {
	result, err := c.caller.call(ctx, &r, c.lister.paramHeaders(r))
	return result, err.orNil()
}

// List reads every page of the server's lists, never from a cache. It fails if
// the tools cannot be read whole; another list that cannot is left out and noted
// in Catalog.Skipped. The deadline for the whole listing is ctx's.
func (c *Conn) List(ctx context.Context) (Listing, error) {
	before := c.changes.announced.begin()
	listing, err := c.lister.list(ctx)
	if err == nil {
		c.changes.listed(listing.Catalog, c.session.profile.Load(), before)
	}
	return listing, err.orNil()
}

// Subscribe has OnResource called when the resource changes. It does nothing for
// a resource that is already subscribed to. Calls of Subscribe and Unsubscribe for
// one URI must not overlap.
func (c *Conn) Subscribe(ctx context.Context, uri string) error {
	return c.subscriptions.add(ctx, uri).orNil()
}

// Unsubscribe ends a subscription, if there is one.
func (c *Conn) Unsubscribe(ctx context.Context, uri string) error {
	return c.subscriptions.remove(ctx, uri).orNil()
}

// Alive reports whether the server still answers a harmless request. An error in
// answer counts.
func (c *Conn) Alive(ctx context.Context) bool { return c.health.alive(ctx) }

// Info describes the connection as it is now.
func (c *Conn) Info() Info {
	return Info{
		Transport: c.kind,
		Protocol:  c.protocol.version(),
		Streaming: c.changes.isOpen.Load() && c.session.profile.Load().announces && c.life.alive.Err() == nil,
		Serial:    c.interactive && !c.protocol.modern() && c.kind != events.HTTP,
	}
}

// Done is closed when the connection has died or was closed. One that died must
// still be closed.
func (c *Conn) Done() <-chan struct{} { return c.life.alive.Done() }

// Err returns why Done is closed, or nil while it is not.
func (c *Conn) Err() error { return c.life.failure().orNil() }

// Close fails the calls in flight, ends the session or the child's process group,
// and waits for the connection's goroutines. It always returns nil.
func (c *Conn) Close() error {
	c.closeOnce.Do(func() {
		c.life.close()
		c.transport.close()
	})
	return nil
}
