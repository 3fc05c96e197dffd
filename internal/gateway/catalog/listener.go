package catalog

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/wake"
)

const (
	// NotifyPause follows each round of notifications. The first of a burst goes
	// out at once; without the pause, each of the rest would cost a whole listing.
	NotifyPause = 50 * time.Millisecond
	// maxUpdates bounds the distinct resources that one client has yet to be told of.
	maxUpdates = 1024
)

// Listener is what one client has yet to be told. Repeats merge, so a slow or
// absent client builds no queue and holds up no other.
type Listener struct {
	view   View
	wanted Kinds
	// wantsFleets says that the client asked to hear of its tool list, whose _meta has them.
	wantsFleets bool
	wake        wake.Signal
	streams     atomic.Int32

	mu      sync.Mutex
	changed Kinds
	updated map[string]string // URI → the notification's params
}

// Listen returns a listener for those lists, which hears of changes until ctx ends.
func (v View) Listen(ctx context.Context, wanted Kinds) *Listener {
	return v.listen(ctx, wanted, wanted[Tools])
}

// ListenWithFixedTools is [View.Listen] for a client that is not shown the servers' tools.
func (v View) ListenWithFixedTools(ctx context.Context, wanted Kinds) *Listener {
	wantsFleets := wanted[Tools]
	wanted[Tools] = false
	return v.listen(ctx, wanted, wantsFleets)
}

func (v View) listen(ctx context.Context, wanted Kinds, wantsFleets bool) *Listener {
	l := &Listener{view: v, wanted: wanted, wantsFleets: wantsFleets, wake: wake.NewSignal()}
	v.tenant.listeners.add(ctx, l)
	l.watchToolsets(ctx)
	return l
}

// unqueued returns the wanted lists for which no notification is waiting. One that is
// waiting goes out after every change that the mirror has now, and so covers them.
func (l *Listener) unqueued() (lists Kinds) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for k := range lists {
		lists[k] = l.wanted[k] && !l.changed[k]
	}
	return lists
}

func (l *Listener) listChanged(lists ...Kind) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, k := range lists {
		if l.wanted[k] {
			l.changed[k] = true
			l.signal()
		}
	}
}

// ResourceUpdated queues the notification, with those params, that a resource has changed.
func (l *Listener) ResourceUpdated(uri, params string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.updated == nil {
		l.updated = map[string]string{}
	}
	if len(l.updated) < maxUpdates {
		l.updated[uri] = params
	}
	l.signal()
}

func (l *Listener) signal() {
	l.wake.Raise()
}

// Stream sends notifications until ctx ends or a send fails.
func (l *Listener) Stream(ctx context.Context, send func(method, params string) error) {
	l.streams.Add(1)
	defer l.streams.Add(-1)
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.wake:
		}
		if !l.flush(func(method, params string) bool { return ctx.Err() == nil && send(method, params) == nil }) {
			return
		}
		select {
		case <-ctx.Done():
		case <-time.After(NotifyPause):
		}
	}
}

// flush sends what is waiting. What cannot be sent is kept for the next stream.
func (l *Listener) flush(send func(method, params string) bool) bool {
	l.mu.Lock()
	changed, updated := l.changed, l.updated
	l.changed, l.updated = Kinds{}, nil
	l.mu.Unlock()
	ok := true
	for k := range changed {
		if !changed[k] {
			continue
		}
		ok = ok && send(kinds[k].changed, "{}")
		if !ok {
			l.listChanged(Kind(k))
		}
	}
	for uri, params := range updated {
		ok = ok && send(mcpwire.NotifyResourceUpdated, params)
		if !ok {
			l.ResourceUpdated(uri, params)
		}
	}
	return ok
}
