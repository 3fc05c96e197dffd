package client

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/rpc"
)

// maxAsked bounds the replicas that a call asks whether they are free, before it waits at one.
const maxAsked = 4

// spreader shares a client's requests out among the replicas of a server.
type spreader struct {
	sender   *sender
	mirror   *mirror
	inFlight inFlight
}

// servingPlaces returns where a server with replicas can be reached now: at its owner, if
// that is serving, and then at the others. With none, it is the owner, where a call can wait.
func (s *spreader) servingPlaces(r *events.Record) []rpc.Place {
	alive := func(worker string) bool { return s.mirror.roster.Beating(worker) || s.sender.rpc.Local(worker) }
	parent := rpc.Place{Key: r.Key(), Owner: r.Owner}
	var others []events.Replica
	if r.Replicas != nil {
		others = r.Replicas.Others
	}
	places := make([]rpc.Place, 0, 1+len(others))
	if registry.Serving(r) && alive(r.Owner) {
		places = append(places, parent)
	}
	for _, other := range others {
		if other.Serving && alive(other.Owner) {
			places = append(places, rpc.Place{Key: other.Key, Owner: other.Owner})
		}
	}
	if len(places) == 0 && r.Owner != "" {
		places = append(places, parent)
	}
	return places
}

// spread sends a request to one of a server's replicas, and returns its reply and the name by
// which its child is remembered. It moves on only after a reply that proves that nothing ran.
func (s *spreader) spread(ctx context.Context, r *events.Record, pin *rpc.Pin, op rpc.Op, req Request) (reply rpc.Reply, child string) {
	places := s.servingPlaces(r)
	if op == rpc.OpSubscribe {
		return s.subscribeAt(ctx, r, places, req), r.Name
	}
	route := newRoute(places, req.Params, s.sender.rpc.Local)
	reply = rpc.Reply{Moved: true}
	for unavailable := 0; unavailable < 2; {
		to, ifFree, ok := s.inFlight.take(&route)
		if !ok {
			break
		}
		req.ifFree = ifFree
		answer := s.sender.send(ctx, to, pin, op, req)
		s.inFlight.release(to.Key)
		switch {
		case answer.Moved && answer.Load > 0:
			route.noteBusy(to, answer.Load)
		case answer.Moved:
			route.skip(to)
		case answer.Error != nil && answer.Error.Code == events.Unavailable:
			// One more is tried and no others, since the server itself may be asking for a pause.
			reply, unavailable = answer, unavailable+1
			route.skip(to)
		case to.Key == r.Key():
			return answer, r.Name
		default:
			return answer, string(to.Key)
		}
	}
	return reply, r.Name
}

// route is the places that one call has yet to try. A client knows only its own calls, so it
// first asks the places that may be free, and only then waits at one.
type route struct {
	left    []rpc.Place // shuffled
	unasked []rpc.Place
	asked   int
	loads   map[events.Key]int // of those that were asked, and were busy

	first rpc.Place // where an earlier round trip of the call was, if any
	local rpc.Place // in this process, if any
}

func newRoute(places []rpc.Place, params []byte, isLocal func(worker string) bool) route {
	rand.Shuffle(len(places), func(i, j int) { places[i], places[j] = places[j], places[i] })
	rt := route{left: places}
	if len(places) > 1 {
		rt.unasked = slices.Clone(places)
	}
	mark, _, resumed := rpc.RequestState(params)
	for _, p := range places {
		if isLocal(p.Owner) {
			rt.local = p
		}
		if resumed && mark == rpc.ReplicaMark(p.Key) {
			rt.first = p
		}
	}
	return rt
}

func (rt *route) noteBusy(p rpc.Place, load int) {
	if rt.loads == nil {
		rt.loads = map[events.Key]int{}
	}
	rt.loads[p.Key] = load
}

func (rt *route) skip(p rpc.Place) {
	rt.left, rt.unasked = without(rt.left, p), without(rt.unasked, p)
}

// next returns where to send the call, and whether only if it can start at once. It takes
// this client's calls in flight, by record.
func (rt *route) next(inFlight map[events.Key]int) (to rpc.Place, ifFree, ok bool) {
	if slices.Contains(rt.left, rt.first) {
		rt.skip(rt.first)
		return rt.first, false, true
	}
	i := slices.Index(rt.unasked, rt.local)
	if i < 0 {
		i = slices.IndexFunc(rt.unasked, func(p rpc.Place) bool { return inFlight[p.Key] == 0 })
	}
	if i >= 0 && rt.asked < maxAsked {
		to = rt.unasked[i]
		rt.unasked, rt.asked = without(rt.unasked, to), rt.asked+1
		return to, true, true
	}
	if len(rt.left) == 0 {
		return to, false, false
	}
	load := func(p rpc.Place) int { return max(inFlight[p.Key], rt.loads[p.Key]) }
	to = slices.MinFunc(rt.left, func(a, b rpc.Place) int { return cmp.Compare(load(a), load(b)) })
	rt.skip(to)
	return to, false, true
}

func without(places []rpc.Place, p rpc.Place) []rpc.Place {
	return slices.DeleteFunc(places, func(other rpc.Place) bool { return other == p })
}

// inFlight counts a client's calls at each replica. The zero value is ready.
type inFlight struct {
	mu    sync.Mutex
	calls map[events.Key]int
}

// take picks a call's next place and counts it there, in one step, so that calls which begin
// together do not all pick the same.
func (f *inFlight) take(rt *route) (to rpc.Place, ifFree, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if to, ifFree, ok = rt.next(f.calls); ok {
		if f.calls == nil {
			f.calls = map[events.Key]int{}
		}
		f.calls[to.Key]++
	}
	return to, ifFree, ok
}

func (f *inFlight) release(key events.Key) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls[key]--
	if f.calls[key] == 0 {
		delete(f.calls, key)
	}
}
