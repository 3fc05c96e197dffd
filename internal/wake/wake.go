// Package wake has the two ways in which goroutines say "look again".
package wake

import (
	"sync"
)

// Signal wakes one loop. Raising it again before the loop has looked adds nothing.
type Signal chan struct{}

// NewSignal returns a signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Broadcast wakes all who wait for a change. The zero value is ready.
type Broadcast struct {
	mu   sync.Mutex
	next chan struct{} // made on demand
}

// Next returns a channel that the next Send closes. Take it before looking at what
// may change, so that no change is missed.
func (b *Broadcast) Next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

// Send tells of a change.
func (b *Broadcast) Send() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}

// Closed reports whether a channel that is only ever closed has been.
func Closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
