package registry

import (
	"encoding/json"
	"errors"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/environ"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

const broughtFormat = 1

// IsLocal reports whether a record's spec has [events.Local]. Like [HasProject] it goes by a
// reserved label, which a released worker keeps when it records a job.
func IsLocal(r *events.Record) bool { return r.Placement[needPrefix+"local"] != "" }

// HasProject reports whether a record's spec has an [events.Project].
func HasProject(r *events.Record) bool { return r.Placement[needPrefix+"project"] != "" }

// Brought is what a local client brings for its instance of a server. It travels sealed,
// which hides its variables and proves that the client has the fleet key.
type Brought struct {
	Format int `json:"v"`
	// Endpoint is the server's, as read with the client's folder and variables.
	Endpoint events.Endpoint `json:"endpoint"`
	// Sum is the [EndpointSum] of that.
	Sum string `json:"sum"`
	// Session is new for each client, and PID is its process.
	Session string `json:"session"`
	PID     int    `json:"pid"`
}

// EndpointSum returns a keyed digest that is equal for endpoints that may share a child.
func EndpointSum(key *seal.Key, e events.Endpoint) string {
	e.Secrets, e.Inherited = nil, environ.WithoutNoise(e.Inherited, e.InheritEnv)
	for name := range e.Env {
		delete(e.Inherited, name) // the entry's own value wins
	}
	plain, _ := json.Marshal(e) // plain data always encodes
	return key.Sum("local endpoint", string(plain))
}

// Seal returns b in a form that opens only for that registration, on that worker.
func (b Brought) Seal(key *seal.Key, parent *events.Record, worker string) []byte {
	b.Format = broughtFormat
	plain, _ := json.Marshal(b) // plain data always encodes
	return key.Seal(plain, broughtBinding(parent, worker)...)
}

// OpenBrought undoes [Brought.Seal].
func OpenBrought(key *seal.Key, parent *events.Record, worker string, sealed []byte) (Brought, error) {
	var b Brought
	plain, err := key.Open(sealed, broughtBinding(parent, worker)...)
	if err != nil {
		return b, err
	}
	if err := json.Unmarshal(plain, &b); err != nil || b.Format != broughtFormat {
		return Brought{}, errors.Join(err, store.ErrNewerFormat)
	}
	return b, nil
}

func broughtBinding(parent *events.Record, worker string) []string {
	return []string{"brought", parent.Tenant, parent.Name, parent.UID, parent.SpecSum, worker}
}

// LocalCatalogs returns where the catalogs of a server's local instances are kept.
func LocalCatalogs(b *store.Store, key *seal.Key, r *events.Record) Secret {
	return newSecret(b, key, r, "catalogs=cache", "")
}
