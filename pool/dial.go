package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

var errNoDial = errors.New("cannot connect: the pool.Source has no Dial function")

// dial is one run of a Source's Dial. A key has one at a time, but for those
// that Remove has cancelled.
type dial[C Conn] struct {
	slot   *slot[C]
	source Source[C]
	cancel context.CancelCauseFunc
	done   chan struct{} // closed when its connection is stored, or closed again

	waiters int // Get calls that are owed a lease

	// The outcome. Leases are made as the connection is stored, so that it
	// cannot be evicted and closed before its waiters wake.
	leases    []*Lease[C]
	err       error
	abandoned bool // cancelled, which says nothing about the server
}

// Get leases the key's connection, dialling it if there is none. Concurrent
// callers share one dial, and its error; a failure is not remembered.
//
// The dial has ctx's values but outlives it: a caller that gives up gets ctx's
// error, and the connection still enters the pool. Source is ignored if the key
// has a connection or a dial already.
func (p *Pool[C]) Get(ctx context.Context, key Key, source Source[C]) (*Lease[C], error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s, check := p.enterLocked(key)
	defer p.leaveLocked(s)
	for {
		if err := check(); err != nil {
			return nil, err
		}
		if s.current != nil {
			return p.leaseLocked(s.current, using), nil
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if s.dialing == nil {
			dialCtx, d := p.beginLocked(context.WithoutCancel(ctx), s, source)
			go p.run(dialCtx, d, false)
		}
		d := s.dialing
		d.waiters++
		p.awaitLocked(ctx, d)
		d.waiters--
		if last := len(d.leases) - 1; last >= 0 {
			lease := d.leases[last]
			d.leases = d.leases[:last]
			return lease, nil
		}
		if d.err != nil && !d.abandoned {
			return nil, d.err
		}
	}
}

// Replace dials a new connection and, once that has succeeded, swaps it for the
// key's present one, which drains. If the key has none, it is inserted. Until
// then, and if the dial fails or ctx ends, the present one is untouched.
//
// Replace takes its turn after any dial under way, and returns only when its own
// has ended and left nothing open. Replacing is not use: the new connection
// takes over the old one's last-used time, and the lease does not renew it.
func (p *Pool[C]) Replace(ctx context.Context, key Key, source Source[C]) (*Lease[C], error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s, check := p.enterLocked(key)
	defer p.leaveLocked(s)
	for {
		if err := cmp.Or(check(), ctx.Err()); err != nil {
			return nil, err
		}
		if s.dialing == nil {
			break
		}
		p.awaitLocked(ctx, s.dialing)
	}
	dialCtx, d := p.beginLocked(ctx, s, source)
	var lease *Lease[C]
	p.unlocked(func() { lease = p.run(dialCtx, d, true) })
	if why := cmp.Or(check(), ctx.Err()); d.abandoned && !errors.Is(d.err, why) {
		// Dial's own error says how far it got.
		return nil, fmt.Errorf("%w: %w", why, d.err)
	}
	return lease, d.err
}

// enterLocked keeps the key's slot alive for a caller that will drop the lock.
// The check tells it whether Remove or Close has come by since.
func (p *Pool[C]) enterLocked(key Key) (s *slot[C], check func() error) {
	if s = p.slots[key]; s == nil {
		s = &slot[C]{key: key}
		p.slots[key] = s
	}
	s.callers++
	removals := s.removals
	return s, func() error {
		switch {
		case p.closed:
			return ErrClosed
		case s.removals != removals:
			return ErrRemoved
		default:
			return nil
		}
	}
}

func (p *Pool[C]) leaveLocked(s *slot[C]) {
	s.callers--
	p.tidyLocked(s)
}

// unlocked drops the lock, which the caller holds, for the length of f.
func (p *Pool[C]) unlocked(f func()) {
	p.mu.Unlock()
	defer p.mu.Lock()
	f()
}

// awaitLocked drops the lock until the dial or ctx has ended.
func (p *Pool[C]) awaitLocked(ctx context.Context, d *dial[C]) {
	p.unlocked(func() {
		select {
		case <-d.done:
		case <-ctx.Done():
		}
	})
}

// beginLocked registers a dial, which the caller must then run.
func (p *Pool[C]) beginLocked(ctx context.Context, s *slot[C], source Source[C]) (context.Context, *dial[C]) {
	d := &dial[C]{slot: s, source: source, done: make(chan struct{})}
	ctx, d.cancel = context.WithCancelCause(ctx)
	s.dialing, s.dials = d, append(s.dials, d)
	p.running.Add(1)
	return ctx, d
}

// run dials, and stores or discards the connection. It returns a lease if asked to.
func (p *Pool[C]) run(ctx context.Context, d *dial[C], wantLease bool) *Lease[C] {
	defer p.running.Done()
	defer d.cancel(nil)
	var conn C
	err := errNoDial
	if d.source.Dial != nil {
		conn, err = d.source.Dial(ctx)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.endLocked(d)
	// Remove and Close cancel under the lock, so a dial that finds itself
	// uncancelled here stores its connection before they look.
	d.err, d.abandoned = err, ctx.Err() != nil
	if err != nil {
		return nil
	}
	e := &entry[C]{conn: conn, slot: d.slot, closed: make(chan struct{})}
	p.stats.Opened++
	if d.abandoned {
		d.err = ctx.Err()
		p.drainLocked(e)
		p.unlocked(func() { <-e.closed })
		return nil
	}

	p.storeLocked(e, d.source)
	for range d.waiters {
		d.leases = append(d.leases, p.leaseLocked(e, using))
	}
	var lease *Lease[C]
	if wantLease {
		lease = p.leaseLocked(e, pinning)
	}
	p.watchIdleLocked(e)
	p.trimLocked()
	return lease
}

func (p *Pool[C]) endLocked(d *dial[C]) {
	s := d.slot
	if s.dialing == d {
		s.dialing = nil
	}
	s.dials = slices.DeleteFunc(s.dials, func(other *dial[C]) bool { return other == d })
	p.tidyLocked(s)
	close(d.done)
}

// storeLocked makes e its key's connection.
func (p *Pool[C]) storeLocked(e *entry[C], source Source[C]) {
	old := e.slot.current
	if source.OnDemand {
		e.idleTimeout = positiveOr(source.IdleTimeout, p.opts.IdleTimeout)
		if old != nil && old.place != nil && old.leases[using] == 0 {
			e.lastUsed, e.place = old.lastUsed, p.onDemand.InsertBefore(e, old.place)
		} else {
			e.lastUsed, e.place = time.Now(), p.onDemand.PushFront(e)
		}
	}
	if old != nil {
		p.retireLocked(old, Replaced)
	}
	e.slot.current = e
	p.stats.Size++
}
