package workers

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
)

const (
	writesAtOnce = 32
	// reviewInterval is how often the table is reviewed unasked, which retries
	// claims that failed.
	reviewInterval = 5 * time.Second
	// settledTicks is how many seconds apart a settled table is rebalanced.
	settledTicks = 30
	// exclusiveGrace is how long after a silent owner was judged dead its
	// exclusive children may still be stopping.
	exclusiveGrace = 2 * time.Second
	// handOverPatience bounds a hand-over during shutdown. One that fails is made
	// up for by the worker's last beat, after which the others claim the server.
	handOverPatience = 5 * time.Second
)

// claimOrphans takes the records that have no live owner and hash to this worker.
func (tb *table) claimOrphans(ctx context.Context) {
	var claims errgroup.Group
	claims.SetLimit(writesAtOnce)
	defer func() { _ = claims.Wait() }()
	ticker := time.NewTicker(reviewInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			tb.reconcileAll()
		case <-tb.review:
			tb.unsettled.Store(true)
			tb.reconcileAll()
		case <-tb.claimable:
		}
		tb.mu.Lock()
		batch := tb.orphans
		tb.orphans = nil
		tb.mu.Unlock()
		for _, key := range batch {
			claims.Go(func() error {
				tb.claim(ctx, key)
				return nil
			})
		}
	}
}

func (tb *table) reconcileAll() {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	for key, e := range tb.entries {
		if e.tenure == nil || closed(e.tenure.done) {
			tb.reconcileLocked(key, e)
		}
	}
}

// claim writes this worker into a record. Its tenure starts when the mirror
// brings the record back.
func (tb *table) claim(ctx context.Context, key events.Key) {
	w := tb.w
	known, _ := tb.lookup(key)
	stored, err := w.bus.Records.Update(ctx, key, &known, func(r *events.Record) (*events.Record, error) {
		if r == nil || !w.members.orphaned(r) || w.members.choose(r) != w.opts.ID {
			return nil, store.Unchanged
		}
		if r.Owner != "" && !w.members.roster.Left(r.Owner) {
			tb.withEntry(key, func(e *entry) { e.exclusiveAfter = time.Now().Add(exclusiveGrace) })
		}
		assign(r, w.opts.ID, false, time.Now())
		return r, nil
	})
	if err != nil && ctx.Err() == nil {
		w.log.Log(ctx, tb.failedClaims.Level(time.Minute), "cannot claim a server", "key", key, "error", err)
	}
	tb.withEntry(key, func(e *entry) {
		// A change that came during the claim found it under way, and queued none.
		if e.claiming = false; err == nil && e.stored.Seq > stored.Seq {
			tb.reconcileLocked(key, e)
		}
	})
}

func (tb *table) withEntry(key events.Key, f func(*entry)) {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	if e := tb.entries[key]; e != nil {
		f(e)
	}
}

// rebalance hands servers that now hash to another worker over to it, at a
// bounded pace. Looking costs a hash for each server and worker, so a table in
// which nothing has changed gets it only now and then.
func (tb *table) rebalance(ctx context.Context) {
	pace := rate.NewLimiter(rate.Limit(tb.w.opts.RebalanceRate), 1+tb.w.opts.RebalanceRate/10)
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for ticks := 1; ; ticks++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if len(tb.w.members.roster.Live()) < 2 || !tb.w.members.proven() || !tb.unsettled.Swap(false) && ticks%settledTicks != 0 {
			continue
		}
		for _, t := range tb.allTenures() {
			if t.belongsElsewhere() && pace.Wait(ctx) == nil && t.belongsElsewhere() {
				t.end(errHandOver)
			}
		}
	}
}

func (t *tenure) belongsElsewhere() bool {
	r, terms := t.current()
	if t.ctx.Err() != nil || !movable(r, terms.spec) || !t.w.members.proven() {
		return false
	}
	owner := t.w.members.choose(r)
	return owner != "" && owner != t.w.opts.ID
}

// handOver passes the record to the worker that should have it, or to none.
func (t *tenure) handOver() {
	ctx := t.w.drained
	if t.w.members.draining.Load() {
		var cancel context.CancelFunc
		// Past the drain there is still time for a write that goes through at once.
		ctx, cancel = context.WithTimeout(context.Background(), handOverPatience)
		defer cancel()
		defer context.AfterFunc(t.w.drained, func() { time.AfterFunc(store.BeatInterval, cancel) })()
	}
	_ = t.sendEvents(ctx) // or the next owner does
	err := t.commit(ctx, func(r *events.Record) {
		owner := t.w.members.choose(r)
		assign(r, owner, owner != "", time.Now())
	})
	if err != nil && !errors.Is(err, errFenced) {
		t.log().Debug("could not hand the server over", "error", err)
	}
}
