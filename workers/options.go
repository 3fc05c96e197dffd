package workers

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/store"
)

// Options configure a [Worker]. Only Key is required.
type Options struct {
	// Key is the fleet key.
	Key string
	// Namespace is the fleet's, and [events.DefaultNamespace] if left empty.
	Namespace string
	// Replicas is how many copies of the store a NATS cluster keeps; 1 by default.
	Replicas int
	// JetStreamDomain is the domain that has the store, for a worker behind a leaf node.
	JetStreamDomain string
	// MaxStore, if set, is what the byte limits of the store's streams add up to, for one
	// copy; at least 16 MiB. Give every worker the same.
	MaxStore int64

	// ID must come from [NewID], and be used once. It is made if left empty; give
	// it only to note it down before the start, for the next run's Predecessors.
	ID string
	// Predecessors are workers known to be dead, whose servers can be taken over
	// without waiting for their heartbeats to be missed.
	Predecessors []string
	// Labels are matched against each server's placement.
	Labels map[string]string
	// AllowStdio lets the worker run servers' commands, as its own user.
	AllowStdio bool
	// SecretFiles are files and folders that no server in a sandbox can read or change, whatever
	// its entry lists. Name those that have the fleet key and the login to NATS.
	SecretFiles []string

	// AllowNetworks are loopback, private and link-local ranges that on-demand
	// servers may be in. All others of those kinds are refused.
	AllowNetworks []netip.Prefix
	// MaxOnDemand caps the worker's on-demand connections, and
	// MaxOnDemandPerTenant one tenant's on-demand servers; 1,000 and 256 by default.
	MaxOnDemand, MaxOnDemandPerTenant int
	// OnDemandIdle is how long one lasts unused; 5 minutes by default.
	OnDemandIdle time.Duration

	// KeepRemoved is how long the events of a removed server stay; 24 hours by default. Those of
	// on-demand servers and private instances stay a 24th of it. Give every worker the same.
	KeepRemoved time.Duration

	// MaxTenantCatalogs caps the bytes of one tenant's catalogs in all, not counting the
	// first 128 KiB of each; 96 MiB by default. Give every worker the same.
	MaxTenantCatalogs int

	// MaxDials and MaxDialsPerHost cap the dials under way; 128 and 32 by default.
	// A dial that hangs stops counting after a second.
	MaxDials, MaxDialsPerHost int
	// MaxInFlight caps the bytes of arguments and results that it holds at once; 512 MiB
	// by default, and at least 1 MiB. A large call that finds no room gets [events.Busy].
	MaxInFlight int64
	// RebalanceRate is how many servers a second it hands to workers that have
	// joined; 100 by default.
	RebalanceRate int
	// Drain is how long calls may go on after their connection was replaced or
	// handed over; 30 seconds by default.
	Drain time.Duration

	// Clients, if set, lends the request API a tenant's client until done is called.
	// A program that has such clients already then mirrors no tenant twice.
	Clients func(ctx context.Context, tenant string) (c *client.Client, done func(), err error)

	// Version is shown to servers and in the worker's heartbeat.
	Version string
	// Logger, if set, gets the worker's log.
	Logger *slog.Logger
	// Metrics, if set, has the worker's metrics until it shuts down.
	Metrics prometheus.Registerer
	// Traces, if set, gets spans for each call, whose context servers then find in _meta.
	Traces trace.TracerProvider
}

// NewID returns a worker ID that has never been used.
func NewID() string { return "w-" + strings.ToLower(rand.Text()[:10]) }

func (o Options) withDefaults() (Options, error) {
	if min(o.Replicas, o.MaxOnDemand, o.MaxOnDemandPerTenant, o.MaxDials, o.MaxDialsPerHost, o.RebalanceRate, o.MaxTenantCatalogs) < 0 || min(o.Drain, o.OnDemandIdle, o.KeepRemoved) < 0 {
		return o, fmt.Errorf("a worker's limits cannot be negative")
	}
	if o.MaxInFlight != 0 && o.MaxInFlight < budget.Least {
		return o, fmt.Errorf("MaxInFlight is %d bytes, and must be at least 1 MiB", o.MaxInFlight)
	}
	if o.MaxStore != 0 && o.MaxStore < store.LeastMaxBytes {
		return o, fmt.Errorf("MaxStore is %d bytes, and must be at least 16 MiB", o.MaxStore)
	}
	o.ID = cmp.Or(o.ID, NewID())
	if events.Token(o.ID) != o.ID || o.ID == rpc.AnyWorker {
		return o, fmt.Errorf("%q cannot be a worker's ID; take one from NewID", o.ID)
	}
	o.Labels, o.SecretFiles = maps.Clone(o.Labels), slices.Clone(o.SecretFiles)
	o.MaxOnDemand = cmp.Or(o.MaxOnDemand, 1000)
	o.MaxOnDemandPerTenant = cmp.Or(o.MaxOnDemandPerTenant, 256)
	o.MaxTenantCatalogs = cmp.Or(o.MaxTenantCatalogs, 96<<20)
	o.MaxDials = cmp.Or(o.MaxDials, 128)
	o.MaxDialsPerHost = cmp.Or(o.MaxDialsPerHost, 32)
	o.RebalanceRate = cmp.Or(o.RebalanceRate, 100)
	o.KeepRemoved = cmp.Or(o.KeepRemoved, 24*time.Hour)
	o.Drain = cmp.Or(o.Drain, 30*time.Second)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	return o, nil
}
