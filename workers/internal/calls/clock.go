package calls

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/upstream"
)

// clock ends a call that has gone too long without progress, or too long in all.
type clock struct {
	cancel      context.CancelCauseFunc
	idle, total time.Duration
	began       time.Time

	mu     sync.Mutex
	timer  *time.Timer
	asking int // questions that the caller has yet to answer
}

func startClock(ctx context.Context, l events.Limits) (context.Context, *clock) {
	c := &clock{idle: l.Call.Std(), total: l.CallTotal.Std(), began: time.Now()}
	ctx, c.cancel = context.WithCancelCause(ctx)
	c.timer = time.AfterFunc(min(c.idle, c.total), func() {
		if time.Since(c.began) >= c.total {
			c.cancel(fmt.Errorf("the call took longer than its limit of %v", c.total))
		} else {
			c.cancel(fmt.Errorf("the server gave no answer and no progress for %v", c.idle))
		}
	})
	return ctx, c
}

func (c *clock) stop() {
	c.timer.Stop()
	c.cancel(nil)
}

// Progress starts the idle time over.
func (c *clock) Progress() { c.restart(0) }

// restart starts the idle time over. It does not run while the caller is being asked.
func (c *clock) restart(asking int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	left := c.total - time.Since(c.began)
	c.asking += asking
	if c.asking == 0 {
		left = min(left, c.idle)
	}
	if c.timer.Stop() {
		c.timer.Reset(left)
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
