package connections

import (
	"context"
	"errors"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/oauth"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/wake"
	"github.com/toolberth/toolberth/pool"
	"github.com/toolberth/toolberth/workers/internal/hosts"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// ErrMoved says that the server takes no more calls on this worker.
var ErrMoved = errors.New("the server has moved")

// Slot is one server's place in the pool. Acquire and Hold are for any goroutine, and
// the other methods for the reconciler's.
type Slot struct {
	pool   *Pool
	server *owned.Server
	key    pool.Key
	opened wake.Broadcast

	conn       *Conn  // the pooled one, if any
	evict      func() // takes conn out of the pool
	slowToDial bool
	host       *hosts.Member
	tokens     *oauth.Source
}

// NewSlot returns a server's slot, which is empty.
func (p *Pool) NewSlot(server *owned.Server) *Slot {
	r, _ := server.Record.Current()
	// The key is this slot's alone: a store that went back repeats epochs.
	key := pool.Key{Tenant: r.Tenant, Server: r.Name, Identity: r.Identity + "." + registry.NewUID()}
	if r.Private != nil {
		key.Instance = r.Private.Handle
	}
	return &Slot{pool: p, server: server, key: key}
}

// Key returns the slot's key in the pool.
func (s *Slot) Key() pool.Key { return s.key }

// Acquire leases the server's connection. If there is none it has the next try brought
// forward, and waits a while; for a server that starts on use, until that try has
// ended. The error is ErrMoved or an [*events.Error].
func (s *Slot) Acquire(ctx context.Context) (*Lease, error) {
	if lease, err := s.tryAcquire(); lease != nil || err != nil {
		return lease, err
	}
	defer s.server.Inbox.Want()()
	before, settings := s.server.Record.Current()
	limit, onUse := settings.Limits.ConnectionWait.Std(), registry.StartsOnUse(before)
	if onUse {
		limit = startUpLimit(settings.Limits)
		defer s.server.Usage.NoteNeed() // a caller who gives up on a slow start will be back
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for {
		opened, changed := s.opened.Next(), s.server.Record.NextChange()
		if lease, err := s.tryAcquire(); lease != nil || err != nil {
			return lease, err
		}
		if r, _ := s.server.Record.Current(); onUse && failedSince(before, r) {
			return nil, owned.Unavailable(r)
		}
		select {
		case <-opened:
		case <-changed:
		case <-s.server.Exit.Retired():
		case <-ctx.Done():
			r, _ := s.server.Record.Current()
			return nil, owned.Unavailable(r)
		}
	}
}

// tryAcquire returns neither a lease nor an error if a connection may yet come.
func (s *Slot) tryAcquire() (*Lease, error) {
	if wake.Closed(s.server.Exit.Retired()) {
		return nil, ErrMoved
	}
	if lease, ok := s.pool.conns.Acquire(s.key); ok {
		if conn := lease.Conn(); conn.open.Load() && !wake.Closed(conn.Done()) {
			return lease, nil
		}
		lease.Release()
	}
	if r, settings := s.server.Record.Current(); settings.Spec == nil || noTrySoon(r, settings.Limits) {
		return nil, owned.Unavailable(r)
	}
	return nil, nil
}

// noTrySoon reports whether a server has failed in a way that no waiting call can hurry.
func noTrySoon(r *events.Record, l events.Limits) bool {
	switch {
	case r.Retry == nil || r.Reconnect.Pending():
		return false
	case r.Asleep:
		return time.Until(r.Retry.NextTry) > max(l.ConnectionWait.Std(), time.Second)
	}
	return r.State == events.NeedsAuth || r.State == events.Invalid
}

// Hold counts the connection, if there is one, as in use until release is called.
func (s *Slot) Hold() (release func()) {
	if lease, ok := s.pool.conns.Acquire(s.key); ok {
		return lease.Release
	}
	return func() {}
}

// Open lets calls use the connection.
func (s *Slot) Open() {
	s.conn.open.Store(true)
	s.opened.Send()
}

// Drop takes the connection out of the pool as failed.
func (s *Slot) Drop() {
	s.evict()
	s.conn = nil
}

// Disconnect closes the connection, with drain only once the calls on it have ended.
func (s *Slot) Disconnect(drain bool) {
	limit := s.pool.opts.Drain
	if !drain {
		limit = 0
	}
	ctx, cancel := context.WithTimeout(s.pool.opts.Drained, limit)
	defer cancel()
	_ = s.pool.conns.Remove(ctx, s.key) // it is complete whatever it returns
	s.conn = nil
	if wake.Closed(s.server.Exit.Retired()) { // an exclusive server keeps its standing for the try that follows
		s.leaveHost()
	}
}
