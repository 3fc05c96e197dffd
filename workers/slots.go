package workers

import (
	"context"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/toolberth/toolberth/events"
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

// newSlots returns the slots for a spec, which are the old ones unless it changes them.
func newSlots(spec *events.Spec, old *terms) *slots {
	l := spec.EffectiveLimits()
	s := &slots{concurrency: l.Concurrency, queueLimit: l.Queue, writesAlone: spec.Endpoint.Command != "" && spec.Limits.Concurrency == 0}
	if old == nil || old.slots == nil {
		s.alone = semaphore.NewWeighted(1)
	} else if o := old.slots; o.concurrency == s.concurrency && o.queueLimit == s.queueLimit && o.writesAlone == s.writesAlone {
		return o
	} else {
		s.alone = o.alone
	}
	s.running = semaphore.NewWeighted(int64(s.concurrency))
	return s
}

func (s *slots) acquire(ctx context.Context, t *tenure, alone bool) *events.Error {
	take := func(sem *semaphore.Weighted) *events.Error {
		if sem.TryAcquire(1) {
			return nil
		}
		return s.queue(ctx, t, func(ctx context.Context) error { return sem.Acquire(ctx, 1) })
	}
	if alone {
		if failure := take(s.alone); failure != nil {
			return failure
		}
	}
	failure := take(s.running)
	if failure != nil && alone {
		s.alone.Release(1)
	}
	return failure
}

func (s *slots) release(alone bool) {
	if s.running.Release(1); alone {
		s.alone.Release(1)
	}
}

// queue waits, as one of a bounded number and for a bounded time.
func (s *slots) queue(ctx context.Context, t *tenure, wait func(context.Context) error) *events.Error {
	failure := events.Errorf(events.Busy, "server %q has %d calls waiting", t.poolKey.Server, s.queueLimit)
	failure.RetryAfter = events.Duration(time.Second)
	defer s.queued.Add(-1)
	if s.queued.Add(1) > int64(s.queueLimit) {
		return failure
	}
	defer func(began time.Time) { t.w.meters.queueWait.Observe(time.Since(began)) }(time.Now())
	ctx, cancel := context.WithTimeout(ctx, t.limits().Call.Std())
	defer cancel()
	defer context.AfterFunc(t.passed, cancel)()
	if wait(ctx) != nil {
		failure.Message = "the call's turn at server " + strconv.Quote(t.poolKey.Server) + " did not come in time"
		return failure
	}
	return nil
}
