package calls

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/telemetry/metrics"
	"github.com/toolberth/toolberth/workers/internal/connections"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// slots bounds one server's calls: so many at once, and so many waiting.
type slots struct {
	concurrency, queueLimit int
	// writesAlone runs tools that are not marked read-only one at a time. Many stdio
	// servers were written for one caller, and lose concurrent writes.
	writesAlone bool

	running, alone *semaphore.Weighted
	queued         atomic.Int64
}

// currentSlots has a server's slots for its latest settings.
type currentSlots struct {
	mu       sync.Mutex
	settings *owned.Settings
	slots    *slots
}

// of returns the slots, or nil if the server does not run.
func (c *currentSlots) of(record *owned.Record) *slots {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, settings := record.Current()
	if settings.Spec == nil {
		return nil
	}
	if settings != c.settings {
		c.settings, c.slots = settings, newSlots(settings.Spec, c.slots)
	}
	return c.slots
}

func (c *currentSlots) queued() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.slots == nil {
		return 0
	}
	return int(c.slots.queued.Load())
}

// newSlots returns the slots for a spec, which are the old ones unless it changes them.
func newSlots(spec *events.Spec, old *slots) *slots {
	l := spec.EffectiveLimits()
	s := &slots{concurrency: l.Concurrency, queueLimit: l.Queue, writesAlone: spec.Endpoint.Command != "" && spec.Limits.Concurrency == 0}
	switch {
	case old == nil:
		s.alone = semaphore.NewWeighted(1)
	case old.concurrency == s.concurrency && old.queueLimit == s.queueLimit && old.writesAlone == s.writesAlone:
		return old
	default:
		s.alone = old.alone
	}
	s.running = semaphore.NewWeighted(int64(s.concurrency))
	return s
}

func (s *slots) release(alone bool) {
	s.running.Release(1)
	if alone {
		s.alone.Release(1)
	}
}

// queue is where one call waits for its turn at a server.
type queue struct {
	*slots
	server *owned.Server
	timer  metrics.Timer
}

func (q queue) takeSlot(ctx context.Context, alone bool) error {
	take := func(sem *semaphore.Weighted) error {
		if sem.TryAcquire(1) {
			return nil
		}
		return q.wait(ctx, func(ctx context.Context) error { return sem.Acquire(ctx, 1) })
	}
	if alone {
		if err := take(q.alone); err != nil {
			return err
		}
	}
	err := take(q.running)
	if err != nil && alone {
		q.alone.Release(1)
	}
	return err
}

// wait waits for turn, as one of a bounded number and for a bounded time.
func (q queue) wait(ctx context.Context, turn func(context.Context) error) error {
	defer q.queued.Add(-1)
	if q.queued.Add(1) > int64(q.queueLimit) {
		return q.busy("server %q has %d calls waiting", q.server.Record.Name, q.queueLimit)
	}
	defer func(began time.Time) { q.timer.Observe(time.Since(began)) }(time.Now())
	ctx, cancel := context.WithTimeout(ctx, q.server.Record.Limits().Call.Std())
	defer cancel()
	defer context.AfterFunc(q.server.Exit.Replaced(), cancel)()
	if turn(ctx) != nil {
		return q.busy("the call's turn at server %q did not come in time", q.server.Record.Name)
	}
	return nil
}

// busy refuses a call whose turn did not come. After a hand-over it goes to the new
// owner instead, and does not wait behind the calls that are draining.
func (q queue) busy(format string, args ...any) error {
	if q.server.Exit.Replaced().Err() != nil {
		return connections.ErrMoved
	}
	failure := events.Errorf(events.Busy, format, args...)
	failure.RetryAfter = events.Duration(time.Second)
	return failure
}
