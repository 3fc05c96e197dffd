package node

import (
	"net/http"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/accounts"
	"github.com/toolberth/toolberth/internal/netguard"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/upstream"
)

// addAccounts adds the pages on which people who have signed in connect their own accounts.
func (r *routes) addAccounts(s *services, o routeOptions, key *seal.Key) {
	guard := netguard.New(o.signIn.networks)
	r.closers = append(r.closers, guard.Close)
	web := func(e events.Endpoint) (*http.Client, error) { return upstream.HTTPClient(e, guard) }
	pages := r.signIn.Pages(accounts.New(accounts.Options{Store: s.fleet.Store, Key: key, Public: o.public, Web: web, Logger: s.log}))
	r.mux.Handle(accounts.Path, pages)
	r.mux.Handle(accounts.Path+"/", pages)
}
