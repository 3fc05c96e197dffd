package node

import (
	"log/slog"
	"testing"

	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

// A roster for each tenant is most of what many idle tenants would cost.
func TestTheClientsOfAFleetKeepItsRoster(t *testing.T) {
	t.Parallel()
	nc := natstest.Start(t).Connect()
	f, err := newFleet(nc, FleetOptions{Logger: slog.New(slog.DiscardHandler)}, Location{Key: seal.Generate()})
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if err := f.Provision(t.Context(), 1); err != nil {
		t.Fatal(err)
	}
	c, err := f.NewClient(t.Context(), "acme", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	before := nc.NumSubscriptions()
	_, leave, err := f.Store.Beats.Share(t.Context(), func(bool) {})
	if err != nil {
		t.Fatal(err)
	}
	defer leave()
	if n := nc.NumSubscriptions(); n > before {
		t.Errorf("the client hears the beats by itself: %d subscriptions, and then %d", before, n)
	}
}
