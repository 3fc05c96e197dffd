package gateway

import (
	"context"
	"sync"

	"github.com/toolberth/toolberth/internal/access"
)

// goroutines owns the goroutines that outlive a request.
type goroutines struct {
	ctx  context.Context // ends with close
	stop context.CancelFunc
	// mu orders starting a goroutine against close waiting for them all.
	mu      sync.Mutex
	running sync.WaitGroup
}

func newGoroutines() *goroutines {
	g := new(goroutines)
	g.ctx, g.stop = context.WithCancel(context.Background())
	return g
}

// start runs f, which must return once the group's context ends, unless it already has.
func (g *goroutines) start(f func()) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		return false
	}
	g.running.Go(f)
	return true
}

func (g *goroutines) close() {
	g.mu.Lock()
	g.stop()
	g.mu.Unlock()
	g.running.Wait()
}

// tokenContexts has one context for each token in use, so that a request can end
// with its token without a goroutine of its own.
type tokenContexts struct {
	background *goroutines
	byDone     sync.Map // a caller's Done channel → context.Context
}

// of returns a context that ends when the caller's token is revoked or expires, or
// the gateway closes.
func (t *tokenContexts) of(caller *access.Caller) context.Context {
	done := caller.Done()
	if done == nil {
		return t.background.ctx
	}
	if known, ok := t.byDone.Load(done); ok {
		return known.(context.Context)
	}
	ctx, cancel := context.WithCancel(t.background.ctx)
	if known, raced := t.byDone.LoadOrStore(done, ctx); raced {
		cancel()
		return known.(context.Context)
	}
	t.background.start(func() {
		defer t.byDone.Delete(done)
		defer cancel()
		select {
		case <-done:
		case <-ctx.Done():
		}
	})
	return ctx
}
