package workers

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/upstream"
	"github.com/toolberth/toolberth/pool"
)

// connect is the discover and the reconnect job: it gets the server a connection
// that has listed, and publishes that catalog.
func (t *tenure) connect(ctx context.Context, r *events.Record, terms *terms) error {
	t.wanted.Store(false)
	t.unstage()
	asked := askedOf(r)
	got, err := t.establish(ctx, r, terms)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		return t.evict(ctx, err, asked)
	}

	conn, fresh := t.conn, !t.conn.open.Load()
	changed, err := t.publish(ctx, got.Catalog, conn, func(r *events.Record) []events.Event {
		if registry.SetState(r, events.Ready, "", "", time.Now()); fresh {
			r.Connections++
		}
		r.Retry, r.StaleSince = nil, time.Time{}
		asked.finish(r, nil)
		return []events.Event{{Type: events.Connected}}
	})
	if err != nil {
		return err
	}
	t.outage.recovered(t.log(), time.Now(), t.limits(), r.Retry)
	t.listed(got, changed)
	return nil
}

func (t *tenure) listed(got listing, changed bool) {
	t.plan.listed(time.Now(), t.limits(), got, changed, rand.Float64())
	t.usage.noteListing(t.conn)
}

// establish returns a listing from t.conn, which it replaces unless the present
// one can be kept.
func (t *tenure) establish(ctx context.Context, r *events.Record, terms *terms) (listing, error) {
	if t.conn != nil && r.Transport == events.Stdio && !r.Reconnect.Pending() {
		// A child may hold a browser or a scratchpad, and deserves another chance.
		if got, err := t.listOnce(ctx, t.conn); err == nil || ctx.Err() != nil {
			return got, err
		}
	}
	if terms.spec.Exclusive {
		t.disconnect(r.Reconnect.Pending())
	}

	// The dial may outlive this call, so it hands its listing over in the connection.
	source := pool.Source[*connection]{OnDemand: onDemand(r), IdleTimeout: terms.limits.Idle.Std()}
	options, err := t.dialOptions(ctx, r, terms.spec.Endpoint)
	if err != nil {
		return listing{}, err
	}
	release, err := t.awaitDial(ctx, hostOf(r))
	if err != nil {
		return listing{}, err
	}
	defer func() { t.slowToDial = release() }()
	source.Dial = func(ctx context.Context) (*connection, error) { return t.dial(ctx, r, terms.spec.Endpoint, options) }
	take := t.w.pool.Get
	if t.conn != nil {
		take = t.w.pool.Replace
	}
	lease, err := take(ctx, t.poolKey, source)
	if err != nil {
		return listing{}, err
	}
	defer lease.Release()
	t.conn = lease.Conn()
	got := t.conn.first
	t.conn.first, t.conn.evict = listing{}, lease.Evict
	return got, nil
}

func onDemand(r *events.Record) bool { return r.Private != nil && r.Private.Caller == "" }

func (t *tenure) dialOptions(ctx context.Context, r *events.Record, e events.Endpoint) (upstream.Options, error) {
	o := upstream.Options{
		Logger: t.log(), Limits: t.limits, Version: t.w.opts.Version, Memory: &t.memory,
		OnChange: func() {
			t.notified.Add(1)
			t.wake.raise()
		},
	}
	if onDemand(r) {
		o.Guard = t.w.guard
	} else if e.URL != "" {
		if err := t.renewTokens(ctx, r, e); err != nil {
			return o, err
		}
		o.Auth = t.tokens
	}
	return o, nil
}

// dial opens a connection and lists it. Only one that has listed enters the pool.
func (t *tenure) dial(ctx context.Context, r *events.Record, e events.Endpoint, o upstream.Options) (*connection, error) {
	conn := &connection{}
	if e.Command != "" {
		conn.child, conn.restarted = fmt.Sprintf("%.8s%s.%d", r.Identity, r.UID, r.Connections+1), r.Connections > 0
	}
	o.OnResource = conn.subscriptions.updated
	var err error
	conn.Conn, err = upstream.Dial(ctx, e, o)
	if t.w.meters.dials.Of(resultOf(ctx, err)).Inc(); err != nil {
		return nil, err
	}
	if conn.first, err = t.listOnce(ctx, conn); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}
