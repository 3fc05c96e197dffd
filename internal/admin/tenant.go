package admin

import (
	"context"
	"maps"
	"slices"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/seal"
)

// Tenant is a tenant's servers as one caller may see and change them. It takes names and
// returns plain data, so a command can have the same from the other side of the HTTP API.
type Tenant struct {
	servers Servers
	key     *seal.Key
}

// NewTenant returns the caller's tenant, which must be the client's. Without the fleet
// key, nothing can be registered or approved.
func NewTenant(caller *access.Caller, c *client.Client, key *seal.Key) Tenant {
	return Tenant{NewServers(caller, c), key}
}

// Server is how a server stands, as far as the caller may know.
type Server struct {
	client.Status
	Target    string           `json:"target,omitempty"`
	Transport events.Transport `json:"transport,omitempty"`
	// Personal marks a server that each caller uses with an account of its own.
	Personal bool `json:"personal,omitempty"`
	// Runs is set unless it is disabled or invalid.
	Runs     bool             `json:"runs"`
	Replicas *client.Replicas `json:"replicas,omitempty"`

	// These are for an admin. HeldFor has the holders of changes that await approval,
	// and CatalogBytes is the size of the stored catalog.
	Source       string      `json:"source,omitempty"`
	Filters      events.View `json:"filters,omitzero"`
	HeldFor      []string    `json:"heldFor,omitempty"`
	CatalogBytes int         `json:"catalogBytes,omitempty"`

	// Catalog is what is on offer, if that was asked for.
	Catalog *events.Catalog `json:"catalog,omitempty"`
}

func (t Tenant) describe(server *client.Server, withCatalog bool) Server {
	caller, record := t.servers.caller, server.Record()
	server = Visible(caller, server)
	s := Server{Status: server.Status(), Target: record.Target, Transport: record.Transport, Runs: record.Runs(), Replicas: server.Replicas()}
	s.Error, s.Personal = caller.Reason(s.Error), registry.IsPersonal(record)
	if s.Replicas != nil {
		for i, replica := range s.Replicas.Each {
			s.Replicas.Each[i].Error = caller.Reason(replica.Error)
		}
	}
	if caller.May(access.SeeWithheld, access.Target{}) {
		s.Source, s.HeldFor = record.Source, slices.Sorted(maps.Keys(record.Held))
	}
	if t.knowsEveryTool() {
		s.Filters = record.View
		if record.Catalog != nil {
			s.CatalogBytes = record.Catalog.Body.Size
		}
	}
	if !caller.SeesEveryTool() { // these two would tell of the others
		s.Tools, s.Digest = len(slices.Collect(server.Tools())), ""
	}
	if withCatalog {
		s.Catalog = t.knownPart(server.Catalog(), s.Name, record.View)
	}
	return s
}

func (t Tenant) knowsEveryTool() bool {
	return t.servers.caller.SeesEveryTool() && t.servers.caller.May(access.SeeWithheld, access.Target{})
}

// knownPart takes out of a catalog the tools that may not be named to the caller.
func (t Tenant) knownPart(c *events.Catalog, server string, filters events.View) *events.Catalog {
	unknown := func(tool string) bool { return !KnowsTool(t.servers.caller, server, filters, tool) }
	c.Tools = slices.DeleteFunc(c.Tools, func(d events.Definition) bool { return unknown(d.Name) })
	c.Skipped = slices.DeleteFunc(c.Skipped, func(s events.Skipped) bool { return s.Kind == events.Tool && s.Name != "" && unknown(s.Name) })
	return c
}

func (t Tenant) sees(server string) bool {
	return t.servers.caller.May(access.See, access.Server(server))
}

// Servers returns the servers in order of name.
func (t Tenant) Servers(_ context.Context, withCatalogs bool) ([]Server, error) {
	all := []Server{}
	for server := range t.servers.client.Snapshot().Servers() {
		if t.sees(server.Name()) {
			all = append(all, t.describe(server, withCatalogs))
		}
	}
	return all, nil
}

// Server returns one server.
func (t Tenant) Server(_ context.Context, name string, withCatalog bool) (Server, error) {
	server, err := t.servers.Find(name)
	if err != nil {
		return Server{}, err
	}
	return t.describe(server, withCatalog), nil
}

// Activity is [client.Client.Activity].
func (t Tenant) Activity(ctx context.Context, name string) (events.Activity, error) {
	if _, err := t.servers.Find(name); err != nil {
		return events.Activity{}, err
	}
	return t.servers.client.Activity(ctx, name, client.Caller{Token: t.servers.caller.Assertion()})
}

// Activities is [client.Client.Activities].
func (t Tenant) Activities(ctx context.Context) (map[string]events.Activity, error) {
	all, err := t.servers.client.Activities(ctx, client.Caller{Token: t.servers.caller.Assertion()})
	maps.DeleteFunc(all, func(name string, _ events.Activity) bool { return !t.sees(name) })
	return all, err
}

// Apply is [Servers.Apply]. A dry run also names the settings that would change.
func (t Tenant) Apply(ctx context.Context, specs []events.Spec, o client.ApplyOptions) ([]Applied, error) {
	applied, err := t.servers.Apply(ctx, specs, o)
	for i, one := range applied {
		old, exists := t.servers.client.Snapshot().Server(one.Name)
		if o.DryRun && exists && (one.Action == client.Replaced || one.Action == client.Updated) {
			applied[i].Changes = changedSettings(t.key, old.Record(), specs[i], o.Source)
		}
	}
	return applied, err
}

// Add is [Servers.Add].
func (t Tenant) Add(ctx context.Context, spec events.Spec, source string) ([]Applied, error) {
	return t.servers.Add(ctx, spec, source)
}

// Remove is [Servers.Remove].
func (t Tenant) Remove(ctx context.Context, name string) error { return t.servers.Remove(ctx, name) }

// RunJob is [Servers.RunJob].
func (t Tenant) RunJob(ctx context.Context, kind events.JobKind, name string) (Server, error) {
	server, err := t.servers.RunJob(ctx, kind, name)
	if err != nil {
		return Server{}, err
	}
	return t.describe(server, false), nil
}

// QueueJob is [Servers.QueueJob].
func (t Tenant) QueueJob(ctx context.Context, kind events.JobKind, name string) error {
	return t.servers.QueueJob(ctx, kind, name)
}
