// Package gateway is the MCP endpoint: one URL, or one pair of pipes, with the
// tools, prompts and resources of every server that a caller may see. It holds
// no connection to a server, and reaches the fleet only through package client.
//
// It speaks MCP itself, in both protocol eras, and takes only constants from the
// go-sdk. The SDK's server decodes and re-encodes each message, which drops
// unknown fields, rounds large integers and costs most of the throughput; it
// also wants one fixed set of tools, where here each caller has its own. So
// requests and results are relayed as the bytes that they came in, and lists are
// joined from pieces encoded once per server.
//
// A request goes from a transport (http.go, stdio.go) through dispatch.go. Lists
// are answered in lists.go; whatever needs a server is routed in route.go and
// passes through [Gateway.forward].
package gateway

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/singleflight"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/telemetry/logthrottle"
	"github.com/toolberth/toolberth/internal/telemetry/tracing"
)

// The defaults of [Options], and the least name length that leaves room for two
// shortened parts.
const (
	DefaultNameLength   = 48
	MinNameLength       = 32
	DefaultMaxBodyBytes = 32 << 20
	DefaultMaxSessions  = 10_000
	DefaultSessionIdle  = time.Hour
	DefaultKeepAlive    = 15 * time.Second
)

// Options configure a [Gateway]. Only Clients is required.
type Options struct {
	// Clients returns a tenant's client, which stays its giver's to close, after
	// the gateway. It is not asked again for a tenant once it has succeeded.
	Clients func(ctx context.Context, tenant string) (*client.Client, error)
	Logger  *slog.Logger
	// Traces, if set, gets a span for each request that is for a server.
	Traces trace.TracerProvider
	// Audit, if set, gets the calls that the gateway refuses by itself. Workers
	// record the rest.
	Audit *audit.Writer
	// Version is toolberth's, as told to clients.
	Version string
	// PageSize splits lists into pages. With zero, a list is one page.
	PageSize int
	// NameLength is the longest name of a tool or prompt, at least MinNameLength.
	NameLength int
	// MaxBodyBytes caps one message from a client.
	MaxBodyBytes int
	// MaxSessions caps the legacy sessions, the listen streams and the calls that
	// wait for a modern client's input, together.
	MaxSessions int
	// SessionIdle ends a session that has had no request and no stream for so long.
	SessionIdle time.Duration
	// KeepAlive is the time between comments on an event stream. A call that has
	// run for so long becomes such a stream.
	KeepAlive time.Duration
	// SentLarge, if set, is called when a reply of a MiB or more has gone out over
	// HTTP, and so may have become garbage. It must not block.
	SentLarge func()
}

// Gateway serves MCP clients. As an [net/http.Handler] it serves /mcp and
// /mcp/NAME, behind a guard that has put the verified caller in the request's
// context.
type Gateway struct {
	opts       Options
	log        *slog.Logger
	started    time.Time
	serverInfo string
	meters     *meters
	tracer     trace.Tracer // nil without Options.Traces

	ctx  context.Context // ends with Close
	stop context.CancelFunc
	// streams ends with Drain.
	streams     context.Context
	stopStreams context.CancelFunc

	tenants  sync.Map // name → *tenant
	opening  singleflight.Group
	refusals logthrottle.Throttle // for want of a tenant
	lives    sync.Map             // a caller's Done channel → context.Context
	held     holdings

	// mu orders starting a goroutine against Close waiting for them all.
	mu         sync.Mutex
	background sync.WaitGroup
}

// New returns a gateway. Call Close when done.
func New(o Options) *Gateway {
	o.NameLength = max(cmp.Or(o.NameLength, DefaultNameLength), MinNameLength)
	o.MaxBodyBytes = cmp.Or(o.MaxBodyBytes, DefaultMaxBodyBytes)
	o.MaxSessions = cmp.Or(o.MaxSessions, DefaultMaxSessions)
	o.SessionIdle = cmp.Or(o.SessionIdle, DefaultSessionIdle)
	o.KeepAlive = cmp.Or(o.KeepAlive, DefaultKeepAlive)
	g := &Gateway{
		opts: o, log: cmp.Or(o.Logger, slog.New(slog.DiscardHandler)), started: time.Now(),
		serverInfo: `{"name":"toolberth","version":` + quote(cmp.Or(o.Version, "dev")) + `}`,
		held:       holdings{limit: o.MaxSessions, sessions: map[string]*session{}, parked: map[string]*parked{}},
	}
	g.meters, g.tracer = newMeters(&g.held), tracing.Tracer(o.Traces, "internal/gateway")
	g.ctx, g.stop = context.WithCancel(context.Background())
	g.streams, g.stopStreams = context.WithCancel(g.ctx)
	g.start(g.expireSessions)
	return g
}

// Drain ends the streams that wait for changes, which would keep an HTTP server's
// Shutdown waiting for ever. Calls go on.
func (g *Gateway) Drain() { g.stopStreams() }

// Close ends every session, stream and call.
func (g *Gateway) Close() {
	g.mu.Lock()
	g.stop()
	g.mu.Unlock()
	g.background.Wait()
}

// start runs f, which must return once the gateway closes, unless it already has.
func (g *Gateway) start(f func()) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		return false
	}
	g.background.Go(f)
	return true
}

// life returns a context that ends when the caller's token is revoked or expires,
// or the gateway closes. It is made once for a token, so that a request can hang
// on it without a goroutine of its own.
func (g *Gateway) life(caller *access.Caller) context.Context {
	done := caller.Done()
	if done == nil {
		return g.ctx
	}
	if known, ok := g.lives.Load(done); ok {
		return known.(context.Context)
	}
	ctx, cancel := context.WithCancel(g.ctx)
	if known, raced := g.lives.LoadOrStore(done, ctx); raced {
		cancel()
		return known.(context.Context)
	}
	g.start(func() {
		defer g.lives.Delete(done)
		defer cancel()
		select {
		case <-done:
		case <-ctx.Done():
		}
	})
	return ctx
}

// tenant returns the gateway's picture of a tenant, which is made on first use.
func (g *Gateway) tenant(ctx context.Context, name string) (*tenant, error) {
	if t, ok := g.tenants.Load(name); ok {
		return t.(*tenant), nil
	}
	opened := g.opening.DoChan(name, func() (any, error) {
		if t, ok := g.tenants.Load(name); ok {
			return t, nil
		}
		// Not the request's context: others may be waiting for the same tenant.
		ctx, cancel := context.WithTimeout(g.ctx, 10*time.Second)
		defer cancel()
		c, err := g.opts.Clients(ctx, name)
		if err != nil {
			return nil, fmt.Errorf("opening tenant %q: %w", name, err)
		}
		t, seen := newTenant(c, g.opts.NameLength, g.log)
		g.start(func() { t.watch(g.ctx, seen) })
		g.start(func() { t.pollOwn(g.ctx) })
		g.tenants.Store(name, t)
		return t, nil
	})
	select {
	case r := <-opened:
		t, _ := r.Val.(*tenant)
		return t, r.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
