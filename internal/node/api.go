package node

import (
	"cmp"
	"context"
	"net/http"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/gateway"
	"github.com/toolberth/toolberth/internal/httpapi"
	"github.com/toolberth/toolberth/internal/seal"
)

// addAPI adds the HTTP API to routes that have their gateway.
func (r *routes) addAPI(ctx context.Context, s *services, key *seal.Key, anonymous *access.Caller, o routeOptions) {
	refusals := audit.NewWriter(s.fleet.Store, s.log)
	r.closers = append(r.closers, refusals.Close)
	r.mux.Handle(httpapi.Prefix+"/", httpapi.New(httpapi.Options{
		Require: func(next http.Handler) http.Handler { return r.tokens.Require(anonymous, next) },
		Clients: s.clients.Keep, Search: r.gateway.Search, Cost: r.gateway.Cost, Store: s.fleet.Store, Key: key, Budget: s.budget, Audit: refusals, Logger: s.log,
		MaxCallBytes: cmp.Or(o.gateway.MaxBodyBytes, gateway.DefaultMaxBodyBytes), AllowStdio: o.allowAPIStdio, Public: o.public, Draining: ctx.Done(),
	}))
}
