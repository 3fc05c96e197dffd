package session

import (
	"context"
	"errors"
	"time"

	"github.com/toolberth/toolberth/internal/gateway/catalog"
)

// handOverWait is how long a stream that is being replaced may take to stop writing.
const handOverWait = 250 * time.Millisecond

// stream is a session's stream of changes, while its client is connected.
type stream struct {
	ctx  context.Context
	end  context.CancelFunc
	done chan struct{} // closed once it sends nothing more
}

func (w *watch) latestStream() *stream {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stream
}

func (w *watch) streaming() bool {
	st := w.latestStream()
	return st != nil && st.ctx.Err() == nil
}

// Stream sends the client's notifications until ctx ends, a send fails or another stream
// opens on any gateway: a client that opens one has usually lost the last, though its
// connection may not show that for long. It calls opened before the first send, and fails
// only before that.
func (t *Table) Stream(ctx context.Context, s *Session, opened func(), send func(method, params string) error) error {
	w, err := t.watchOf(s)
	if err != nil {
		return err
	}
	w.streams.Add(1)
	defer w.streams.Add(-1)
	if s.shared() {
		if err := t.takeOver(ctx, s, w); err != nil {
			return err
		}
	}
	st := &stream{done: make(chan struct{})}
	defer close(st.done)
	st.ctx, st.end = context.WithCancel(ctx)
	defer st.end()
	defer context.AfterFunc(w.ctx, st.end)()
	w.mu.Lock()
	if w.stream != nil {
		w.stream.end()
	}
	w.stream = st
	w.mu.Unlock()
	t.refollow(s) // for what was subscribed to during the take-over

	opened()
	w.listener.Stream(st.ctx, func(method, params string) error {
		list, ok := catalog.ListOf(method)
		if !ok || !s.shared() {
			return send(method, params)
		}
		// The mark is taken first, so that it covers no change that the client has not heard of.
		mark := w.listener.Marks(st.ctx)[list]
		err := send(method, params)
		if err == nil {
			s.edit(func(r *record) { r.Told[list] = mark })
		}
		return err
	})
	return nil
}

// takeOver makes w the session's only watch, and queues what the client has missed.
func (t *Table) takeOver(ctx context.Context, s *Session, w *watch) error {
	if !t.failing.Load() && errors.Is(t.withStore(ctx, s, t.read), ErrUnknown) {
		return ErrUnknown
	}
	if t.peers.Any() {
		s.view.Sync(ctx)
	}
	unfollowed := without(s.versions().current.Subscriptions, w.followed())
	t.follow(s, w, true).await(ctx)
	for _, r := range t.tell(ctx, news{Kind: newsStream, Session: s.name}) {
		s.learn(r.State)
		w.listener.Queue(r.Untold)
		unfollowed = without(unfollowed, r.Followed)
	}

	// What no gateway watched all the time is told if it has changed, or may have.
	var missed catalog.Untold
	told := s.versions().current.Told
	for list, mark := range w.listener.Marks(ctx) {
		missed.Lists[list] = mark != told[list]
	}
	for _, r := range unfollowed {
		missed.URIs = append(missed.URIs, r.ClientURI())
	}
	w.listener.Queue(missed)
	return nil
}

// followed returns the subscriptions that their servers have accepted.
func (w *watch) followed() (resources []catalog.Resource) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for r, f := range w.follows {
		select {
		case <-f.accepted:
			resources = append(resources, r)
		default:
		}
	}
	return resources
}

// handOver ends the session's watch and stream here, for another gateway to go on from.
func handOver(s *Session) response {
	w := s.watch.Load()
	if w == nil || w.ctx.Err() != nil {
		return response{}
	}
	followed := w.followed()
	w.stop()
	if st := w.latestStream(); st != nil {
		select {
		case <-st.done:
		case <-time.After(handOverWait):
			followed = nil // an update may be stuck in its write
		}
	}
	return response{State: s.state(), Followed: followed, Untold: w.listener.Untold()}
}
