package placement

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/telemetry/logthrottle"
	"github.com/toolberth/toolberth/internal/wake"
)

const (
	claimsAtOnce = 32
	// reviewInterval is how often the table is reviewed unasked, which retries
	// claims that failed.
	reviewInterval = 5 * time.Second
	// exclusiveGrace is how long after a silent owner was judged dead its
	// exclusive children may still be stopping.
	exclusiveGrace = 2 * time.Second
)

// Review has every record looked at again, because the workers have changed.
func (t *Table[S]) Review() { t.review.Raise() }

// Claim takes the records that have no live owner and hash to this worker, until ctx ends.
func (t *Table[S]) Claim(ctx context.Context) {
	var failures logthrottle.Throttle
	var claims errgroup.Group
	claims.SetLimit(claimsAtOnce)
	defer func() { _ = claims.Wait() }()
	ticker := time.NewTicker(reviewInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			t.placeAll()
		case <-t.review:
			t.unsettled.Store(true)
			t.placeAll()
		case <-t.claimable:
		}
		t.mu.Lock()
		batch := t.orphans
		t.orphans = nil
		t.mu.Unlock()
		for _, key := range batch {
			claims.Go(func() error {
				if err := t.claim(ctx, key); err != nil && ctx.Err() == nil {
					t.opts.Log.Log(ctx, failures.Level(time.Minute), "cannot claim a server", "key", key, "error", err)
				}
				return nil
			})
		}
	}
}

func (t *Table[S]) placeAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, e := range t.entries {
		if e.own == nil || wake.Closed(e.own.done) {
			t.placeLocked(key, e)
		}
	}
}

// claim writes this worker into a record. Its ownership starts when the mirror
// brings the record back.
func (t *Table[S]) claim(ctx context.Context, key events.Key) error {
	members, known := t.opts.Members, t.Record(key)
	stored, err := t.opts.Store.Records.Update(ctx, key, &known, func(r *events.Record) (*events.Record, error) {
		if r == nil || !members.orphaned(r) || members.Choose(r) != members.id() {
			return nil, store.Unchanged
		}
		// Even an owner that said goodbye may have left just after its own claim, before it had waited.
		if r.Owner != "" {
			t.withEntry(key, func(e *entry[S]) { e.exclusiveAfter = time.Now().Add(exclusiveGrace) })
		}
		move(r, members.id(), events.WorkerLost, time.Now())
		return r, nil
	})
	t.withEntry(key, func(e *entry[S]) {
		// A change that came during the claim found it under way, and queued none.
		e.claiming = false
		if err == nil && e.stored.Seq > stored.Seq {
			t.placeLocked(key, e)
		}
	})
	return err
}

func (t *Table[S]) withEntry(key events.Key, f func(*entry[S])) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e := t.entries[key]; e != nil {
		f(e)
	}
}
