package owned

import (
	"sync"

	"github.com/toolberth/toolberth/internal/wake"
)

// Rechecks lets calls ask for a listing, and wait for one that began after they did.
type Rechecks struct {
	asked wake.Signal

	mu   sync.Mutex
	next chan struct{} // nil unless a listing has been asked for
}

// Ask returns a channel that is closed when the next listing has ended.
func (r *Rechecks) Ask() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.next == nil {
		r.next = make(chan struct{})
		r.asked.Raise()
	}
	return r.next
}

// Asked reports whether a listing has been asked for since the last one began.
func (r *Rechecks) Asked() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.next != nil
}

// Begin says that a listing begins. Call end once it is published, or has failed.
func (r *Rechecks) Begin() (end func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	waiting := r.next
	r.next = nil
	return func() {
		if waiting != nil {
			close(waiting)
		}
	}
}
