package workers

import (
	"context"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/pool"
)

// pass is a call's leave to use a connection.
type pass struct {
	lease *pool.Lease[*connection]
	gate  *gate  // nil unless it came through a snapshot
	slots *slots // nil until it has its slot
	alone bool
}

func (p *pass) release() {
	if p.slots != nil {
		p.slots.release(p.alone)
	}
	if p.gate != nil {
		p.gate.leave()
	}
	if p.lease != nil {
		p.lease.Release()
	}
}

// admit takes a call through every wait and check before it is sent.
func (t *tenure) admit(ctx context.Context, c *call) (admitted *pass, refusal rpc.Reply) {
	p := new(pass)
	defer func() {
		if admitted == nil {
			p.release()
		}
	}()
	// A call that must be refused is not kept waiting for that.
	if _, failure := t.check(c); failure != nil && failure.Code == events.Denied {
		return nil, rpc.Reply{Error: failure}
	}
	if p.lease, refusal = t.awaitConnection(ctx); p.lease == nil {
		return nil, refusal
	}
	readOnly, failure := t.check(c)
	if failure != nil {
		return nil, rpc.Reply{Error: failure}
	}

	_, terms := t.current()
	if terms.slots == nil {
		return nil, moved
	}
	if c.in.Pin != nil {
		if t.gate.tryEnter() != nil {
			if failure := terms.slots.queue(ctx, t, t.gate.enter); failure != nil {
				return nil, t.unqueued(failure)
			}
		}
		p.gate = &t.gate
	}
	p.alone = p.lease.Conn().Info().Serial || terms.slots.writesAlone && c.kind == events.Tool && !readOnly
	if failure := terms.slots.acquire(ctx, t, p.alone); failure != nil {
		return nil, t.unqueued(failure)
	}
	p.slots = terms.slots
	// The catalog may have changed during the wait.
	if _, failure := t.check(c); failure != nil {
		return nil, rpc.Reply{Error: failure}
	}
	return p, rpc.Reply{}
}

// unqueued is the reply to a call whose turn did not come. After a hand-over it
// goes to the new owner, and does not wait behind the calls that are draining.
func (t *tenure) unqueued(failure *events.Error) rpc.Reply {
	if t.passed.Err() != nil {
		return moved
	}
	return rpc.Reply{Error: failure}
}

// check returns why the call may not be sent as the catalog stands, or whether
// its tool is marked read-only.
func (t *tenure) check(c *call) (readOnly bool, refusal *events.Error) {
	t.mu.Lock()
	r, spec, offer := t.stored.Record, t.terms.spec, t.offer
	t.mu.Unlock()
	tool := c.kind == events.Tool
	switch {
	case spec == nil:
		return false, unavailable(r)
	case spec.Sharing != "":
		return false, events.Errorf(events.Denied, "server %q is shared per %s, and takes calls only through the caller's instance", r.Name, spec.Sharing)
	case offer == nil:
		return false, nil
	}
	readOnly, listed := offer.readOnly[c.name]
	held := offer.held[heldName{c.kind, c.name}]
	// A pin can be ahead of the record here for the moment that a write takes.
	switch pin := c.in.Pin; {
	case tool && !c.caller.May(access.See, access.Tool(r.Name, c.name)):
	case pin != nil && (pin.Digest != offer.digest || !pin.Holds(r) && !pin.AheadOf(r)):
		return false, rpc.ErrStale(r.Name)
	case tool && (listed || held) && !spec.View.Offers(c.name):
		return false, events.Errorf(events.Denied, "tool %q of server %q is filtered out", c.name, r.Name)
	case held:
		return false, events.Errorf(events.Denied, "%s %q of server %q is new or has changed, and is held for approval", c.kind, c.name, r.Name)
	case listed || !tool:
		return readOnly, nil
	}
	return false, events.Errorf(events.UnknownTool, "server %q has no tool %q", r.Name, c.name)
}

// awaitConnection leases the server's connection, waiting a while for one.
func (t *tenure) awaitConnection(ctx context.Context) (*pool.Lease[*connection], rpc.Reply) {
	var timeout <-chan time.Time
	var changed <-chan struct{}
	for {
		if closed(t.retired) {
			return nil, moved
		}
		if lease, ok := t.w.pool.Acquire(t.poolKey); ok {
			if conn := lease.Conn(); conn.open.Load() && !closed(conn.Done()) {
				return lease, rpc.Reply{}
			}
			lease.Release()
		}
		r, terms := t.current()
		if terms.spec == nil || r.State == events.NeedsAuth && !r.Reconnect.Pending() {
			return nil, rpc.Reply{Error: unavailable(r)}
		}
		if timeout == nil {
			timeout = time.After(terms.limits.ConnectionWait.Std())
		} else {
			t.wanted.Store(true)
			t.awaited.raise()
			t.wake.raise()
			select {
			case <-changed:
			case <-t.retired:
			case <-timeout:
				return nil, rpc.Reply{Error: unavailable(r)}
			case <-ctx.Done():
				return nil, rpc.Reply{Error: unavailable(r)}
			}
		}
		changed = t.nextChange() // before the next look, so that no change is missed
	}
}
