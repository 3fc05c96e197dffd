// Package goroutines has the goroutines of something that can be closed.
package goroutines

import (
	"context"
	"sync"
)

// Group is goroutines that stop together. Unlike with a bare [sync.WaitGroup], one may be
// started at any time, even while the group closes.
type Group struct {
	ctx  context.Context
	stop context.CancelFunc
	// mu orders starting a goroutine against Close waiting for them all.
	mu      sync.Mutex
	running sync.WaitGroup
}

// NewGroup returns a group whose context ends with ctx, or with Close.
func NewGroup(ctx context.Context) *Group {
	g := new(Group)
	g.ctx, g.stop = context.WithCancel(ctx)
	return g
}

// Context returns the context whose end tells the goroutines to return.
func (g *Group) Context() context.Context { return g.ctx }

// Go starts f, unless the group's context has ended, and reports whether it did.
func (g *Group) Go(f func()) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		return false
	}
	g.running.Go(f)
	return true
}

// Start is [Group.Go] for a function that takes the group's context.
func (g *Group) Start(f func(context.Context)) bool { return g.Go(func() { f(g.ctx) }) }

// Wait returns once no goroutine runs. It ends none.
func (g *Group) Wait() { g.running.Wait() }

// Close ends the context, and returns once every goroutine has.
func (g *Group) Close() {
	g.mu.Lock()
	g.stop()
	g.mu.Unlock()
	g.Wait()
}
