package workers

import (
	"bytes"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/rpc"
)

const (
	methodSubscribe = "resources/subscribe"
	// updateBacklog bounds the updates that wait for one slow subscriber.
	updateBacklog = 16
)

// subscriptions shares one subscription to a resource among all its subscribers.
type subscriptions struct {
	// changing orders the subscribes and unsubscribes sent to the server.
	changing sync.Mutex

	mu          sync.Mutex
	subscribers map[string]map[chan []byte]bool // by URI
}

// updated passes an update to the subscribers of the resource, and of any that it
// is part of.
func (s *subscriptions) updated(uri string, params []byte) {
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
func (s *subscriptions) set(uri string, updates chan []byte, subscribed bool) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.subscribers == nil {
		s.subscribers = map[string]map[chan []byte]bool{}
	}
	if s.subscribers[uri] == nil {
		s.subscribers[uri] = map[chan []byte]bool{}
	}
	if delete(s.subscribers[uri], updates); subscribed {
		s.subscribers[uri][updates] = true
	}
	n := len(s.subscribers[uri])
	if n == 0 {
		delete(s.subscribers, uri)
	}
	return n
}

func (c *connection) subscribe(ctx context.Context, uri string, updates chan []byte) error {
	c.subscriptions.changing.Lock()
	defer c.subscriptions.changing.Unlock()
	if c.subscriptions.set(uri, updates, true) > 1 {
		return nil
	}
	err := c.Subscribe(ctx, uri)
	if err != nil {
		c.subscriptions.set(uri, updates, false)
	}
	return err
}

func (c *connection) unsubscribe(ctx context.Context, uri string, updates chan []byte) {
	c.subscriptions.changing.Lock()
	defer c.subscriptions.changing.Unlock()
	if c.subscriptions.set(uri, updates, false) == 0 && !closed(c.Done()) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = c.Unsubscribe(ctx, uri) // updates that still come find no subscriber
	}
}

// subscribe relays a resource's updates until the caller leaves or the connection
// ends, when the caller subscribes again.
func (t *tenure) subscribe(ctx context.Context, in *rpc.Incoming, caller *access.Caller) rpc.Reply {
	if in.Method = methodSubscribe; in.Notify == nil {
		return rpc.Fail(events.BadRequest, "a subscriber must listen for notifications")
	}
	c := &call{in: in, caller: caller}
	if failure := c.read(ctx, 64<<10); failure != nil {
		return rpc.Reply{Error: failure}
	}
	pass, refusal := t.admit(ctx, c)
	if pass == nil {
		return refusal
	}
	conn, updates := pass.lease.Conn(), make(chan []byte, updateBacklog)
	limited, clock := startClock(ctx, t.limits())
	err := conn.subscribe(limited, c.name, updates)
	clock.stop()
	pass.release() // or the connection could never drain
	if err != nil {
		return rpc.Reply{Error: classify(err)}
	}
	defer conn.unsubscribe(ctx, c.name, updates)
	if t.key.Private() {
		t.usage.enter()
		defer t.usage.leave()
	}

	in.Notify(rpc.Subscribed, nil)
	for {
		select {
		case params := <-updates:
			in.Notify("notifications/resources/updated", params)
		case <-conn.Done():
			return rpc.Reply{}
		case <-t.retired:
			return rpc.Reply{}
		case <-ctx.Done():
			return rpc.Reply{}
		}
	}
}
