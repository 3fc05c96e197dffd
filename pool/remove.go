package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// Remove takes the key's connection out of the pool at once, and cancels the Get
// and Replace calls under way: none of them can store a connection afterwards.
// It returns when their dials have ended and every connection that the key had,
// draining ones too, is closed. The key may be used again.
//
// When ctx ends, Remove stops waiting for leases and closes by force, but still
// waits for the closes. The error joins those of the closes and, if a lease was
// cut short, ctx's. Either way the removal is complete.
func (p *Pool[C]) Remove(ctx context.Context, key Key) error {
	var rest remains[C]
	p.mu.Lock()
	if s := p.slots[key]; s != nil {
		p.clearLocked(s, Removed, ErrRemoved, &rest)
	}
	p.mu.Unlock()
	return p.await(ctx, rest)
}

// Close is Remove for every key, and refuses Get and Replace from then on. It
// returns when every goroutine of the pool has ended, OnRemove's included. It
// may be called again.
func (p *Pool[C]) Close(ctx context.Context) error {
	var rest remains[C]
	p.mu.Lock()
	p.closed = true
	for _, s := range p.slots {
		p.clearLocked(s, Shutdown, ErrClosed, &rest)
	}
	p.mu.Unlock()
	defer p.running.Wait()
	return p.await(ctx, rest)
}

// remains is what a removal has to wait for.
type remains[C Conn] struct {
	entries []*entry[C]
	dials   []*dial[C]
}

func (p *Pool[C]) clearLocked(s *slot[C], reason Reason, cause error, rest *remains[C]) {
	s.removals++
	s.dialing = nil
	for _, d := range s.dials {
		d.cancel(cause)
	}
	if s.current != nil {
		p.retireLocked(s.current, reason)
	}
	rest.entries = append(rest.entries, s.draining...)
	rest.dials = append(rest.dials, s.dials...)
}

func (p *Pool[C]) await(ctx context.Context, rest remains[C]) error {
	var errs []error
	for _, e := range rest.entries {
		select {
		case <-e.closed:
			continue
		case <-ctx.Done():
		}
		if cut := p.force(rest.entries); cut > 0 {
			errs = append(errs, fmt.Errorf("closed %d connection(s) still in use: %w", cut, ctx.Err()))
		}
		break
	}
	for _, e := range rest.entries {
		<-e.closed
		if e.closeErr != nil {
			errs = append(errs, fmt.Errorf("closing the connection to %q: %w", e.slot.key.Server, e.closeErr))
		}
	}
	for _, d := range rest.dials {
		<-d.done
	}
	return errors.Join(errs...)
}

// force starts to close draining connections, and counts those that leases still held open.
func (p *Pool[C]) force(entries []*entry[C]) (cut int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range entries {
		if !e.closing {
			cut++
			p.closeLocked(e)
		}
	}
	return cut
}

// retireLocked is the one way out of the pool, and so the one place that reports.
func (p *Pool[C]) retireLocked(e *entry[C], reason Reason) {
	e.slot.current = nil
	p.stats.Size--
	if e.place != nil {
		p.onDemand.Remove(e.place)
		e.place = nil
	}
	if report := p.opts.OnRemove; report != nil {
		p.running.Go(func() { report(e.slot.key, reason) })
	}
	p.stopTimerLocked(e)
	p.drainLocked(e)
}

// drainLocked closes a connection that is not in the pool, once its leases allow.
func (p *Pool[C]) drainLocked(e *entry[C]) {
	e.slot.draining = append(e.slot.draining, e)
	p.stats.Draining++
	if e.pinned() {
		p.setTimerLocked(e, p.opts.Drain, p.closeLocked)
	} else {
		p.closeLocked(e)
	}
}

// closeLocked starts to close a draining connection, unless that has begun.
func (p *Pool[C]) closeLocked(e *entry[C]) {
	if e.closing {
		return
	}
	e.closing = true
	p.stopTimerLocked(e)
	p.running.Go(func() {
		e.closeErr = e.conn.Close()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.stats.Draining--
		p.stats.Closed++
		e.slot.draining = slices.DeleteFunc(e.slot.draining, func(other *entry[C]) bool { return other == e })
		p.tidyLocked(e.slot)
		close(e.closed)
	})
}
