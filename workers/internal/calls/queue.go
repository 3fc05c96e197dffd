package calls

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
)

// queueLimits bound one server's calls: so many at once, and so many waiting.
type queueLimits struct{ concurrency, waiting int }

// errQueueFull ends the wait of a call for which the queue has no room.
var errQueueFull = errors.New("the queue is full")

// queue gives one server's callers their turns. A free place goes to the caller with
// the fewest calls running, and a full queue refuses the caller with the most waiting.
// The zero value is ready.
type queue struct {
	mu      sync.Mutex
	limits  queueLimits
	callers map[string]*queuedCaller // those with a call running or waiting
	running int
	waiting int
	alone   bool   // a call that excludes others of its kind is running
	clock   uint64 // rises by two with each turn given
}

type queuedCaller struct {
	name     string
	running  int
	waiting  []*waiter // oldest first
	lastTurn uint64
}

// waiter is one call in the queue.
type waiter struct {
	caller *queuedCaller
	alone  bool
	// elsewhere marks a call that waits for something else than its turn, and only
	// takes up room here.
	elsewhere bool
	end       context.CancelCauseFunc // ends its wait
	turn      turn                    // set once it has one
}

// turn is a call's place among those that run.
type turn struct {
	caller *queuedCaller // nil for no turn
	alone  bool
}

// tryTake returns a turn if there is one to be had without waiting. No waiting call can
// use it, or that call would have it already.
func (q *queue) tryTake(caller string, alone bool, limits queueLimits) (turn, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.limits != limits {
		q.limits = limits
		q.dispatchLocked()
	}
	if !q.hasPlaceLocked(alone) {
		return turn{}, false
	}
	return q.startLocked(q.callerLocked(caller), alone), true
}

// take waits for a turn. It fails with errQueueFull, or when ctx ends.
func (q *queue) take(ctx context.Context, caller string, alone bool, limits queueLimits) (turn, error) {
	w := &waiter{alone: alone}
	ctx = q.join(ctx, caller, w, limits)
	<-ctx.Done()
	if t := q.leave(w); t.caller != nil {
		return t, nil
	}
	return turn{}, context.Cause(ctx)
}

// waitFor runs a wait for something else, which counts against the queue's length.
func (q *queue) waitFor(ctx context.Context, caller string, limits queueLimits, wait func(context.Context) error) error {
	w := &waiter{elsewhere: true}
	ctx = q.join(ctx, caller, w, limits)
	defer q.leave(w)
	if wait(ctx) != nil {
		return context.Cause(ctx)
	}
	return nil
}

// join returns a context that ends when the waiter has its turn, or has lost its room.
func (q *queue) join(ctx context.Context, caller string, w *waiter, limits queueLimits) context.Context {
	q.mu.Lock()
	defer q.mu.Unlock()
	ctx, w.end = context.WithCancelCause(ctx)
	q.limits, w.caller = limits, q.callerLocked(caller)
	w.caller.waiting = append(w.caller.waiting, w)
	q.waiting++
	q.dispatchLocked()
	if q.waiting > limits.waiting && w.turn.caller == nil {
		most := w.caller
		for _, c := range q.callers {
			if len(c.waiting) > len(most.waiting) {
				most = c
			}
		}
		newest := most.waiting[len(most.waiting)-1]
		q.removeLocked(newest)
		newest.end(errQueueFull)
	}
	return ctx
}

// leave ends a wait, and returns the turn that it brought, if any.
func (q *queue) leave(w *waiter) turn {
	q.mu.Lock()
	defer q.mu.Unlock()
	w.end(nil)
	q.removeLocked(w)
	return w.turn
}

// release ends a turn.
func (q *queue) release(t turn) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.running--
	t.caller.running--
	q.alone = q.alone && !t.alone
	q.dispatchLocked()
	q.forgetIdleLocked(t.caller)
}

// share returns a turn that keeps its place, but no longer excludes others.
func (q *queue) share(t turn) turn {
	q.mu.Lock()
	defer q.mu.Unlock()
	if t.alone {
		q.alone = false
		q.dispatchLocked()
	}
	return turn{caller: t.caller}
}

func (q *queue) length() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.waiting
}

func (q *queue) hasPlaceLocked(alone bool) bool {
	return q.running < q.limits.concurrency && (!alone || !q.alone)
}

func (q *queue) callerLocked(name string) *queuedCaller {
	if q.callers[name] == nil {
		if q.callers == nil {
			q.callers = map[string]*queuedCaller{}
		}
		// A newcomer goes before the caller who was served last, and after all who have waited.
		q.callers[name] = &queuedCaller{name: name, lastTurn: max(q.clock, 1) - 1}
	}
	return q.callers[name]
}

func (q *queue) forgetIdleLocked(c *queuedCaller) {
	if c.running == 0 && len(c.waiting) == 0 {
		delete(q.callers, c.name)
	}
}

func (q *queue) startLocked(c *queuedCaller, alone bool) turn {
	q.running++
	q.clock += 2
	c.running++
	c.lastTurn, q.alone = q.clock, q.alone || alone
	return turn{c, alone}
}

func (q *queue) removeLocked(w *waiter) {
	if i := slices.Index(w.caller.waiting, w); i >= 0 {
		w.caller.waiting = slices.Delete(w.caller.waiting, i, i+1)
		q.waiting--
		q.forgetIdleLocked(w.caller)
	}
}

// dispatchLocked gives out every place that a waiting call can use.
func (q *queue) dispatchLocked() {
	for q.waiting > 0 && q.running < q.limits.concurrency {
		var next *waiter
		for _, c := range q.callers {
			i := slices.IndexFunc(c.waiting, func(w *waiter) bool { return !w.elsewhere && q.hasPlaceLocked(w.alone) })
			if i >= 0 && (next == nil || c.before(next.caller)) {
				next = c.waiting[i]
			}
		}
		if next == nil {
			return
		}
		next.turn = q.startLocked(next.caller, next.alone)
		q.removeLocked(next)
		next.end(nil)
	}
}

func (c *queuedCaller) before(other *queuedCaller) bool {
	return cmp.Or(cmp.Compare(c.running, other.running), cmp.Compare(c.lastTurn, other.lastTurn)) < 0
}
