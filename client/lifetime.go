package client

import (
	"context"
	"errors"
	"sync"
)

var errClosed = errors.New("the client is closed")

// lifetime has a client's goroutines, and ends them when it closes.
type lifetime struct {
	ctx  context.Context // ends with end
	stop context.CancelFunc
	// mu orders starting a goroutine against end waiting for them all.
	mu      sync.Mutex
	running sync.WaitGroup
}

// newLifetime takes only the values of ctx.
func newLifetime(ctx context.Context) *lifetime {
	l := new(lifetime)
	l.ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	return l
}

// start runs f until the client closes, unless it already has.
func (l *lifetime) start(f func(context.Context)) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return false
	}
	l.running.Go(func() { f(l.ctx) })
	return true
}

// bound returns a context that also ends when the client closes.
func (l *lifetime) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(l.ctx, cancel)
	return ctx, func() { stop(); cancel() }
}

// end returns once every goroutine has.
func (l *lifetime) end() {
	l.mu.Lock()
	l.stop()
	l.mu.Unlock()
	l.running.Wait()
}
