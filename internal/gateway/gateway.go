// Package gateway is the MCP endpoint: one URL, or one pair of pipes, with the
// tools, prompts and resources of every server that a caller may see. It holds
// no connection to a server, and reaches the fleet only through package client.
//
// It speaks MCP through package mcpwire, in both protocol eras. The go-sdk's server
// decodes and re-encodes each message, which drops unknown fields, rounds large
// integers and costs most of the throughput; it also wants one fixed set of tools,
// where here each caller has its own.
//
// A call passes through these parts, which [New] wires together:
//
//	http.go, stdio.go  a transport reads the message and makes a request of it
//	dispatch.go        the dispatcher picks the handler of its method
//	calls.go           the handler reads what the request is about
//	route.go           the router admits it, and finds its server in package catalog
//	forward.go         the forwarder sends it to the fleet
//	result.go          the result is put in the client's terms, or else failure.go's
//
// Any gateway of a fleet serves any request. What outlasts a request is in package session,
// or else is a call in suspended.go, which other gateways reach through resume.go.
package gateway

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/gateway/link"
	"github.com/toolberth/toolberth/internal/gateway/session"
	"github.com/toolberth/toolberth/internal/goroutines"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/search"
)

// The defaults of [Options], and the least name length.
const (
	DefaultNameLength   = catalog.DefaultNameLength
	MinNameLength       = catalog.MinNameLength
	DefaultMaxBodyBytes = 32 << 20
	DefaultMaxSessions  = 10_000
	DefaultSessionIdle  = time.Hour
	DefaultKeepAlive    = 15 * time.Second
)

// Options configure a [Gateway]. Only Clients is required.
type Options struct {
	// Clients returns a tenant's client, which stays its giver's to close, after
	// the gateway. Requests that arrive together each call it, and must get the same one.
	Clients func(ctx context.Context, tenant string) (*client.Client, error)
	Logger  *slog.Logger
	// Traces, if set, gets a span for each request that is for a server.
	Traces trace.TracerProvider
	// Audit, if set, gets the calls that the gateway refuses by itself. Workers
	// record the rest.
	Audit *audit.Writer
	// Version is toolberth's, as told to clients.
	Version string
	// Fleet, if set, returns the fleet's ID, by which its workers know the gateway.
	Fleet func() string
	// Key, Records and Peers go together, and let the fleet's other gateways serve this
	// one's HTTP clients.
	Key     *seal.Key
	Records link.Records
	Peers   link.Peers
	// Spills, if set, keeps the results that are over their server's spillOver. Without it they pass whole.
	Spills link.Spills
	// PublicURL, if set, returns the origin at which a request's sender reaches the gateway's
	// pages, or "" if that is not known.
	PublicURL func(*http.Request) string
	// Meaning, if set, has search go by meaning as well as by words.
	Meaning search.Meaning
	// PageSize splits lists into pages. With zero, a list is one page.
	PageSize int
	// NameLength is the longest name of a tool or prompt, at least MinNameLength.
	NameLength int
	// MaxBodyBytes caps one message from a client.
	MaxBodyBytes int
	// Budget, if set, counts the bytes of requests and of their results.
	Budget *budget.Budget
	// MaxSessions caps the legacy sessions, the listen streams and the calls that
	// wait for a modern client's input, together.
	MaxSessions int
	// SessionIdle ends a session that has had no request and no stream for so long.
	SessionIdle time.Duration
	// KeepAlive is the time between comments on an event stream. A call that has
	// run for so long becomes such a stream.
	KeepAlive time.Duration
	// Stall cuts off an HTTP client that has made no progress for so long; 30 s by default.
	Stall time.Duration
	// SentLarge, if set, is called when a reply of a MiB or more has gone out over
	// HTTP, and so may have become garbage. It must not block.
	SentLarge func()
}

// Endpoint says what a client is served. The zero value is every server's
// definitions under merged names.
type Endpoint struct {
	// Server, if set, is the only server, and its names are untouched.
	Server string
	// Search offers tools that search, describe and call, in place of all the others.
	Search bool
	// Agent is what a stdio client is called in the audit stream.
	Agent string `json:",omitempty"`
	// ListWait is how long after a stdio client's start its lists are held for the servers
	// that have neither listed nor failed. Some clients never list again.
	ListWait time.Duration
	// Local, if set, brings a stdio client's folder and variables to the servers that take
	// them. InstanceWait is ListWait for the instances that are started for it.
	Local        rpc.Local     `json:"-"`
	InstanceWait time.Duration `json:",omitempty"`
}

// Gateway serves MCP clients.
type Gateway struct {
	http       *httpTransport
	stdio      *stdioTransport
	tenants    *catalog.Tenants
	sessions   *session.Table
	places     *session.Places
	peers      link.Peers
	background *goroutines.Group
	observer   *observer
	meaning    search.Meaning
	drain      context.CancelFunc
}

