package mcptest

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/toolberth/toolberth/events"
)

// TB is the part of testing.TB that this package needs.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
	Errorf(format string, args ...any)
	Cleanup(func())
}

// Era says which generation of MCP a server speaks.
type Era int

// The eras.
const (
	Legacy Era = iota // initialize and sessions, up to LegacyVersion
	Modern            // server/discover and no sessions
	Both
)

// The newest protocol version of each era.
const (
	LegacyVersion = "2025-11-25"
	ModernVersion = "2026-07-28"
)

func (e Era) String() string { return [...]string{"legacy", "modern", "both"}[e] }

// Options describes a new Server. The zero value is a legacy server with no tools.
type Options struct {
	Name string // in serverInfo; "mcptest" by default
	Era  Era
	// Version is what initialize answers. By default it is the client's
	// version, up to LegacyVersion.
	Version string
	// Capabilities replaces the default JSON object, which offers everything.
	Capabilities string
	// SSEReplies answers every POST as an event stream. Otherwise a reply is
	// plain JSON, unless another message has to go before it.
	SSEReplies bool
	// Stateless makes legacy streamable HTTP issue no session ID and offer no GET stream.
	Stateless bool
	// Stubborn makes stdio children ignore SIGTERM and the end of their input.
	Stubborn bool
	Tools    []string
}

// Server is a scripted MCP server.
type Server struct {
	opts Options
	url  string
	farm *Farm // set when the listener is this server's alone
	t    TB    // set with farm

	mu           sync.Mutex // guards all below; never held during I/O or a hook
	lists        [len(listMethods)]definitions
	toolsFor     map[string]definitions
	instructions string
	listMeta     string
	ttlMs        int
	pageSize     int
	quiet        bool
	auth         []string
	hooks        []*hook
	handlers     map[string]Hook
	down         bool
	lostStatus   int
	streamStatus int
	unblock      chan struct{}
	shared       *session // stands in for a session where HTTP has none
	sessions     map[string]*session
	streams      map[*stream]struct{}
	active       map[*Request]struct{}
	children     []*Child
	tally        tally
}

// New returns a server that listens nowhere, to be mounted as an http.Handler.
// Its URL and Endpoint are unknown to it; [Start] and [Farm.Add] supply them.
func New(opts Options) *Server {
	opts.Name = cmp.Or(opts.Name, "mcptest")
	s := &Server{
		opts:       opts,
		lostStatus: http.StatusNotFound,
		shared:     &session{},
		sessions:   map[string]*session{},
		streams:    map[*stream]struct{}{},
		active:     map[*Request]struct{}{},
	}
	s.lists[ToolList] = define(opts.Tools)
	return s
}

// Start returns a server on a loopback listener of its own, closed when the test ends.
func Start(t TB, opts Options) *Server {
	t.Helper()
	farm := StartFarm(t)
	s := farm.Add("mcp", opts)
	s.farm, s.t = farm, t
	return s
}

// URL is the streamable HTTP endpoint. Legacy SSE is at URL() + "/sse".
func (s *Server) URL() string { return s.url }

// Endpoint says how to reach the server over a transport. For stdio it holds
// the command, arguments and environment of a [Child].
func (s *Server) Endpoint(transport events.Transport) events.Endpoint {
	switch transport {
	case events.Stdio:
		return ChildEndpoint(s.url)
	case events.SSE:
		return events.Endpoint{Transport: transport, URL: s.url + ssePath}
	default:
		return events.Endpoint{Transport: transport, URL: s.url}
	}
}

// RequireAuth answers 401 to HTTP requests whose Authorization header is none
// of values, such as "Bearer a". With no values, anyone is let in.
func (s *Server) RequireAuth(values ...string) {
	s.set(func() { s.auth = slices.Clone(values) })
}

// errCut is the cause of a request that must end with its connection.
var errCut = errors.New("connection cut by the server")

// Down acts like a crash: requests are cut, sessions forgotten and children
// exit. Until Up, a server from [Start] refuses connections, and any other cuts
// each request.
func (s *Server) Down() {
	if s.farm != nil {
		s.farm.Down()
		return
	}
	s.crash()
}

// Up undoes Down, on the same address.
func (s *Server) Up() {
	s.set(func() { s.down = false })
	if s.farm == nil {
		return
	}
	if err := s.farm.Up(); err != nil {
		s.t.Errorf("%v", err)
	}
}

func (s *Server) crash() {
	s.mu.Lock()
	s.down = true
	active := slices.Collect(maps.Keys(s.active))
	for _, sess := range s.sessions {
		s.forgetLocked(sess)
	}
	s.mu.Unlock()
	for _, r := range active {
		r.cancel(errCut)
	}
}

// set changes the server under its lock, and wakes those who Wait.
func (s *Server) set(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.tally.wake()
}
