package node

import (
	"context"
	"net/http"
	"slices"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/dashboard"
	"github.com/toolberth/toolberth/internal/gateway"
	"github.com/toolberth/toolberth/internal/gatewaybus"
	"github.com/toolberth/toolberth/internal/signin"
)

type routeOptions struct {
	// url is the listener's own, and public is --public-url.
	url    string
	public access.PublicURL
	noAuth bool
	// allowAPIStdio is as in [ListenOptions].
	allowAPIStdio bool
	signIn        signInOptions
	// gateway is nil for a listener that has only probes and metrics.
	gateway *gateway.Options
	// ready reports why the process should get no traffic.
	ready  func() error
	health *storeHealth
}

// routes are the listener's handlers.
type routes struct {
	mux     *http.ServeMux
	fleetID *fleetID
	tokens  *access.Directory
	// firstToken is the data folder's, or "" if there is none or it was revoked.
	firstToken string
	// gateway, peers and signIn are nil for a listener that has only probes and metrics.
	gateway *gateway.Gateway
	peers   *gatewaybus.Bus
	signIn  *signin.Server
	// closers run, last first, once the last request has ended.
	closers []func()
}

// newRoutes assembles the handlers. The context ends when the process starts to
// drain: streams must end then, while calls may finish.
func newRoutes(ctx context.Context, s *services, o routeOptions) (*routes, error) {
	key, err := s.fleet.key()
	if err != nil {
		return nil, err
	}
	tokens, err := access.Open(ctx, s.fleet.Store, key, s.log)
	if err != nil {
		return nil, err
	}
	r := &routes{mux: probes(o.health, o.ready), tokens: tokens, closers: []func(){tokens.Close}}
	if r.fleetID, err = followFleetID(ctx, s.fleet.Store.State); err != nil {
		r.close()
		return nil, err
	}
	r.closers = append(r.closers, r.fleetID.stop)
	var anonymous *access.Caller // who a request with no token is
	if o.noAuth {
		anonymous = tokens.Local(s.fleet.options.Tenant)
	}
	r.mux.Handle("GET /metrics", tokens.Require(anonymous, metricsHandler(s, o.ready)))
	if o.gateway == nil {
		return r, nil
	}

	if dir := s.fleet.DataDir(); dir != "" {
		// The listener is closed without this token too, and others may exist.
		r.firstToken, err = access.KeepFirst(ctx, tokens, dir)
		if err != nil && ctx.Err() == nil {
			s.log.Warn("the data folder has no working token; make one with `toolberth token create`", "error", err)
		}
	}
	if err := ctx.Err(); err != nil {
		r.close()
		return nil, err
	}

	r.addSignIn(s, o, key, anonymous)
	r.addAccounts(s, o, key)

	if r.peers, err = gatewaybus.Open(s.fleet.Store, key, s.budget); err != nil {
		r.close()
		return nil, err
	}
	r.closers = append(r.closers, r.peers.Close)
	context.AfterFunc(ctx, r.peers.Drain)
	options := *o.gateway
	options.Key, options.Records, options.Peers = key, gatewaybus.NewRecords(s.fleet.Store), r.peers
	options.PublicURL = o.public.Of
	g, closeGateway := s.newGateway(options, r.fleetID)
	r.gateway = g
	r.closers = append(r.closers, closeGateway)
	s.metrics.MustRegister(g.Metrics())
	context.AfterFunc(ctx, g.Drain)
	page := dashboard.New(dashboard.Options{
		Clients: s.clients.Keep, Store: s.fleet.Store, Directory: tokens, Key: key, Open: anonymous, Budget: s.budget, Cost: g.Cost,
		Draining: ctx.Done(),
	})
	r.closers = append(r.closers, page.Close)
	r.mux.Handle("/", page)
	s.log.Info("serving the dashboard", "url", o.url+"/")
	r.addAPI(ctx, s, key, anonymous, o)
	r.mux.Handle("/mcp", tokens.Require(anonymous, g))
	r.mux.Handle("/mcp/", tokens.Require(anonymous, g))
	return r, nil
}

func (r *routes) close() {
	for _, closer := range slices.Backward(r.closers) {
		closer()
	}
	r.closers = nil
}
