package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
)

// probes returns a mux with /healthz, which says only that the process answers,
// and /readyz. A restart mends no NATS outage, so only the second knows of one.
func probes(ready func() error) *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "ok")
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

// lobby is a listener's handler from the moment that it opens. It answers probes
// while the role waits for NATS, and keeps other requests until there are routes.
type lobby struct {
	opened          chan struct{} // closed once routes is set
	routes, waiting http.Handler
}

// newLobby returns a lobby whose requests are turned away when ctx ends.
func newLobby(ctx context.Context) *lobby {
	l := &lobby{opened: make(chan struct{})}
	mux := probes(func() error { return errors.New("starting, or waiting for NATS") })
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-l.opened:
			l.routes.ServeHTTP(w, r)
		case <-ctx.Done():
			http.Error(w, "toolberth stopped before it was ready", http.StatusServiceUnavailable)
		case <-r.Context().Done():
		}
	})
	l.waiting = mux
	return l
}

func (l *lobby) open(routes http.Handler) {
	l.routes = routes
	close(l.opened)
}

func (l *lobby) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	select {
	case <-l.opened:
		l.routes.ServeHTTP(w, r)
	default:
		l.waiting.ServeHTTP(w, r)
	}
}
