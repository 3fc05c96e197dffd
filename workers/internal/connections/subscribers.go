package connections

import (
	"bytes"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/toolberth/toolberth/internal/upstream"
	"github.com/toolberth/toolberth/internal/wake"
)

// Subscribers shares one subscription to a resource among all its subscribers.
type Subscribers struct {
	conn *upstream.Conn
	// changing orders the subscribes and unsubscribes sent to the server.
	changing sync.Mutex

	mu          sync.Mutex
	subscribers map[string]map[chan []byte]bool // by URI
}

// updated passes an update to the subscribers of the resource, and of any that it
// is part of.
func (s *Subscribers) updated(uri string, params []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for subscribed, subscribers := range s.subscribers {
		if uri != subscribed && !strings.HasPrefix(uri, strings.TrimSuffix(subscribed, "/")+"/") {
			continue
		}
		for updates := range subscribers {
			select {
			case updates <- bytes.Clone(params):
			default:
			}
		}
	}
}

// set adds or removes a subscriber, and returns how many the resource now has.
func (s *Subscribers) set(uri string, updates chan []byte, subscribed bool) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.subscribers == nil {
		s.subscribers = map[string]map[chan []byte]bool{}
	}
	if s.subscribers[uri] == nil {
		s.subscribers[uri] = map[chan []byte]bool{}
	}
	delete(s.subscribers[uri], updates)
	if subscribed {
		s.subscribers[uri][updates] = true
	}
	n := len(s.subscribers[uri])
	if n == 0 {
		delete(s.subscribers, uri)
	}
	return n
}

// Add has a resource's updates sent to a channel. Those that do not fit are dropped.
func (s *Subscribers) Add(ctx context.Context, uri string, updates chan []byte) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	if s.set(uri, updates, true) > 1 {
		return nil
	}
	err := s.conn.Subscribe(ctx, uri)
	if err != nil {
		s.set(uri, updates, false)
	}
	return err
}

// Remove undoes Add.
func (s *Subscribers) Remove(ctx context.Context, uri string, updates chan []byte) {
	s.changing.Lock()
	defer s.changing.Unlock()
	if s.set(uri, updates, false) == 0 && !wake.Closed(s.conn.Done()) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = s.conn.Unsubscribe(ctx, uri) // updates that still come find no subscriber
	}
}
