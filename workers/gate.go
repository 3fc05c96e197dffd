package workers

import (
	"context"
	"sync"
)

// gate admits calls made through a snapshot. An explicit refresh closes it, so
// that new ones queue, and publishes once those admitted have left.
type gate struct {
	idle signal // raised when the last call leaves a closed gate

	mu       sync.Mutex
	admitted int
	reopened chan struct{} // nil while open
}

// tryEnter admits a call and returns nil, or returns what to wait for.
func (g *gate) tryEnter() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.reopened == nil {
		g.admitted++
	}
	return g.reopened
}

func (g *gate) enter(ctx context.Context) error {
	for {
		reopened := g.tryEnter()
		if reopened == nil {
			return nil
		}
		select {
		case <-reopened:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (g *gate) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.admitted--; g.admitted == 0 && g.reopened != nil {
		g.idle.raise()
	}
}

func (g *gate) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.reopened == nil {
		g.reopened = make(chan struct{})
	}
}

func (g *gate) open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.reopened != nil {
		close(g.reopened)
		g.reopened = nil
	}
}

func (g *gate) drained() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.admitted == 0
}
