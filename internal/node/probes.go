package node

import (
	"context"
	"errors"
	"fmt"
	"net/http"
)

// probes returns a mux with /healthz and /readyz. A restart mends no NATS outage and no
// full disk, and costs every MCP connection, so the first fails only for a store that is
// stuck. With no store yet, health is nil.
func probes(health *storeHealth, ready func() error) *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		var failure error
		if health != nil {
			failure = health.err()
		}
		switch {
		case failure == nil:
			fmt.Fprintln(w, "ok")
		case health.stuck():
			http.Error(w, "not healthy: "+failure.Error()+"; it has not come back by itself", http.StatusServiceUnavailable)
		default:
			fmt.Fprintln(w, "degraded:", failure)
		}
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := ready(); err != nil {
			http.Error(w, "not ready: "+err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}

// startupHandler is a listener's handler from the moment that it opens. It answers probes
// while the node waits for NATS, and keeps other requests until there are routes.
type startupHandler struct {
	opened          chan struct{} // closed once routes is set
	routes, waiting http.Handler
}

// newStartupHandler returns one whose requests are turned away when ctx ends.
func newStartupHandler(ctx context.Context) *startupHandler {
	h := &startupHandler{opened: make(chan struct{})}
	mux := probes(nil, func() error { return errors.New("starting, or waiting for NATS") })
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-h.opened:
			h.routes.ServeHTTP(w, r)
		case <-ctx.Done():
			http.Error(w, "toolberth stopped before it was ready", http.StatusServiceUnavailable)
		case <-r.Context().Done():
		}
	})
	h.waiting = mux
	return h
}

func (h *startupHandler) open(routes http.Handler) {
	h.routes = routes
	close(h.opened)
}

func (h *startupHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	select {
	case <-h.opened:
		h.routes.ServeHTTP(w, r)
	default:
		h.waiting.ServeHTTP(w, r)
	}
}
