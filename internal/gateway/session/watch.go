package session

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
)

const (
	// MaxSubscriptions bounds the resources of one session or listen stream.
	MaxSubscriptions = 256
	// maxSubscribed bounds the bytes of their URIs, and so a session's record.
	maxSubscribed = 64 << 10
	// followWait is how long another gateway, or a new stream, waits for servers to accept
	// subscriptions that one of them has accepted before.
	followWait = 700 * time.Millisecond
	// The pause between tries of such a subscription doubles from firstRetry to lastRetry.
	firstRetry, lastRetry = 500 * time.Millisecond, time.Minute
)

// watch gathers what a session's client has yet to be told, on one gateway.
type watch struct {
	ctx context.Context
	// stop ends the watch, and frees its place.
	stop     func()
	listener *catalog.Listener
	// streams counts those that are open or opening.
	streams atomic.Int32

	mu      sync.Mutex
	follows map[catalog.Resource]*follow
	stream  *stream // the latest, which may have ended
}

// follow is one subscription at its server.
type follow struct {
	cancel   context.CancelFunc
	accepted chan struct{} // closed once the server has
}

// Listen returns a listener for those lists of an endpoint, which hears of changes until ctx ends.
func Listen(ctx context.Context, v catalog.View, search bool, wanted catalog.Kinds) *catalog.Listener {
	if search {
		return v.ListenWithFixedTools(ctx, wanted) // the meta-tools never change
	}
	return v.Listen(ctx, wanted)
}

// watchOf returns the session's watch on this gateway, which may be new.
func (t *Table) watchOf(s *Session) (*watch, error) {
	for {
		old := s.watch.Load()
		if old != nil && old.ctx.Err() == nil {
			return old, nil
		}
		if s.ctx.Err() != nil {
			return nil, ErrUnknown
		}
		ctx, cancel := context.WithCancel(s.ctx)
		w := &watch{ctx: ctx, stop: cancel, follows: map[catalog.Resource]*follow{}}
		if s.shared() {
			p := &place{owner: s.owner, kind: Watched, end: func() { t.retire(s) }, idle: s.idle}
			if !t.places.hold(ctx, p) {
				cancel()
				return nil, ErrFull
			}
			w.stop = func() {
				cancel()
				t.places.release(p)
			}
		}
		w.listener = Listen(ctx, s.view, s.owner.Search, catalog.Kinds{catalog.Tools: true, catalog.Prompts: true, catalog.Resources: true})
		if s.watch.CompareAndSwap(old, w) {
			return w, nil
		}
		w.stop()
	}
}

// Subscribe has the client told of a resource's updates. It returns once the server has accepted that.
func (t *Table) Subscribe(ctx context.Context, s *Session, r catalog.Resource) error {
	w, err := t.watchOf(s)
	if err != nil {
		return err
	}
	if err := admit(s.versions().current.Subscriptions, r); err != nil {
		return err
	}
	following, cancel := context.WithCancel(w.ctx)
	// The subscription outlives the request, but only once the server has accepted it.
	stop := context.AfterFunc(ctx, cancel)
	err = w.listener.Follow(following, r, s.ID())
	switch {
	case !stop():
		err = events.Errorf(events.Unavailable, "the request was cancelled")
	case w.ctx.Err() != nil: // a stream has opened elsewhere meanwhile
		cancel()
		return t.Subscribe(ctx, s, r)
	case err == nil:
		err = w.keep(s, r, cancel)
	}
	if err != nil {
		cancel()
		return err
	}
	if t.publish(ctx, s) && w.streams.Load() == 0 {
		w.stop()
	}
	return nil
}

// admit refuses a subscription that a session with those has no room for.
func admit(subscriptions []catalog.Resource, r catalog.Resource) error {
	others, size := without(subscriptions, []catalog.Resource{r}), len(r.Server)+len(r.URI)
	for _, other := range others {
		size += len(other.Server) + len(other.URI)
	}
	if len(others) >= MaxSubscriptions || size > maxSubscribed {
		return events.Errorf(events.TooLarge, "a session may have %d subscriptions, with %d bytes of URIs in all; end one first", MaxSubscriptions, maxSubscribed)
	}
	return nil
}

// keep adds a subscription that its server has accepted, in place of any earlier one.
func (w *watch) keep(s *Session, r catalog.Resource, cancel context.CancelFunc) (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s.edit(func(current *record) {
		if err = admit(current.Subscriptions, r); err == nil {
			current.Subscriptions = append(without(current.Subscriptions, []catalog.Resource{r}), r)
		}
	})
	if err != nil {
		return err
	}
	if earlier := w.follows[r]; earlier != nil {
		earlier.cancel()
	}
	w.follows[r] = &follow{cancel: cancel, accepted: make(chan struct{})}
	close(w.follows[r].accepted)
	return nil
}

// Unsubscribe ends the subscription to a URI, if there is one.
func (t *Table) Unsubscribe(ctx context.Context, s *Session, uri string) {
	s.edit(func(current *record) {
		current.Subscriptions = slices.DeleteFunc(slices.Clone(current.Subscriptions), func(r catalog.Resource) bool { return r.ClientURI() == uri })
	})
	t.refollow(s)
	t.publish(ctx, s)
}

// acceptances are what a gateway with a session's stream waits for. They are nil on any other.
type acceptances []chan struct{}

// await reports whether this gateway has the stream, and the servers have accepted in time.
func (a acceptances) await(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, followWait)
	defer cancel()
	for _, accepted := range a {
		select {
		case <-accepted:
		case <-ctx.Done():
			return false
		}
	}
	return a != nil
}

// refollow makes the session's watch here agree with its record.
func (t *Table) refollow(s *Session) acceptances {
	w := s.watch.Load()
	if w == nil || w.ctx.Err() != nil {
		return nil
	}
	return t.follow(s, w, w.streaming())
}

// follow ends what the record no longer has, and with all set begins what the watch lacks.
func (t *Table) follow(s *Session, w *watch, all bool) acceptances {
	w.mu.Lock()
	defer w.mu.Unlock()
	wanted := s.versions().current.Subscriptions
	for r, f := range w.follows {
		if !slices.Contains(wanted, r) {
			f.cancel()
			delete(w.follows, r)
		}
	}
	if !all {
		return nil
	}
	begun := acceptances{}
	for _, r := range wanted {
		if w.follows[r] == nil {
			ctx, cancel := context.WithCancel(w.ctx)
			f := &follow{cancel: cancel, accepted: make(chan struct{})}
			w.follows[r], begun = f, append(begun, f.accepted)
			t.start(func() { f.resume(ctx, s, w.listener, r) })
		}
	}
	return begun
}

// resume takes up a subscription that another gateway made, trying until ctx ends.
func (f *follow) resume(ctx context.Context, s *Session, l *catalog.Listener, r catalog.Resource) {
	began := time.Now()
	for pause := firstRetry; l.Follow(ctx, r, s.ID()) != nil; pause = min(2*pause, lastRetry) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
	close(f.accepted)
	if time.Since(began) > followWait { // the other gateway may have stopped before this one began
		l.Queue(catalog.Untold{URIs: []string{r.ClientURI()}})
	}
}
