package upstream

import (
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/internal/upstream/inline"
)

// route sends the requests of all connections to one origin. It delivers each at most
// once, and tells one that was not sent with a [notSent] error.
//
// It uses its pool's sockets until one of them goes silent, and then gets sockets of
// its own: net/http can neither drop one host's idle sockets, nor keep new requests
// off an HTTP/2 socket without ending those that are on it.
type route struct {
	origin  string
	users   int // under the lock of routes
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

func (r *route) RoundTrip(req *http.Request) (*http.Response, error) {
	return r.current.Load().RoundTrip(req)
}

// routes has a pool's routes.
type routes struct {
	transport *http.Transport
	inline    *inline.Pool

	mu       sync.Mutex
	byOrigin map[string]*route
	// silentAt is when an origin last went silent, for as long as the pool may still
	// have idle sockets to it.
	silentAt map[string]time.Time
}

func (rs *routes) acquire(origin string) *route {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r := rs.byOrigin[origin]
	if r == nil {
		s := newSockets(rs.transport, rs.inline, time.Time{})
		if rs.mayBeIdle(rs.silentAt[origin]) {
			s = s.successor()
		}
		r = &route{origin: origin}
		r.current.Store(s)
		rs.byOrigin[origin] = r
	}
	r.users++
	return r
}

func (rs *routes) release(r *route) {
	rs.mu.Lock()
	r.users--
	last := r.users == 0
	if last {
		delete(rs.byOrigin, r.origin)
	}
	rs.mu.Unlock()
	if last {
		r.current.Load().retire()
	}
}

// renew keeps later requests off every socket that r had at the given time.
func (rs *routes) renew(r *route, silentSince time.Time) {
	rs.mu.Lock()
	old := r.current.Load()
	due := r.users > 0 && !old.renewed.After(silentSince)
	if due {
		r.current.Store(old.successor())
		maps.DeleteFunc(rs.silentAt, func(_ string, at time.Time) bool { return !rs.mayBeIdle(at) })
		rs.silentAt[r.origin] = time.Now()
	}
	rs.mu.Unlock()
	if due {
		old.retire()
	}
}

func (rs *routes) mayBeIdle(since time.Time) bool {
	return time.Since(since) < 2*rs.transport.IdleConnTimeout
}
