package client

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/rpc"
)

// subscribeAt holds a subscription to a server with replicas until it must be made again. Every
// connection to a remote server hears of the same updates, so one is enough. A child knows only
// of its own, so each is asked.
func (s *spreader) subscribeAt(ctx context.Context, r *events.Record, places []rpc.Place, req Request) rpc.Reply {
	if r.Transport == events.Stdio {
		return s.subscribeAtEach(ctx, r.Name, places, req)
	}
	for _, to := range places {
		if reply := s.sender.send(ctx, to, nil, rpc.OpSubscribe, req); !reply.Moved {
			return reply
		}
	}
	return rpc.Reply{Moved: true}
}

// subscribeAtEach merges the subscriptions at all the places into one. That is accepted when each
// has answered and some have accepted, and ends when one of those does or the places change.
func (s *spreader) subscribeAtEach(ctx context.Context, name string, places []rpc.Place, req Request) rpc.Reply {
	var group sync.WaitGroup
	defer group.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var notifying sync.Mutex
	notify := func(method string, params []byte) {
		notifying.Lock()
		defer notifying.Unlock()
		req.OnNotify(method, params)
	}
	answers := make(chan *rpc.Reply, len(places))
	one := req
	one.OnNotify = notify
	for _, to := range places {
		group.Go(func() {
			if s.subscribeAtOne(ctx, to, one, answers) {
				cancel()
			}
		})
	}
	refusal, accepted := rpc.Reply{Moved: true}, 0
	for range places {
		if answer := <-answers; answer == nil {
			accepted++
		} else if !answer.Moved {
			refusal = *answer
		}
	}
	if accepted == 0 {
		return refusal
	}
	notify(rpc.Subscribed, nil)
	s.awaitOtherPlaces(ctx, name, places)
	return rpc.Reply{}
}

// subscribeAtOne gives the first answer of a place, which is nil if it has accepted, and reports
// whether a subscription there has ended. A place that was not ready for it is asked again.
func (s *spreader) subscribeAtOne(ctx context.Context, to rpc.Place, req Request, answers chan<- *rpc.Reply) (ended bool) {
	var first sync.Once
	var accepted atomic.Bool
	notify := req.OnNotify
	req.OnNotify = func(method string, params []byte) {
		if method != rpc.Subscribed {
			notify(method, params)
			return
		}
		accepted.Store(true)
		first.Do(func() { answers <- nil })
	}
	for {
		reply := s.sender.send(ctx, to, nil, rpc.OpSubscribe, req)
		first.Do(func() { answers <- &reply })
		if accepted.Load() || !reply.Moved {
			return accepted.Load()
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return false
		}
	}
}

// awaitOtherPlaces returns when ctx ends, or a server is served at other places than those.
func (s *spreader) awaitOtherPlaces(ctx context.Context, name string, places []rpc.Place) {
	for {
		changed := s.mirror.changed(name)
		if r := s.mirror.latest(name).Record; !registry.HasReplicas(r) || !slices.Equal(s.servingPlaces(r), places) {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}
