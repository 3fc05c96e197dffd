package upstream

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// streamWait is the longest that Dial waits for the change stream. Some servers
// send a stream's headers only with its first event.
const streamWait = time.Second

// maxNotification caps a message on a stream that is not meant for results, where
// a server could otherwise keep a whole result's worth of memory in use for ever.
const maxNotification = 1 << 20

// watch keeps one notification stream open.
type watch struct {
	c *Conn
	// listen holds the stream open until it ends, and calls opened when it is.
	listen func(ctx context.Context, at *mcpwire.Position, opened func()) *Error
	// afterGap is called when the stream opens and something may have been missed.
	afterGap func()
	open     *atomic.Bool

	// first receives the outcome of the first try. settled is set by that outcome
	// or by whoever stops waiting for it; any opening after that follows a gap.
	first   chan *Error
	settled atomic.Bool
}

// watchChanges opens the stream on which the server announces changes.
func (c *Conn) watchChanges(ctx context.Context) {
	w := &watch{c: c, afterGap: c.changed, open: &c.streaming}
	if l, ok := c.link.(*streamable); ok && !c.modern() {
		w.listen, w.afterGap = l.listen, func() {
			c.changed()
			c.mu.Lock()
			uris := slices.Collect(maps.Keys(c.subscriptions))
			c.mu.Unlock()
			c.mayHaveChanged(uris...)
		}
	} else if !c.modern() {
		c.streaming.Store(true)
		return
	} else {
		filter := []byte{'{'}
		var needed string
		for _, list := range []string{"resources", "prompts", "tools"} {
			if c.profile.Load().declares(list + ".listChanged") {
				needed = list + "ListChanged"
				filter = appendMember(filter, needed, "true")
			}
		}
		if needed == "" {
			return
		}
		w.listen = c.listener(string(filter)+"}", needed)
	}
	ctx, cancel := context.WithTimeout(ctx, min(streamWait, c.opts.Limits().Probe.Std()))
	defer cancel()
	if err := w.start(ctx, c.alive); err != nil {
		c.log.Debug("the change stream is not open", "error", err)
	}
}

// listener returns a watch's listen function for a modern server. The stream is
// of use only if the server agrees to the needed member of the filter.
func (c *Conn) listener(filter, needed string) func(context.Context, *mcpwire.Position, func()) *Error {
	return func(ctx context.Context, _ *mcpwire.Position, opened func()) *Error {
		x := c.harmless("subscriptions/listen", `{"notifications":`+filter+`}`)
		x.limit = maxNotification
		ctx, decline := context.WithCancel(ctx)
		defer decline()
		var declined atomic.Bool
		x.acknowledged = func(params []byte) {
			agreed := rawjson.View(params).Get("notifications." + needed)
			if agreed.Bool() || agreed.IsArray() && len(agreed.Array()) > 0 {
				opened()
			} else {
				declined.Store(true)
				decline()
			}
		}
		_, err := c.request(ctx, x)
		if declined.Load() {
			return errorf(events.CauseNotMCP, "the server does not send such notifications")
		}
		if err == nil {
			return errorf(events.CauseTransport, "the server ended the subscription")
		}
		return err
	}
}

// start runs the watch until life ends, and waits for its first try until ctx does.
func (w *watch) start(ctx, life context.Context) *Error {
	w.first = make(chan *Error, 1)
	if !w.c.spawn(func() { w.run(life) }) {
		return w.c.died(true)
	}
	select {
	case err := <-w.first:
		return err
	case <-ctx.Done():
		if w.settle(nil) {
			return interrupted(ctx, false)
		}
		return <-w.first
	}
}

func (w *watch) settle(outcome *Error) bool {
	first := w.settled.CompareAndSwap(false, true)
	if first {
		w.first <- outcome
	}
	return first
}

func (w *watch) run(ctx context.Context) {
	var (
		at      mcpwire.Position
		delays  *backoff.ExponentialBackOff
		offered bool
	)
	for {
		began := time.Now()
		var opened atomic.Bool
		err := w.listen(ctx, &at, func() {
			if opened.Swap(true) {
				return
			}
			if w.open.Store(true); !w.settle(nil) {
				w.afterGap()
			}
		})
		wasOpen := opened.Swap(true) // so that a late acknowledgement opens nothing
		w.open.Store(false)
		w.settle(err)
		// A stream that was once on offer is worth asking for again.
		if offered = offered || wasOpen; ctx.Err() != nil || !offered && (wrongApproach(err) || err.Cause == events.CauseAuth) {
			return
		}
		limits := w.c.opts.Limits()
		wait := max(min(at.Retry, limits.BackoffMax.Std()), err.RetryAfter)
		if delays == nil || wasOpen && time.Since(began) >= limits.BackoffReset.Std() {
			// The first try is at once, and finds out whether the server is gone.
			delays = backoff.NewExponentialBackOff(backoff.WithInitialInterval(limits.BackoffMin.Std()), backoff.WithMultiplier(2),
				backoff.WithRandomizationFactor(0.2), backoff.WithMaxInterval(limits.BackoffMax.Std()), backoff.WithMaxElapsedTime(0))
		} else {
			wait = max(wait, min(delays.NextBackOff(), limits.BackoffMax.Std()))
		}
		w.c.log.Debug("reopening a notification stream", "error", err, "after", wait)
		if !sleep(ctx, wait) {
			return
		}
	}
}
