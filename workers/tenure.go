package workers

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/oauth"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/upstream"
	"github.com/toolberth/toolberth/pool"
)

// Why a tenure ends.
var (
	errFenced   = errors.New("the record has another owner or identity")
	errRemoved  = errors.New("the server was removed")
	errRewound  = errors.New("the store went back to an earlier record")
	errHandOver = errors.New("the server is being handed over")
	errUnproven = errors.New("the worker cannot prove that it owns the server")
)

// tenure is this worker's ownership of one record, for one epoch. A new owner, a
// new identity and a removal each raise the epoch, so a tenure has one endpoint,
// and nothing of it outlives a change of any of them.
type tenure struct {
	w       *Worker
	key     events.Key
	uid     string
	epoch   uint64
	poolKey pool.Key

	ctx     context.Context // ends the loop, and says why
	end     context.CancelCauseFunc
	retired chan struct{} // closed when it takes no more calls
	done    chan struct{} // closed when its connections are
	// passed ends when another tenure can take the calls that are queued here.
	passed context.Context
	pass   context.CancelFunc

	wake     signal
	awaited  signal        // wanted, for a dial that is queued
	notified atomic.Uint64 // counts the server's change notifications
	wanted   atomic.Bool   // a call is waiting for a connection
	amended  atomic.Bool   // its settings, its approval or its parent have changed
	expired  atomic.Bool   // the pool has let its on-demand connection go
	memory   upstream.Memory
	gate     gate
	usage    usage

	// Only the loop touches these.
	plan       schedule
	outage     outage
	conn       *connection // the pooled one, if any
	slowToDial bool
	tokens     *oauth.Source
	sent       uint64 // the last event that is in the stream
	staged     *staged
	candidate  *events.Catalog // the last listing, while part of it is held

	mu      sync.Mutex
	stored  store.Stored
	terms   *terms
	offer   *offer        // nil until it has listed
	changed chan struct{} // closed when stored or offer is replaced; made on demand
}

// terms are a record's settings, opened. They never change.
type terms struct {
	sum    string
	spec   *events.Spec // nil if the server does not run
	err    error        // why the spec could not be opened
	limits events.Limits
	slots  *slots
}

func newTenure(w *Worker, stored store.Stored) *tenure {
	r := stored.Record
	t := &tenure{
		w: w, key: r.Key(), uid: r.UID, epoch: r.Epoch,
		// The key is this tenure's alone: a store that went back repeats epochs.
		poolKey: pool.Key{Tenant: r.Tenant, Server: r.Name, Identity: r.Identity + "." + registry.NewUID()},
		retired: make(chan struct{}), done: make(chan struct{}), wake: newSignal(), awaited: newSignal(),
	}
	if r.Private != nil {
		t.poolKey.Instance = r.Private.Handle
	}
	t.gate.idle = t.wake
	t.usage.touch()
	t.ctx, t.end = context.WithCancelCause(context.Background())
	t.passed, t.pass = context.WithCancel(context.Background())
	t.observe(stored)
	return t
}

// observe takes a copy of the record, unless it has a later one.
func (t *tenure) observe(stored store.Stored) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if stored.Seq > t.stored.Seq {
		t.adoptLocked(stored)
	}
}

func (t *tenure) adoptLocked(stored store.Stored) {
	t.stored = stored
	if r := stored.Record; t.terms == nil || t.terms.sum != r.SpecSum {
		next := &terms{sum: r.SpecSum, limits: new(events.Spec).EffectiveLimits()}
		if r.Runs() {
			next.spec, next.err = registry.Spec(t.w.key, r)
		}
		if next.spec != nil {
			next.limits = next.spec.EffectiveLimits()
			next.slots = newSlots(next.spec, t.terms)
		}
		t.terms = next
	}
	t.broadcastLocked()
	t.wake.raise()
}

func (t *tenure) broadcastLocked() {
	if t.changed != nil {
		close(t.changed)
		t.changed = nil
	}
}

// nextChange returns a channel that is closed when the record or the offer changes.
func (t *tenure) nextChange() <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.changed == nil {
		t.changed = make(chan struct{})
	}
	return t.changed
}

func (t *tenure) current() (*events.Record, *terms) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.stored.Record, t.terms
}

func (t *tenure) limits() events.Limits {
	_, terms := t.current()
	return terms.limits
}

func (t *tenure) exclusive() bool {
	_, terms := t.current()
	return terms.spec != nil && terms.spec.Exclusive
}

func (t *tenure) log() *slog.Logger {
	return t.w.log.With("tenant", t.poolKey.Tenant, "server", t.poolKey.Server)
}

// run is the tenure's whole life. An exclusive server and a tombstone first wait
// for the previous tenure here to have closed its connection.
func (t *tenure) run(previous <-chan struct{}, exclusiveAfter time.Time) {
	defer close(t.done)
	if r, _ := t.current(); previous != nil && (r.Removed || t.exclusive()) {
		<-previous
	}
	if t.exclusive() {
		// Nothing cuts this short: whoever is handed the server starts it at once.
		time.Sleep(time.Until(exclusiveAfter))
		if !t.w.members.proven() {
			t.end(errUnproven)
		}
	}
	t.end(t.loop(t.ctx))

	// Calls are served until the record names another owner, and an exclusive
	// server must have stopped by then.
	cause, exclusive := context.Cause(t.ctx), t.exclusive()
	handOver := errors.Is(cause, errHandOver)
	if handOver && !exclusive {
		t.flushTokens()
		t.handOver()
	}
	if r, _ := t.current(); errors.Is(cause, errFenced) || r.Owner != "" && r.Owner != t.w.opts.ID {
		t.pass()
	}
	t.retire(handOver || errors.Is(cause, errFenced) && !exclusive)
	if handOver && exclusive {
		t.handOver()
	}
}

// retire stops taking calls and closes the connection, with drain only once the
// calls on it have ended.
func (t *tenure) retire(drain bool) {
	close(t.retired)
	t.gate.open()
	t.disconnect(drain)
	t.flushTokens()
}

func (t *tenure) disconnect(drain bool) {
	limit := t.w.opts.Drain
	if !drain {
		limit = 0
	}
	ctx, cancel := context.WithTimeout(t.w.drained, limit)
	defer cancel()
	_ = t.w.pool.Remove(ctx, t.poolKey) // it is complete whatever it returns
	t.conn = nil
}
