package node

import (
	"context"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/embeddings"
	"github.com/toolberth/toolberth/internal/gateway"
	"github.com/toolberth/toolberth/internal/gatewaybus"
	"github.com/toolberth/toolberth/internal/search"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/telemetry/export"
	"github.com/toolberth/toolberth/internal/tenants"
)

// services are what a process has one of, for its worker and its front doors to share.
type services struct {
	role, version string
	fleet         *Fleet
	log           *slog.Logger
	clients       *tenants.Cache
	lookout       *store.Lookout
	metrics       *prometheus.Registry
	// traces is nil unless the OTEL_* variables ask for them.
	traces      trace.TracerProvider
	flushTraces func()
	budget      *budget.Budget
	memory      *memoryReleaser
	embeddings  *embeddings.Service // nil without an endpoint
}

func startServices(ctx context.Context, fleet *Fleet, role, version string, maxInFlight int64) *services {
	s := &services{role: role, version: version, fleet: fleet, log: fleet.options.Logger, metrics: prometheus.NewRegistry()}
	s.lookout = fleet.Store.Records.StartLookout()
	s.clients = tenants.New(tenants.DefaultLimit, func(ctx context.Context, tenant string) (*client.Client, error) {
		return fleet.NewClient(ctx, tenant, nil)
	})
	s.traces, s.flushTraces = export.Start(ctx, "toolberth-"+role, version, s.log)
	s.budget = budget.New(maxInFlight, 0)
	s.memory = startMemoryReleaser(s.budget)
	s.budget.ReleasedLarge = s.memory.noteLargeGarbage
	return s
}

// startEmbeddings keeps a tenant's tools embedded, or with "" every tenant's, if there is an endpoint.
func (s *services) startEmbeddings(endpoint *embeddings.Endpoint, tenant string) {
	if endpoint != nil {
		s.embeddings = embeddings.New(endpoint, s.fleet.Store, s.log)
		s.embeddings.Start(tenant)
	}
}

func (s *services) meaning() search.Meaning {
	if s.embeddings == nil {
		return nil
	}
	return s.embeddings
}

func (s *services) close() {
	if s.embeddings != nil {
		s.embeddings.Close()
	}
	s.flushTraces()
	s.clients.Close()
	s.lookout.Close()
	s.memory.stop()
}

// client is the cache's Keep for the process's own use, where the end of ctx is no
// refusal of a request.
func (s *services) client(ctx context.Context, tenant string) (*client.Client, error) {
	c, err := s.clients.Keep(ctx, tenant)
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return c, err
}

// newGateway returns a gateway to the fleet, and the function that closes it.
func (s *services) newGateway(o gateway.Options, id *fleetID) (*gateway.Gateway, func()) {
	o.Clients, o.Logger, o.Version, o.Traces = s.clients.Keep, s.log, s.version, s.traces
	o.Fleet, o.Meaning = id.get, s.meaning()
	o.Audit = audit.NewWriter(s.fleet.Store, s.log)
	o.Budget, o.SentLarge = s.budget, s.memory.noteLargeGarbage
	if key, err := s.fleet.key(); err == nil { // with none, no client is served
		o.Spills = gatewaybus.NewSpills(s.fleet.Store, key, s.log)
	}
	g := gateway.New(o)
	return g, func() {
		g.Close()
		o.Audit.Close()
	}
}
