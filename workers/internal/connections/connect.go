package connections

import (
	"context"
	"slices"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/upstream"
	"github.com/toolberth/toolberth/pool"
	"github.com/toolberth/toolberth/workers/internal/owned"
	"github.com/toolberth/toolberth/workers/internal/reconcile"
)

// Connect dials the server. The new connection enters the pool, in place of any
// other, only if prove succeeds on it. Calls wait for [Slot.Open].
func (s *Slot) Connect(ctx context.Context, r *events.Record, spec *events.Spec, prove func(context.Context, reconcile.Conn) error) (reconcile.Conn, error) {
	options, err := s.dialOptions(ctx, r, spec.Endpoint)
	if err != nil {
		return nil, err
	}
	s.joinHost(spec.Endpoint, &options)
	if spec.Endpoint.Sandbox != nil {
		options.SecretFiles = slices.Concat(s.pool.opts.SecretFiles, spec.SecretFiles)
	}
	users, err := s.loadUsers(ctx, r)
	if err != nil {
		return nil, err
	}
	release, err := s.pool.dials.await(ctx, hostOf(r), s.slowToDial, &s.server.Inbox)
	if err != nil {
		return nil, err
	}
	defer func() { s.slowToDial = release() }()
	if err := s.hostDown(spec.Endpoint); err != nil {
		return nil, err
	}

	began, take := time.Now(), s.pool.conns.Get
	if s.conn != nil {
		take = s.pool.conns.Replace
	}
	lease, err := take(ctx, s.key, pool.Source[*Conn]{
		OnDemand: owned.OnDemand(r), IdleTimeout: spec.EffectiveLimits().Idle.Std(),
		Dial: func(ctx context.Context) (*Conn, error) {
			conn, err := dial(ctx, r, withLineage(withInherited(spec.Endpoint), r.Source), options, users)
			s.pool.opts.OnDial(ctx, err)
			if err != nil {
				return nil, err
			}
			if err := prove(ctx, conn); err != nil {
				_ = conn.Close()
				return nil, err
			}
			return conn, nil
		},
	})
	if err != nil {
		return nil, err
	}
	defer lease.Release()
	s.host.Connected(began)
	s.conn, s.evict = lease.Conn(), lease.Evict
	return s.conn, nil
}

func (s *Slot) dialOptions(ctx context.Context, r *events.Record, e events.Endpoint) (upstream.Options, error) {
	o := upstream.Options{
		Logger: s.server.Record.Log(), Limits: s.server.Record.Limits, Version: s.pool.opts.Version,
		Memory: &s.server.Memory, OnChange: s.server.Inbox.Notify, Fleet: s.pool.opts.Fleet(),
		Budget: s.pool.opts.Budget, Owner: budget.Owner{Tenant: r.Tenant, Server: string(r.Key())},
		Apps: true, // all callers share one catalog, and the gateway keeps apps' own tools from those who show none
	}
	if owned.OnDemand(r) || e.Guarded {
		o.Guard = s.pool.guard
	}
	if !owned.OnDemand(r) && e.URL != "" {
		if err := s.renewTokens(ctx, r, e); err != nil {
			return o, err
		}
		o.Auth = s.tokens
	}
	return o, nil
}
