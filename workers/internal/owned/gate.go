package owned

import (
	"context"
	"sync"

	"github.com/toolberth/toolberth/internal/wake"
)

// Gate admits calls made through a snapshot. An explicit refresh closes it, so
// that new ones queue, and publishes once those admitted have left.
type Gate struct {
	emptied wake.Signal // raised when the last call leaves a closed gate

	mu       sync.Mutex
	admitted int
	reopened chan struct{} // nil while open
}

// TryEnter admits a call unless the gate is closed.
func (g *Gate) TryEnter() bool { return g.tryEnter() == nil }

// tryEnter admits a call and returns nil, or returns what to wait for.
func (g *Gate) tryEnter() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.reopened == nil {
		g.admitted++
	}
	return g.reopened
}

// Enter admits a call once the gate is open.
func (g *Gate) Enter(ctx context.Context) error {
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

// Leave ends an admitted call.
func (g *Gate) Leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.admitted--
	if g.admitted == 0 && g.reopened != nil {
		g.emptied.Raise()
	}
}

// Close makes new calls wait.
func (g *Gate) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.reopened == nil {
		g.reopened = make(chan struct{})
	}
}

// Open lets them in.
func (g *Gate) Open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.reopened != nil {
		close(g.reopened)
		g.reopened = nil
	}
}

// Empty reports whether every admitted call has left.
func (g *Gate) Empty() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.admitted == 0
}
