package mcptest

import "time"

// Counts is what a server has seen.
type Counts struct {
	Connections   int // successful handshakes: initialize or server/discover
	Sessions      int // open now: legacy HTTP sessions, SSE connections and children
	Streams       int // change streams open now; on legacy SSE and stdio, initialized sessions
	StreamsOpened int
	Subscriptions int // resource subscriptions open now
	Listings      int // tools/list requests without a cursor, intercepted ones too
	Executions    int // tool calls that began to run; not those that a hook answered
	Running       int // tool calls running now
	Peak          int // the most that ran at once
	Cancellations int // tool calls that the client cancelled or abandoned while they ran
	Children      int // stdio children ever started
}

// tally holds the counters, under Server.mu.
type tally struct {
	all      Counts
	byAuth   map[string]*Counts
	requests map[string]int
	last     map[string]*Request
	byTool   map[string]int
	byID     map[string]int
	changed  chan struct{} // made by a waiter, closed by the next change
}

func (t *tally) add(auth string, change func(*Counts)) {
	if t.byAuth[auth] == nil {
		put(&t.byAuth, auth, &Counts{})
	}
	change(t.byAuth[auth])
	change(&t.all)
	t.wake()
}

func (t *tally) wake() {
	if t.changed != nil {
		close(t.changed)
		t.changed = nil
	}
}

func (s *Server) count(auth string, change func(*Counts)) {
	s.set(func() { s.tally.add(auth, change) })
}

func read[T any](s *Server, get func() T) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return get()
}

// Counts returns the counters.
func (s *Server) Counts() Counts { return read(s, func() Counts { return s.tally.all }) }

// CountsFor returns the counters of callers with this Authorization header.
func (s *Server) CountsFor(authorization string) Counts {
	return read(s, func() Counts {
		if c := s.tally.byAuth[authorization]; c != nil {
			return *c
		}
		return Counts{}
	})
}

// Requests counts the messages of a method, or "GET" or "DELETE", that got past
// the checks of credential and session. The method "" counts them all.
func (s *Server) Requests(method string) int {
	return read(s, func() int { return s.tally.requests[method] })
}

// Last returns the latest of [Server.Requests], for its headers and parameters, or nil.
func (s *Server) Last(method string) *Request {
	return read(s, func() *Request { return s.tally.last[method] })
}

// Executions counts the runs of a tool.
func (s *Server) Executions(tool string) int {
	return read(s, func() int { return s.tally.byTool[tool] })
}

// ExecutionsOf counts the runs of calls whose "id" argument was id.
func (s *Server) ExecutionsOf(id string) int {
	return read(s, func() int { return s.tally.byID[id] })
}

// patience bounds every wait, so that a failing test says what it waited for.
const patience = 30 * time.Second

// Wait blocks until done is true, and fails the test if that takes 30 s. It asks
// again at each change in the server, and done may call the server's getters.
func (s *Server) Wait(t TB, done func(Counts) bool) {
	t.Helper()
	timeout := time.NewTimer(patience)
	defer timeout.Stop()
	for {
		s.mu.Lock()
		if s.tally.changed == nil {
			s.tally.changed = make(chan struct{})
		}
		changed, counts := s.tally.changed, s.tally.all
		s.mu.Unlock()
		if done(counts) {
			return
		}
		select {
		case <-changed:
		case <-timeout.C:
			t.Fatalf("gave up waiting on MCP server %s after %v, at %+v", s.opts.Name, patience, counts)
			return
		}
	}
}
