package sockets

import (
	"maps"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/internal/upstream/inline"
)

// Route sends the requests of all connections to one origin. It delivers each at most
// once, and tells one that was not sent with an error for which [Unsent] is true.
//
// It uses its pool's sockets until one of them goes silent, and then gets sockets of
// its own: net/http can neither drop one host's idle sockets, nor keep new requests
// off an HTTP/2 socket without ending those that are on it.
type Route struct {
	pool    *Pool
	origin  string
	users   int // under the pool's lock
	current atomic.Pointer[sockets]
}

// sockets is what a route sends through between two renewals.
type sockets struct {
	http.RoundTripper
	once   *atMostOnce
	inline *inline.Pool
	// renewed is zero for the pool's own, which other origins use too.
	renewed time.Time
}

func newSockets(t *http.Transport, small *inline.Pool, renewed time.Time) *sockets {
	once := &atMostOnce{standard: t}
	return &sockets{RoundTripper: small.Before(once), once: once, inline: small, renewed: renewed}
}

// successor returns sockets that are dialled as s's are.
func (s *sockets) successor() *sockets {
	t := s.once.standard.Clone()
	next := newSockets(t, inline.NewPool(t), time.Now())
	next.once.http2.Store(s.once.http2.Load())
	return next
}

// retire closes the idle sockets, unless they are shared. Requests under way go on.
func (s *sockets) retire() {
	if !s.renewed.IsZero() {
		s.once.standard.CloseIdleConnections()
		s.inline.CloseIdle()
	}
}

// RoundTrip implements [http.RoundTripper]. A body must have GetBody.
func (r *Route) RoundTrip(req *http.Request) (*http.Response, error) {
	return r.current.Load().RoundTrip(req)
}

// Route returns the route to an origin, which the caller must release.
func (p *Pool) Route(origin string) *Route {
	p.addUsers(1)
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.byOrigin[origin]
	if r == nil {
		s := newSockets(p.Transport, p.inline, time.Time{})
		if p.mayBeIdle(p.silentAt[origin]) {
			s = s.successor()
		}
		r = &Route{pool: p, origin: origin}
		r.current.Store(s)
		p.byOrigin[origin] = r
	}
	r.users++
	return r
}

// Release ends one use of the route.
func (r *Route) Release() {
	p := r.pool
	p.mu.Lock()
	r.users--
	last := r.users == 0
	if last {
		delete(p.byOrigin, r.origin)
	}
	p.mu.Unlock()
	if last {
		r.current.Load().retire()
	}
	if p.addUsers(-1) == 0 {
		p.CloseIdle()
	}
}

// Renew keeps later requests off every socket that r had at the given time.
func (r *Route) Renew(silentSince time.Time) {
	p := r.pool
	p.mu.Lock()
	old := r.current.Load()
	due := r.users > 0 && !old.renewed.After(silentSince)
	if due {
		r.current.Store(old.successor())
		maps.DeleteFunc(p.silentAt, func(_ string, at time.Time) bool { return !p.mayBeIdle(at) })
		p.silentAt[r.origin] = time.Now()
	}
	p.mu.Unlock()
	if due {
		old.retire()
	}
}

func (p *Pool) mayBeIdle(since time.Time) bool {
	return time.Since(since) < 2*p.Transport.IdleConnTimeout
}
