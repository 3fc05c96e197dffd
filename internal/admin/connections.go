package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

// Connection is one caller's own credential for a server. It has no value of it.
type Connection struct {
	Server string `json:"server"`
	Caller string `json:"caller"`
	// Person is what people call a caller who has signed in.
	Person string         `json:"person,omitempty"`
	Kind   ConnectionKind `json:"kind"`
	// Names are those of the headers or variables that it fills.
	Names []string `json:"names,omitempty"`
}

// ConnectionKind says what a caller has for a server.
type ConnectionKind string

// The kinds of connection.
const (
	ByKey   ConnectionKind = "key"
	ByLogin ConnectionKind = "login"
	// Unusable is a credential that is damaged, missing or from a newer toolberth.
	Unusable ConnectionKind = "unusable"
)

// List returns the callers' own credentials for the servers that the caller sees, by
// server and then by holder.
func (c Credentials) List(ctx context.Context) ([]Connection, error) {
	if err := authorize(c.caller, access.ManageCredentials, access.Target{}); err != nil {
		return nil, err
	}
	tokens, err := access.List(ctx, c.store, c.key, c.caller.Tenant)
	if tokens == nil {
		return nil, err
	}
	people := map[string]string{}
	for _, t := range tokens {
		people[t.Caller] = t.Person
	}
	records, err := readRecords(ctx, c.store, serversOf(c.caller.Tenant))
	if err != nil {
		return nil, err
	}
	all := []Connection{}
	for _, r := range records {
		if r.Removed || !c.caller.May(access.See, access.Server(r.Name)) {
			continue
		}
		for _, holder := range slices.Sorted(maps.Keys(r.Callers)) {
			connection, err := readConnection(ctx, c.store, c.key, r, holder)
			if err != nil {
				return nil, err
			}
			connection.Person = cmp.Or(people[holder], connection.Person)
			all = append(all, connection)
		}
	}
	return all, nil
}

// holder returns the caller name that an operator means by a name, which may be what one
// signed-in person is shown as.
func (c Credentials) holder(ctx context.Context, name string) (string, error) {
	if name == "" || access.IsPerson(name) {
		return name, nil
	}
	tokens, _ := access.List(ctx, c.store, c.key, c.caller.Tenant) // known reports a failure
	if slices.ContainsFunc(tokens, func(t access.Token) bool { return t.Caller == name && t.State(time.Now()) == access.Active }) {
		return name, nil // which saves reading every connection
	}
	known, err := c.known(ctx)
	if err != nil {
		return "", err
	}
	return access.CallerNamed(known, name)
}

// known returns the tenant's tokens, and a description for each connection: a person's grants
// go some time after they end, and her connections stay.
func (c Credentials) known(ctx context.Context) ([]access.Token, error) {
	known, err := access.List(ctx, c.store, c.key, c.caller.Tenant)
	if known == nil {
		return nil, err
	}
	connections, err := c.List(ctx)
	for _, connection := range connections {
		known = append(known, access.Token{Caller: connection.Caller, Person: connection.Person})
	}
	return known, err
}

func readConnection(ctx context.Context, s *store.Store, key *seal.Key, r *events.Record, holder string) (Connection, error) {
	connection := Connection{Server: r.Name, Caller: holder, Kind: ByKey}
	credential, err := registry.ReadCredential(ctx, s, key, r, holder)
	switch {
	case errors.Is(err, events.Denied):
		connection.Kind = Unusable
	case err != nil:
		return connection, fmt.Errorf("reading a credential for %q: %w", r.Name, err)
	case credential.LoggedIn():
		connection.Kind = ByLogin
	}
	connection.Person = credential.Person
	connection.Names = slices.Concat(slices.Sorted(maps.Keys(credential.Headers)), slices.Sorted(maps.Keys(credential.Env)))
	return connection, nil
}

// serversOf matches the keys of a tenant's records.
func serversOf(tenant string) string { return events.Token(tenant) + ".*" }

// readRecords returns the records whose keys match, tombstones too, in order of name. They
// are read from the store, since a mirror may not yet have what was just written.
func readRecords(ctx context.Context, s *store.Store, pattern string) ([]*events.Record, error) {
	keys, err := s.Records.Keys(ctx, pattern)
	if err != nil {
		return nil, fmt.Errorf("listing servers: %w", err)
	}
	var records []*events.Record
	for _, key := range keys {
		stored, err := s.Records.Read(ctx, events.Key(key))
		if err != nil && !errors.Is(err, store.ErrMalformed) {
			return nil, fmt.Errorf("listing servers: %w", err)
		}
		if stored.Record != nil {
			records = append(records, stored.Record)
		}
	}
	slices.SortFunc(records, func(a, b *events.Record) int { return cmp.Compare(a.Name, b.Name) })
	return records, nil
}
