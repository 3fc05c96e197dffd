package mcptest

import (
	"slices"
	"sync"
	"sync/atomic"
)

// Hook answers a request, or returns nil to let it through. Hooks run
// concurrently, and one that blocks must watch [Request.Context].
type Hook func(*Request) *Reply

type hook struct {
	method string
	run    Hook
}

// Intercept runs a hook before every request of a method, until remove is
// called. "GET" is the opening of a legacy stream, "DELETE" the end of a
// session, and "" is everything. The newest hook goes first.
func (s *Server) Intercept(method string, run Hook) (remove func()) {
	h := &hook{method, run}
	// Requests read the slice outside the lock, so it is copied, never edited.
	s.set(func() { s.hooks = append([]*hook{h}, s.hooks...) })
	return func() {
		s.set(func() {
			s.hooks = slices.DeleteFunc(slices.Clone(s.hooks), func(other *hook) bool { return other == h })
		})
	}
}

// Answer gives one reply to every request of a method, until remove is called.
func (s *Server) Answer(method string, reply *Reply) (remove func()) {
	return s.Intercept(method, func(*Request) *Reply { return reply })
}

// Times is a hook that gives reply to the first n requests.
func Times(n int, reply *Reply) Hook {
	var seen atomic.Int64
	return func(*Request) *Reply {
		if seen.Add(1) > int64(n) {
			return nil
		}
		return reply
	}
}

// LoopCursor is a hook for tools/list whose every page points to itself.
func LoopCursor(r *Request) *Reply {
	return r.complete(`"tools":[` + Tool("loop") + `],"nextCursor":"again"`)
}

// Gate holds requests back.
type Gate struct {
	server  *Server
	open    chan struct{}
	release func()
	arrived int // under server.mu
}

// Hold makes requests of a method hang until the gate is released. They are
// then answered from the server's state at that time.
func (s *Server) Hold(method string) *Gate {
	g := &Gate{server: s, open: make(chan struct{})}
	remove := s.Intercept(method, func(r *Request) *Reply {
		s.set(func() { g.arrived++ })
		select {
		case <-g.open:
			return nil
		case <-r.ctx.Done():
			return Ignore()
		}
	})
	g.release = sync.OnceFunc(func() { remove(); close(g.open) })
	return g
}

// Wait blocks until n requests have arrived at the gate.
func (g *Gate) Wait(t TB, n int) {
	t.Helper()
	g.server.Wait(t, func(Counts) bool { return read(g.server, func() bool { return g.arrived >= n }) })
}

// Release lets held and later requests through. It may be called again.
func (g *Gate) Release() { g.release() }

// intercept counts a request, and returns the first reply that a hook gives.
func (s *Server) intercept(r *Request) *Reply {
	listing := r.Method == "tools/list" && !r.Get("cursor").Exists()
	var hooks []*hook
	s.set(func() {
		for _, method := range [...]string{r.Method, ""} {
			put(&s.tally.requests, method, s.tally.requests[method]+1)
			put(&s.tally.last, method, r)
		}
		if listing {
			s.tally.add(r.auth, func(c *Counts) { c.Listings++ })
		}
		hooks = s.hooks
	})
	for _, h := range hooks {
		if h.method != "" && h.method != r.Method {
			continue
		}
		if reply := h.run(r); reply != nil {
			return reply
		}
	}
	return nil
}
