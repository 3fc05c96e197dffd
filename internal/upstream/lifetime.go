package upstream

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/goroutines"
)

// maxBounded caps the goroutines that a server or a caller can cause.
const maxBounded = 512

// lifetime says whether a connection works and why not, and owns its goroutines.
type lifetime struct {
	// open ends with close. alive also ends when the connection dies, which lets
	// HTTP requests under way finish and learn whether they ran.
	open, alive context.Context
	endAlive    context.CancelFunc
	goroutines  *goroutines.Group
	bounded     atomic.Int32

	mu  sync.Mutex
	err *Error
}

func newLifetime() *lifetime {
	l := &lifetime{goroutines: goroutines.NewGroup(context.Background())}
	l.open = l.goroutines.Context()
	l.alive, l.endAlive = context.WithCancel(l.open)
	return l
}

// fail ends the connection. The first reason stands.
func (l *lifetime) fail(err *Error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err == nil {
		l.err = err
		l.endAlive()
	}
}

// failure returns why the connection ended, or nil.
func (l *lifetime) failure() *Error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

// died returns the error of a request that the connection's death cut short. It
// carries none of the server's words, which were about some other request.
func (l *lifetime) died(notRun bool) *Error {
	err := l.failure()
	return &Error{Cause: err.Cause, Message: err.Message, NotRun: notRun}
}

// close ends the connection, and waits for its goroutines.
func (l *lifetime) close() {
	l.fail(errorf(events.CauseTransport, "the connection was closed"))
	l.goroutines.Close()
}

// spawn runs f in a goroutine that close waits for, unless close has begun.
func (l *lifetime) spawn(f func()) bool { return l.goroutines.Go(f) }

// spawnBounded is spawn for work that a server or a caller can cause without end.
func (l *lifetime) spawnBounded(f func()) bool {
	started := l.bounded.Add(1) <= maxBounded && l.spawn(func() {
		defer l.bounded.Add(-1)
		f()
	})
	if !started {
		l.bounded.Add(-1)
	}
	return started
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
