package placement

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/toolberth/toolberth/workers/internal/owned"
)

// settledTicks is how many seconds apart a settled table is rebalanced.
const settledTicks = 30

// Rebalance hands servers that now hash to another worker over to it, at a
// bounded pace, and a busy one once it no longer is. Looking costs a hash for each server and worker, so a table in
// which nothing has changed gets it only now and then.
func (t *Table[S]) Rebalance(ctx context.Context, perSecond int) {
	pace := rate.NewLimiter(rate.Limit(perSecond), 1+perSecond/10)
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for ticks := 1; ; ticks++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if len(t.opts.Members.Live()) < 2 || !t.opts.Members.HeartbeatConfirmed() || !t.unsettled.Swap(false) && ticks%settledTicks != 0 {
			continue
		}
		for _, o := range t.ownerships() {
			if !o.belongsElsewhere() {
				continue
			}
			if t.opts.Busy(o.record.Key) {
				t.unsettled.Store(true)
			} else if pace.Wait(ctx) == nil && o.belongsElsewhere() {
				o.end(owned.ErrHandOver)
			}
		}
	}
}

// StopExclusive ends the servers that must not run unless ownership is certain.
// They start again when the table is next reviewed.
func (t *Table[S]) StopExclusive() {
	for _, o := range t.ownerships() {
		if o.exclusive() {
			o.end(errUnconfirmed)
		}
	}
}

// Resign hands every server over, and waits until their connections are closed.
func (t *Table[S]) Resign() {
	t.mu.Lock()
	t.resigned = true
	t.mu.Unlock()
	for _, o := range t.ownerships() {
		o.end(owned.ErrHandOver)
	}
	t.running.Wait()
}
