package calls

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/upstream"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// clock ends a call that has gone too long without progress, or too long in all.
type clock struct {
	cancel context.CancelCauseFunc
	began  time.Time

	mu          sync.Mutex
	idle, total time.Duration
	timer       *time.Timer
	asking      int // questions that the caller has yet to answer
	// extend, if set, gives a call the limits of a task once it is one.
	extend func() bool
}

func startClock(ctx context.Context, l events.Limits) (context.Context, *clock) {
	c := &clock{idle: l.Call.Std(), total: l.CallTotal.Std(), began: time.Now()}
	ctx, c.cancel = context.WithCancelCause(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timer = time.AfterFunc(min(c.idle, c.total), c.expire)
	return ctx, c
}

func (c *clock) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.extend != nil && c.extend():
		c.extend = nil
		c.timer.Reset(c.leftLocked())
	case time.Since(c.began) >= c.total:
		c.cancel(fmt.Errorf("the call took longer than its limit of %v", c.total))
	default:
		c.cancel(fmt.Errorf("the server gave no answer and no progress for %v", c.idle))
	}
}

// allowForTask has the clock go on to a task's limits, if the call is one when it meets its own.
func (c *clock) allowForTask(run TaskRun, server *owned.Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.extend = func() bool {
		if !run.Detached() {
			return false
		}
		c.idle, c.total = taskLimits(server)
		return true
	}
}

func (c *clock) leftLocked() time.Duration {
	left := c.total - time.Since(c.began)
	if c.asking == 0 {
		return min(left, c.idle)
	}
	return left
}

func (c *clock) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.extend = nil
	c.timer.Stop()
	c.cancel(nil)
}

// Progress starts the idle time over.
func (c *clock) Progress() { c.restart(0) }

// restart starts the idle time over. It does not run while the caller is being asked.
func (c *clock) restart(asking int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.asking += asking
	if c.timer.Stop() {
		c.timer.Reset(c.leftLocked())
	}
}

// relay has what the server sends during a request passed on to the caller. Progress
// restarts the clock whether or not the caller listens.
func (c *clock) relay(r *upstream.Request, to rpc.Listener) {
	r.Clock, r.Progress, r.OnNotify = c, to.Notify != nil, to.Notify
	if to.Ask != nil {
		r.OnAsk = func(ctx context.Context, method string, params []byte) ([]byte, error) {
			c.restart(1)
			defer c.restart(-1)
			return to.Ask(ctx, method, params)
		}
	}
}
