// Package httpapi serves the HTTP API under /api/v1. It translates, and leaves decisions
// to packages access and admin and to a server's owner. Its own are about what arrives:
// see untrusted.go.
//
// The table in routes.go has every route, and the OpenAPI description is made from it.
package httpapi

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/gateway"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

// Prefix starts the path of every route.
const Prefix = "/api/v1"

const (
	// maxStreams bounds the streams of events and audit records, each of which has a consumer in NATS.
	maxStreams = 1024
	// syncTimeout bounds the wait for what was written through another gateway.
	syncTimeout = time.Second
)

// Options are what the API needs of its process.
type Options struct {
	// Require is the listener's check of the bearer token.
	Require func(http.Handler) http.Handler
	// Clients returns a tenant's client, which has the fleet key and mirrors every catalog.
	Clients func(ctx context.Context, tenant string) (*client.Client, error)
	Search  func(ctx context.Context, caller *access.Caller, query string, limit int) ([]gateway.Found, error)
	Cost    func(ctx context.Context, caller *access.Caller, q gateway.CostQuery) (gateway.Cost, error)
	Store   *store.Store
	Key     *seal.Key
	Budget  *budget.Budget
	// Audit takes the records of calls that are refused before they reach a worker.
	Audit  *audit.Writer
	Logger *slog.Logger
	// MaxCallBytes bounds the body of a call.
	MaxCallBytes int
	// AllowStdio lets owners register commands, which workers then run.
	AllowStdio bool
	// Public is where people connect their accounts.
	Public access.PublicURL
	// Draining is closed when the process begins to stop, and withdraws the calls that await approval.
	Draining <-chan struct{}
}

// New returns the handler of everything under [Prefix].
func New(o Options) http.Handler {
	a := &api{Options: o, streams: budget.NewPlaces(maxStreams)}
	mux := sync.OnceValue(a.newMux) // most processes never need it
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		admitted := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { mux().ServeHTTP(w, r) })
		o.Require(admitted).ServeHTTP(&refusalWriter{ResponseWriter: w}, r)
	})
}

type api struct {
	Options
	mu      sync.Mutex // guards streams
	streams *budget.Places
}

// newMux routes by path alone, so that a wrong method gets an error in JSON too.
func (a *api) newMux() *http.ServeMux {
	byPath := map[string]map[string]route{}
	for _, rt := range routes() {
		if byPath[rt.path] == nil {
			byPath[rt.path] = map[string]route{}
		}
		byPath[rt.path][rt.method] = rt
	}
	mux := http.NewServeMux()
	for path, methods := range byPath {
		mux.HandleFunc(Prefix+path, func(w http.ResponseWriter, r *http.Request) {
			if rt, ok := methods[r.Method]; ok {
				a.serve(w, r, rt)
				return
			}
			allowed := strings.Join(slices.Sorted(maps.Keys(methods)), ", ")
			w.Header().Set("Allow", allowed)
			writeFailure(w, w, http.StatusMethodNotAllowed, events.Errorf(events.BadRequest, "this route takes %s", allowed))
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		writeFailure(w, w, http.StatusNotFound, events.Errorf(events.BadRequest, "there is no such route; %s/openapi.json lists them", Prefix))
	})
	return mux
}

// serve answers one request. It is cut off if the client stalls or its token ends.
func (a *api) serve(w http.ResponseWriter, r *http.Request, rt route) {
	x := &exchange{api: a, w: w, r: r, caller: access.From(r.Context())}
	var watching sync.WaitGroup
	defer watching.Wait()
	token, endToken := context.WithCancel(context.Background())
	defer endToken()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	ended := x.caller.Done()
	watching.Go(func() {
		select {
		case <-ended:
			cancel()
			endToken()
		case <-token.Done():
		}
	})
	x.peer.Start(token, w, r, 0)
	defer x.peer.Stop()
	x.held = a.Budget.Reserve(budget.Owner{Tenant: x.caller.Tenant, Caller: x.caller.Name})
	defer x.held.Release()
	if limit := rt.kind.timeout(); limit > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(ctx, limit)
		defer stop()
	}

	err := x.admit(ctx, rt)
	if err == nil {
		err = rt.serve(ctx, x)
	}
	if err != nil {
		x.fail(failureOf(err, rt.kind == writes))
	}
}

// admit checks what it can before the body is read, and opens the caller's tenant.
func (x *exchange) admit(ctx context.Context, rt route) (err error) {
	var target access.Target
	if name := x.r.PathValue("server"); name != "" {
		target = access.Server(name)
	}
	if rt.kind != calls { // a call is counted and audited even if it is refused
		if refusal := access.Authorize(x.caller, rt.action, target); refusal != nil {
			return refusal
		}
	}
	if x.query, err = readQuery(x.r, rt.query); err != nil {
		return err
	}
	if err := x.pickToolset(ctx); err != nil {
		return err
	}
	if x.client, err = x.Clients(ctx, x.caller.Tenant); err != nil {
		return events.Errorf(events.Unavailable, "%v", err)
	}
	x.tenant = admin.NewTenant(x.caller, x.client, x.Key)
	if rt.kind == writes {
		if failure := x.Store.AskFailure(ctx, x.caller.Tenant); failure != nil {
			return events.Errorf(events.Unavailable, "%v; nothing was changed, so try again once that has ended", failure)
		}
	}
	if rt.kind != calls {
		x.sync(ctx)
	}
	return nil
}

// sync lets the request see what an earlier one wrote through another gateway. While NATS
// is away, the mirror has to do.
func (x *exchange) sync(ctx context.Context) {
	if x.Store.Conn.IsConnected() {
		ctx, cancel := context.WithTimeout(ctx, syncTimeout)
		defer cancel()
		_ = x.client.Sync(ctx)
	}
}
