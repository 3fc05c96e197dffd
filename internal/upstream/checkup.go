package upstream

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/events"
)

// checkup looks at a connection over HTTP when a call has met silence, or an answer
// that is not JSON-RPC. It never changes that call's outcome, which stays unknown.
type checkup struct {
	life      *lifetime
	kind      events.Transport
	encoder   *encoder
	health    *health
	streams   *streams
	pending   *pending
	listeners listeners
	limits    func() events.Limits

	mu sync.Mutex // held to start a check in the background
	// running is closed when that check ends, and nil if there is none.
	running atomic.Pointer[chan struct{}]
}

// after is told of each call that failed.
func (c *checkup) after(ctx context.Context, err *Error) {
	switch {
	case c.kind == events.Stdio || c.life.failure() != nil:
	case err.silent && c.kind == events.SSE:
		c.start(c.checkSharedStream)
	case err.silent:
		c.streams.reopen()
		c.start(func() { c.health.alive(c.life.alive) })
	case err.garbled && err.status != 0:
		// The server may only be overloaded, so its owner decides, by listing it.
		c.start(func() {
			if !c.health.alive(c.life.alive) {
				c.listeners.listChanged()
			}
		})
	case err.garbled:
		c.checkSession(ctx)
	}
}

// await holds a call back while the stream on which its answer would come is in doubt.
func (c *checkup) await(ctx context.Context) {
	if running := c.running.Load(); running != nil && c.kind == events.SSE {
		select {
		case <-*running:
		case <-ctx.Done():
		}
	}
}

func (c *checkup) start(check func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running.Load() != nil {
		return
	}
	done := make(chan struct{})
	finish := func() {
		c.running.Store(nil)
		close(done)
	}
	c.running.Store(&done)
	if !c.life.spawn(func() { defer finish(); check() }) {
		finish()
	}
}

// checkSession ends the connection if a harmless request fares no better.
func (c *checkup) checkSession(ctx context.Context) {
	again := c.health.check(ctx, c.encoder.ping())
	switch {
	case again == nil:
	case again.gone:
		c.life.fail(again)
	case c.health.transport.hasSession() && (again.suggestsLostSession() || again.garbled && !again.transient()):
		c.life.fail(lostSession(again))
	case again.Server == nil:
		c.listeners.listChanged()
	}
}

// checkSharedStream ends a connection over SSE whose server takes a ping but is not
// heard to answer. The session cannot outlive its stream, so there is none to keep.
func (c *checkup) checkSharedStream() {
	limits := c.limits()
	ctx, cancel := context.WithTimeout(c.life.alive, min(limits.Probe.Std(), max(limits.Call.Std()/2, time.Second)))
	defer cancel()
	ping := c.encoder.ping()
	_, err := c.health.request(ctx, ping)
	switch {
	case err == nil || err.Cause != events.CauseTimeout || !ping.accepted:
	case c.pending.has((*exchange).isCall):
		c.listeners.listChanged() // the ping may be queued behind those calls
	default:
		c.life.fail(errorf(events.CauseTransport, "the server's event stream has gone silent"))
	}
}

// silentFor is how long nothing must have been heard of a request that is given up,
// for its socket to be in doubt. A shorter limit of the server's halves it.
func silentFor(l events.Limits) time.Duration {
	return min(time.Second, l.Call.Std(), l.Page.Std(), l.Probe.Std()) / 2
}