// New returns a gateway. Call Close when done.
func New(o Options) *Gateway {
	log := cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	maxBody, sessionIdle := cmp.Or(o.MaxBodyBytes, DefaultMaxBodyBytes), cmp.Or(o.SessionIdle, DefaultSessionIdle)

	background := goroutines.NewGroup(context.Background())
	undrained, drain := context.WithCancel(background.Context())
	tokens := &tokenContexts{background: background}
	tenants := catalog.NewTenants(o.Clients, max(cmp.Or(o.NameLength, DefaultNameLength), MinNameLength), log)
	tenants.Spills = o.Spills
	if o.Key == nil {
		o.Key, _ = seal.Parse(seal.Generate()) // a new key is well-formed
		o.Records, o.Peers = link.None{}, link.None{}
	}
	places := session.NewPlaces(cmp.Or(o.MaxSessions, DefaultMaxSessions))
	sessions := session.NewTable(session.Options{
		Key: o.Key, Records: o.Records, Peers: o.Peers, Places: places, Idle: sessionIdle, Go: background.Go, Logger: log,
	})
	background.Start(sessions.Run)

	observer := newObserver(o.Traces, places)
	router, forwarder := router{audit: o.Audit, peers: o.Peers}, forwarder{observer: observer}
	suspender := suspender{forwarder: forwarder, places: places, peers: o.Peers, tokens: tokens, background: background, budget: o.Budget, waiting: new(sync.Map)}
	o.Peers.Handle(topicResume, suspender.serveResume)
	dispatcher := &dispatcher{
		observer:   observer,
		handshake:  newHandshake(cmp.Or(o.Version, "dev"), o.Fleet, sessions, places),
		lister:     lister{fleet: o.Fleet, peers: o.Peers, pageSize: o.PageSize, started: time.Now()},
		calls:      calls{router: router, forwarder: forwarder, suspender: suspender, meaning: o.Meaning, draining: undrained.Done()},
		subscriber: subscriber{router: router, sessions: sessions, places: places, budget: o.Budget, undrained: undrained},
	}
	return &Gateway{
		http: &httpTransport{
			dispatcher: dispatcher, tenants: tenants, sessions: sessions, places: places, tokens: tokens, undrained: undrained,
			budget: o.Budget, stall: o.Stall, maxBody: maxBody, keepAlive: cmp.Or(o.KeepAlive, DefaultKeepAlive), sentLarge: o.SentLarge,
			publicURL: o.PublicURL, log: log,
		},
		stdio:   &stdioTransport{dispatcher: dispatcher, tenants: tenants, sessions: sessions, tokens: tokens, budget: o.Budget, maxBody: maxBody},
		tenants: tenants, sessions: sessions, places: places, peers: o.Peers, background: background, observer: observer, meaning: o.Meaning, drain: drain,
	}
}

// ServeHTTP serves MCP's streamable HTTP transport at /mcp and /mcp/NAME, behind a
// guard that has put the verified caller in the request's context.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, req *http.Request) { g.http.serve(w, req) }

// ServeStdio serves one client, of either era, that writes lines to in and reads
// them from out. It returns once in has ended and every request has been
// answered, or when ctx ends, the caller's token does or the gateway closes. A
// read of in that is then under way is left to end when in is closed.
func (g *Gateway) ServeStdio(ctx context.Context, caller *access.Caller, endpoint Endpoint, in io.Reader, out io.Writer) error {
	return g.stdio.serve(ctx, caller, endpoint, in, out)
}

// Metrics returns the gateway's metrics, to be registered.
func (g *Gateway) Metrics() prometheus.Collector { return &g.observer.metrics }

// Drain ends the streams that wait for changes and the calls that await approval, which would
// keep an HTTP server's Shutdown waiting for ever. Other calls go on.
func (g *Gateway) Drain() { g.drain() }

// AwaitSuspended waits until ctx ends for the calls that await a modern client's input,
// while there is another gateway for the answers to arrive at.
func (g *Gateway) AwaitSuspended(ctx context.Context) {
	const poll = 20 * time.Millisecond
	for g.places.Count(session.Suspended) > 0 && g.peers.Any() && ctx.Err() == nil {
		time.Sleep(poll)
	}
}

// Close ends every stream and call. Sessions go on at other gateways, and at later ones.
func (g *Gateway) Close() {
	g.sessions.Flush()
	g.background.Close()
	g.tenants.Close()
}

// Found is a tool that a search found.
type Found = catalog.Found

// Search returns the best matches among the tools that a caller may see, as a gateway with
// the default options would rank and name them.
func Search(ctx context.Context, c *client.Client, caller *access.Caller, meaning search.Meaning, query string, limit int) []Found {
	return catalog.Search(ctx, c, caller, meaning, query, limit)
}
