package registry

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

// Credential is a caller's own headers or environment for a server, laid over
// the registered ones in that caller's instance.
type Credential struct {
	Format  int               `json:"v"`
	Headers map[string]string `json:"headers,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
}

// Apply returns e with the credential laid over it.
func (c Credential) Apply(e events.Endpoint) events.Endpoint {
	e.Headers, e.Env = overlay(e.Headers, c.Headers, true), overlay(e.Env, c.Env, false)
	for _, values := range []map[string]string{c.Headers, c.Env} {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			e.Secrets = append(slices.Clip(e.Secrets), values[name])
		}
	}
	return e
}

func overlay(base, top map[string]string, foldCase bool) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, base)
	for name := range top {
		maps.DeleteFunc(merged, func(other, _ string) bool { return foldCase && strings.EqualFold(name, other) })
	}
	maps.Copy(merged, top)
	return merged
}

// Secret is one sealed value of a registered server in the state bucket.
type Secret struct {
	store   *store.Store
	key     *seal.Key
	name    string
	binding []string
}

// SecretsPattern matches the keys of all the secrets of a record.
func SecretsPattern(r *events.Record) string { return "secret." + store.BodyPrefix(r) + ".>" }

func newSecret(b *store.Store, key *seal.Key, r *events.Record, kind, caller string, binding ...string) Secret {
	name := "secret." + store.BodyPrefix(r) + "." + kind
	if caller != "" {
		name += "." + events.Token(caller)
	}
	return Secret{b, key, name, append([]string{name}, binding...)}
}

// Grant returns the OAuth grant of a server, or of one of its callers. It is
// bound to the server's URL, so that its tokens are never sent to another.
func Grant(b *store.Store, key *seal.Key, r *events.Record, caller, url string) Secret {
	return newSecret(b, key, r, "grant", caller, url)
}

// CallerCredential returns where a caller's [Credential] for a server is kept.
func CallerCredential(b *store.Store, key *seal.Key, r *events.Record, caller string) Secret {
	return newSecret(b, key, r, "credential", caller)
}

// Key returns the value's key in the state bucket.
func (s Secret) Key() string { return s.name }

// Read returns the value, nil if there is none for this binding, and the
// sequence to swap against.
func (s Secret) Read(ctx context.Context) ([]byte, uint64, error) {
	entry, err := s.store.State.Latest(ctx, s.name)
	if err != nil || entry.Value == nil {
		return nil, entry.Seq, err
	}
	plain, _ := s.key.Open(entry.Value, s.binding...) // one sealed for another URL counts as none
	return plain, entry.Seq, nil
}

// Swap stores the value unless another was stored since seq was read.
func (s Secret) Swap(ctx context.Context, plain []byte, seq uint64) error {
	_, err := s.store.State.Swap(ctx, s.name, s.key.Seal(plain, s.binding...), seq)
	return err
}

// Write stores the value, or with nil drops it.
func (s Secret) Write(ctx context.Context, plain []byte) error {
	if plain == nil {
		return s.store.State.Purge(ctx, s.name)
	}
	return s.store.State.Put(ctx, s.name, s.key.Seal(plain, s.binding...))
}

// ReadCredential returns a caller's credential, which is empty if it has none.
func ReadCredential(ctx context.Context, b *store.Store, key *seal.Key, r *events.Record, caller string) (Credential, error) {
	var c Credential
	plain, _, err := CallerCredential(b, key, r, caller).Read(ctx)
	if err == nil && plain != nil {
		err = json.Unmarshal(plain, &c)
	}
	return c, err
}

// MarkCaller notes in a server's record that a caller's own credential or grant
// was stored, or with own false dropped. That ends the caller's instances, and
// the next call starts one with what is stored now.
func MarkCaller(ctx context.Context, b *store.Store, server *events.Record, caller string, own bool) error {
	mark := rand.Text()[:8]
	_, err := b.Records.Update(ctx, server.Key(), nil, func(r *events.Record) (*events.Record, error) {
		if r == nil || r.Removed || r.UID != server.UID {
			return nil, fmt.Errorf("server %q was removed", server.Name)
		}
		delete(r.Callers, caller)
		if own {
			r.Callers = With(r.Callers, caller, mark)
		}
		return r, nil
	})
	return err
}
