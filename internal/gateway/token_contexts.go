package gateway

import (
	"context"
	"sync"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/goroutines"
)

// tokenContexts has one context for each token in use, so that a request can end
// with its token without a goroutine of its own.
type tokenContexts struct {
	background *goroutines.Group
	byDone     sync.Map // a caller's Done channel → context.Context
}

// of returns a context that ends when the caller's token is revoked or expires, or
// the gateway closes.
func (t *tokenContexts) of(caller *access.Caller) context.Context {
	done := caller.Done()
	if done == nil {
		return t.background.Context()
	}
	if known, ok := t.byDone.Load(done); ok {
		return known.(context.Context)
	}
	ctx, cancel := context.WithCancel(t.background.Context())
	if known, raced := t.byDone.LoadOrStore(done, ctx); raced {
		cancel()
		return known.(context.Context)
	}
	t.background.Go(func() {
		defer t.byDone.Delete(done)
		defer cancel()
		select {
		case <-done:
		case <-ctx.Done():
		}
	})
	return ctx
}
