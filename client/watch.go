package client

import (
	"context"
	"encoding/json"
	"iter"
	"slices"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/wake"
)

// Change is one step of a watch.
type Change struct {
	// Name is the server's name.
	Name string
	// Server is the server as it is now, or nil if it has been removed.
	Server *Server
	// Event is what happened. Only [Client.WatchEvents] sets it, and not while it
	// yields the current state.
	Event *events.Event
	// Position is what to give [Client.WatchEvents] to resume after this change.
	Position uint64
}

// watcher is the servers that one Watch has yet to yield. It holds each name
// once, so it is bounded by the number of servers however slow the watcher is.
type watcher struct {
	queue  []string
	queued map[string]bool
	known  map[string]bool // yielded, and not yet as removed
	wake   wake.Signal
	mirror *mirror
}

func (w *watcher) markLocked(name string) {
	switch {
	case !w.known[name] && w.mirror.root.Load().get(name) == nil:
		// It came and went unseen. Its place in the queue goes too, or churn
		// would grow the queue for ever.
		delete(w.queued, name)
		if len(w.queue) > 2*len(w.queued)+64 {
			w.queue = slices.DeleteFunc(w.queue, func(n string) bool { return !w.queued[n] })
		}
	case !w.queued[name]:
		w.queued[name] = true
		w.queue = append(w.queue, name)
		w.wake.Raise()
	}
}

func (w *watcher) next() (Change, bool) {
	w.mirror.mu.Lock()
	defer w.mirror.mu.Unlock()
	for len(w.queue) > 0 {
		name := w.queue[0]
		w.queue = w.queue[1:]
		if !w.queued[name] {
			continue
		}
		delete(w.queued, name)
		delete(w.known, name)
		server := w.mirror.root.Load().get(name)
		if server != nil {
			w.known[name] = true
		}
		return Change{Name: name, Server: server}, true
	}
	return Change{}, false
}

// Watch yields every server as it is now, and then each one whose catalog,
// status or settings change, until ctx ends or the client closes. It is fed by
// the mirror, so it costs the fleet nothing. A slow watcher skips to a server's
// latest state.
func (c *Client) Watch(ctx context.Context) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		m := c.mirror
		w := &watcher{queued: map[string]bool{}, known: map[string]bool{}, wake: wake.NewSignal(), mirror: m}
		m.mu.Lock()
		m.watchers[w] = struct{}{}
		for server := range c.Snapshot().Servers() {
			w.markLocked(server.Name())
		}
		m.mu.Unlock()
		defer func() {
			m.mu.Lock()
			delete(m.watchers, w)
			m.mu.Unlock()
		}()
		for ctx.Err() == nil && c.life.Context().Err() == nil {
			if change, ok := w.next(); ok {
				if !yield(change) {
					return
				}
				continue
			}
			select {
			case <-w.wake:
			case <-ctx.Done():
			case <-c.life.Context().Done():
			}
		}
	}
}

// WatchEvents yields every event of the tenant in order, until ctx ends or the
// client closes. It resumes after the [Change.Position] given. With 0, or a
// position whose sequel the event stream no longer has, it first yields the current state.
// Events are pulled from the stream, so a slow watcher builds no queue.
func (c *Client) WatchEvents(ctx context.Context, after uint64) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		ctx, cancel := c.bound(ctx)
		defer cancel()
		tail := store.Tail{Filter: events.Token(c.mirror.tenant) + ".>", After: after}
		var newest store.Message
		var resumes bool
		if store.Retry(ctx, func() (err error) {
			if newest, err = c.store.Events.Newest(ctx, tail.Filter); err == nil {
				resumes, err = c.store.CanResume(ctx, c.mirror.tenant, after)
			}
			return err
		}) != nil {
			return
		}
		if !resumes {
			tail.After = newest.Seq
			c.mirror.changeAt(ctx, newest) // lets the mirror catch up with that position
			snapshot, n := c.Snapshot(), 0
			for server := range snapshot.Servers() {
				change := Change{Name: server.Name(), Server: server}
				n++
				if n == snapshot.Len() { // one who stops sooner must start over
					change.Position = newest.Seq
				}
				if !yield(change) {
					return
				}
			}
		}
		_ = c.store.Events.Tail(ctx, tail, func(m store.Message) bool { // it fails only when ctx ends
			change, ok := c.mirror.changeAt(ctx, m)
			return !ok || yield(change)
		})
	}
}

// changeAt returns the change for a stored event. An event and its record travel
// apart, so if the event is fresh it waits a little for the mirror.
func (m *mirror) changeAt(ctx context.Context, stored store.Message) (Change, bool) {
	e := new(events.Event)
	if json.Unmarshal(stored.Data, e) != nil || e.ID == "" {
		return Change{}, false
	}
	ctx, cancel := context.WithTimeout(ctx, min(loadTimeout-time.Since(stored.Time), loadTimeout))
	defer cancel()
	_, _ = m.await(ctx, e.Server, func(s *Server) bool {
		if s == nil || s.record.UID != e.UID {
			return e.Type == events.Removed || m.wasRemoved(e.UID)
		}
		seen := s.record.Events
		return len(seen) > 0 && seen[len(seen)-1].Seq >= e.Seq
	})
	return Change{Name: e.Server, Server: m.root.Load().get(e.Server), Event: e, Position: stored.Seq}, true
}
