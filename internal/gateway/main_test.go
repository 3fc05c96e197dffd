package gateway

import (
	"context"
	"net/http/httptest"
	"testing"

	"github.com/nats-io/nats.go"
	"go.uber.org/goleak"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/gatewaybus"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
	"github.com/toolberth/toolberth/workers"
)

const patience = waittest.Patience

func TestMain(m *testing.M) {
	mcptest.Main()
	waittest.Overlap()
	goleak.VerifyTestMain(m)
}

// fleet is a real NATS server, a worker and a gateway, which reaches the worker
// over NATS.
type fleet struct {
	t       testing.TB
	base    *fleettest.Fleet
	store   *store.Store
	key     *seal.Key
	client  *client.Client
	tokens  *access.Directory
	gateway *Gateway
	bus     *gatewaybus.Bus
	conn    *nats.Conn // the gateway's own, for its sessions
	url     string
}

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func newFleet(t testing.TB, o Options) *fleet {
	t.Helper()
	base := fleettest.Start(t, func(o *workers.Options) { o.Logger = nil }) // benchmarks would print the log
	f := &fleet{t: t, base: base, client: base.Client}
	f.store, f.key = must(store.New(base.NATS.Connect(), ""))(t), must(seal.Parse(base.Key))(t)
	f.tokens = must(access.Open(t.Context(), f.store, f.key, nil))(t)
	t.Cleanup(f.tokens.Close)
	return f.another(o)
}

func (f *fleet) clientOf(tenant string) *client.Client {
	return f.base.NewClient(f.store.Conn, client.Options{Tenant: tenant})
}

// another returns the same fleet, behind a new gateway.
func (f *fleet) another(o Options) *fleet { return f.anotherOn(f.base.NATS.Connect(), o) }

// anotherOn is another, for a gateway that keeps its sessions over that connection.
func (f *fleet) anotherOn(nc *nats.Conn, o Options) *fleet {
	if o.Clients == nil {
		o.Clients = func(context.Context, string) (*client.Client, error) { return f.client, nil }
	}
	g := *f
	own := must(store.New(nc, ""))(f.t)
	g.conn, g.bus = own.Conn, must(gatewaybus.Open(own, f.key, o.Budget))(f.t)
	f.t.Cleanup(g.bus.Close)
	o.Key, o.Peers = f.key, g.bus
	if o.Records == nil {
		o.Records = gatewaybus.NewRecords(own)
	}
	g.gateway = New(o)
	web := httptest.NewServer(f.tokens.Require(f.tokens.Local(events.DefaultTenant), g.gateway))
	f.t.Cleanup(web.Close)
	f.t.Cleanup(g.gateway.Close)
	g.url = web.URL
	return &g
}

type tweak func(*events.Spec)

func interactive(s *events.Spec) { s.Endpoint.Interactive = true }

// add registers a scripted server, and waits until it is ready.
func (f *fleet) add(name string, up *mcptest.Server, tweaks ...tweak) *mcptest.Server {
	f.t.Helper()
	f.register(name, up, tweaks...)
	f.await(name, fleettest.Ready)
	return up
}

func (f *fleet) register(name string, up *mcptest.Server, tweaks ...tweak) {
	f.t.Helper()
	spec := events.Spec{Name: name, Endpoint: up.Endpoint(events.HTTP)}
	for _, tweak := range tweaks {
		tweak(&spec)
	}
	must(f.client.Apply(f.t.Context(), []events.Spec{spec}, client.ApplyOptions{}))(f.t)
}

// serving returns a scripted server of an era, with those tools.
func (f *fleet) serving(era mcptest.Era, tools ...string) *mcptest.Server {
	return mcptest.Start(f.t, mcptest.Options{Era: era, Tools: mcptest.Tools(tools...)})
}

func (f *fleet) await(name string, done func(*client.Server) bool) {
	f.t.Helper()
	fleettest.Await(f.t, f.client, name, done)
}

// refresh returns once the mirror has what the server lists now.
func (f *fleet) refresh(name string) {
	f.t.Helper()
	must(f.client.Refresh(f.t.Context(), name))(f.t)
}

func (f *fleet) token(t access.Token) (id, bearer string) {
	f.t.Helper()
	if t.Tenant == "" {
		t.Tenant = events.DefaultTenant
	}
	if t.Role == "" {
		t.Role = access.Call
	}
	made, bearer, err := access.Create(f.t.Context(), f.store, f.key, t)
	if err != nil {
		f.t.Fatal(err)
	}
	return made.ID, bearer
}

var eras = []mcptest.Era{mcptest.Legacy, mcptest.Modern}

// eachEra runs a test in parallel for a client of each era.
func eachEra(t *testing.T, test func(t *testing.T, era mcptest.Era)) {
	t.Parallel()
	for _, era := range eras {
		t.Run(era.String(), func(t *testing.T) {
			t.Parallel()
			test(t, era)
		})
	}
}
