package main

import (
	"context"
	"net/http"

	"github.com/toolberth/toolberth/internal/dashboard"
)

// site is what the listener's routes are made from. Its fleet has the NATS
// connection, namespace, key, logger, data folder and each tenant's client.
type site struct {
	*fleet
	guard
	endpoint *endpointFlags
	// url is the listener's own, with the port that it really got.
	url    string
	noAuth bool
	// public is set for serve and gateway. A worker's listener is only for probes.
	public bool
	// ready reports why the process should get no traffic.
	ready func() error
	// closers run, last first, once the last request has ended.
	closers []func()
}

// routes assembles the listener's handler. The context ends when the process
// starts to drain: streams must end then, while calls may finish. Whatever must
// be closed after that goes to closers.
func (s *site) routes(ctx context.Context) (http.Handler, error) {
	mux := probes(s.ready)
	s.mountMetrics(mux)
	if !s.public {
		return mux, nil
	}
	page := dashboard.New(dashboard.Options{Clients: s.client, Store: s.store, Directory: s.tokens, Open: s.open})
	s.closers = append(s.closers, page.Close)
	mux.Handle("/", page)
	s.log.Info("serving the dashboard", "url", s.url+"/")
	s.mountGateway(ctx, mux)
	return mux, ctx.Err()
}
