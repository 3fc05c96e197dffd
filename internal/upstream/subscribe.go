package upstream

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// subscriptions are the resources whose updates are wanted. A legacy session is asked
// for them, and on a modern server each has a stream of its own.
type subscriptions struct {
	life      *lifetime
	protocol  *protocol
	encoder   *encoder
	health    *health
	streams   *streams
	listeners listeners
	limits    func() events.Limits

	mu    sync.Mutex
	byURI map[string]context.CancelFunc
}

func (s *subscriptions) add(ctx context.Context, uri string) *Error {
	if dead := s.life.failure(); dead != nil {
		return dead.unsent(true)
	}
	s.mu.Lock()
	_, subscribed := s.byURI[uri]
	s.mu.Unlock()
	if subscribed {
		return nil
	}
	life, end := context.WithCancel(s.life.alive)
	if err := s.subscribe(ctx, life, uri); err != nil {
		end()
		return err.during("subscribing to a resource")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byURI == nil {
		s.byURI = map[string]context.CancelFunc{}
	}
	if earlier, ok := s.byURI[uri]; ok {
		earlier()
	}
	s.byURI[uri] = end
	return nil
}

func (s *subscriptions) subscribe(ctx, life context.Context, uri string) *Error {
	ctx, cancel := context.WithTimeout(ctx, s.limits().Page.Std())
	defer cancel()
	if !s.protocol.modern() {
		_, err := s.health.request(ctx, s.encoder.harmless(mcpwire.MethodSubscribe, uriParams(uri)))
		return err
	}
	const key = "resourceSubscriptions"
	return s.streams.keepOpen(ctx, life, &watch{
		listen:   s.streams.modern(rawjson.Object(rawjson.Set(key, "["+rawjson.Quote(uri)+"]")), key),
		afterGap: func() { s.listeners.resourceMayHaveChanged(uri) },
		open:     new(atomic.Bool),
	})
}

func (s *subscriptions) remove(ctx context.Context, uri string) *Error {
	s.mu.Lock()
	end, subscribed := s.byURI[uri]
	delete(s.byURI, uri)
	s.mu.Unlock()
	if !subscribed {
		return nil
	}
	end()
	if s.protocol.modern() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.limits().Page.Std())
	defer cancel()
	if _, err := s.health.request(ctx, s.encoder.harmless(mcpwire.MethodUnsubscribe, uriParams(uri))); err != nil {
		return err.during("unsubscribing from a resource")
	}
	return nil
}

// afterGap reports every resource as changed, since an update may have been missed.
func (s *subscriptions) afterGap() {
	s.mu.Lock()
	uris := slices.Collect(maps.Keys(s.byURI))
	s.mu.Unlock()
	for _, uri := range uris {
		s.listeners.resourceMayHaveChanged(uri)
	}
}
