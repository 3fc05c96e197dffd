package upstream

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/redact"
)

// listenFunc holds a stream open until it ends, and calls opened when it is open.
type listenFunc func(ctx context.Context, at *mcpwire.Position, opened func()) *Error

// streams opens notification streams, for the change stream and for subscriptions.
type streams struct {
	life      *lifetime
	encoder   *encoder
	health    *health
	limits    func() events.Limits
	log       *slog.Logger
	transport transport
	secrets   *redact.Secrets
	// beforeReopen is as in Options.
	beforeReopen func(context.Context) error

	mu sync.Mutex
	// current ends when the streams that are open now are to be replaced.
	current context.Context
	replace context.CancelFunc
}

// reopen replaces every stream, since its socket may be dead. It spares one on which
// an answer is awaited: if that does not come, there is another silence.
func (s *streams) reopen() {
	if t, isHTTP := s.transport.(*streamable); !isHTTP || t.awaited.Load() > 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != nil {
		s.replace()
		s.current = nil
	}
}

// untilReopen returns a context that ends with the next call of reopen.
func (s *streams) untilReopen() context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil {
		s.current, s.replace = context.WithCancel(s.life.alive)
	}
	return s.current
}

// endIfHostDown ends the connection if a stream cannot be reopened for that reason.
func (s *streams) endIfHostDown(ctx context.Context) bool {
	if s.beforeReopen == nil {
		return false
	}
	down := s.beforeReopen(ctx)
	if down != nil {
		s.life.fail(networkError(down, false, s.secrets))
	}
	return down != nil
}

// modern listens with subscriptions/listen. The stream is of use only if the server
// agrees to the needed member of the filter.
func (s *streams) modern(filter, needed string) listenFunc {
	return func(ctx context.Context, _ *mcpwire.Position, opened func()) *Error {
		x := s.encoder.harmless(mcpwire.MethodListen, rawjson.Object(rawjson.Set("notifications", filter)))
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
		_, err := s.health.request(ctx, x)
		if declined.Load() {
			return errorf(events.CauseNotMCP, "the server does not send such notifications")
		}
		if err == nil {
			return errorf(events.CauseTransport, "the server ended the subscription")
		}
		return err
	}
}

// legacy listens on a session's GET stream.
func (s *streams) legacy(t *streamable) listenFunc {
	return func(ctx context.Context, at *mcpwire.Position, opened func()) *Error {
		body, err := t.openSessionStream(ctx, at)
		if err != nil {
			return s.health.diagnose(ctx, err)
		}
		opened()
		return t.readSessionStream(body, at)
	}
}

// keepOpen runs a watch until life ends, and waits for its first try until ctx does.
func (s *streams) keepOpen(ctx, life context.Context, w *watch) *Error {
	w.first = make(chan *Error, 1)
	if !s.life.spawn(func() { w.run(life, s) }) {
		return s.life.died(true)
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

// watch opens one notification stream again whenever it ends.
type watch struct {
	listen listenFunc
	// afterGap is called when the stream opens and something may have been missed.
	afterGap func()
	open     *atomic.Bool

	// first receives the outcome of the first try. settled is set by that outcome
	// or by whoever stops waiting for it; any opening after that follows a gap.
	first   chan *Error
	settled atomic.Bool
}

func (w *watch) settle(outcome *Error) bool {
	first := w.settled.CompareAndSwap(false, true)
	if first {
		w.first <- outcome
	}
	return first
}

func (w *watch) run(ctx context.Context, s *streams) {
	var (
		at      mcpwire.Position
		delays  *backoff.ExponentialBackOff
		offered bool
	)
	for {
		began, current := time.Now(), s.untilReopen()
		wasOpen, err := w.listenOnce(ctx, current, &at)
		// A stream that was once on offer is worth asking for again.
		offered = offered || wasOpen
		if ctx.Err() != nil || !offered && (wrongApproach(err) || err.Cause == events.CauseAuth) {
			return
		}
		if current.Err() != nil {
			continue
		}
		limits := s.limits()
		wait := max(min(at.Retry, limits.BackoffMax.Std()), err.RetryAfter)
		if delays == nil || wasOpen && time.Since(began) >= limits.BackoffReset.Std() {
			// The first try is at once, and finds out whether the server is gone.
			delays = backoff.NewExponentialBackOff(backoff.WithInitialInterval(limits.BackoffMin.Std()), backoff.WithMultiplier(2),
				backoff.WithRandomizationFactor(0.2), backoff.WithMaxInterval(limits.BackoffMax.Std()), backoff.WithMaxElapsedTime(0))
		} else {
			wait = max(wait, min(delays.NextBackOff(), limits.BackoffMax.Std()))
		}
		s.log.Debug("reopening a notification stream", "error", err, "after", wait)
		if !sleep(ctx, wait) {
			return
		}
		if s.endIfHostDown(ctx) {
			return
		}
	}
}

// listenOnce returns whether the stream opened, and why it ended. It ends with
// either context.
func (w *watch) listenOnce(ctx, current context.Context, at *mcpwire.Position) (wasOpen bool, err *Error) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	defer context.AfterFunc(current, end)()
	var opened atomic.Bool
	err = w.listen(ctx, at, func() {
		if opened.Swap(true) {
			return
		}
		w.open.Store(true)
		if !w.settle(nil) {
			w.afterGap()
		}
	})
	wasOpen = opened.Swap(true) // so that a late acknowledgement opens nothing
	w.open.Store(false)
	w.settle(err)
	return wasOpen, err
}
