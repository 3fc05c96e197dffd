package registry

import (
	"context"
	"errors"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

// Secret is one sealed value of a registered server in the state bucket.
type Secret struct {
	store   *store.Store
	key     *seal.Key
	name    string
	binding []string
	// other is the grant that goes with a caller's credential, or the reverse. It is nil
	// for the server's own grant, and if nobody can log in to the server.
	other *Secret
}

// SecretsPattern matches the keys of all the secrets of a record.
func SecretsPattern(r *events.Record) string { return "secret." + store.BodyPrefix(r) + ".>" }

// CallerSecretsPattern matches the keys of one caller's credentials and grants, for all of a
// tenant's servers.
func CallerSecretsPattern(tenant, caller string) string {
	return "secret." + events.Token(tenant) + ".*.*.*." + events.Token(caller)
}

func newSecret(b *store.Store, key *seal.Key, r *events.Record, kind, caller string, binding ...string) Secret {
	name := "secret." + store.BodyPrefix(r) + "." + kind
	if caller != "" {
		name += "." + events.Token(caller)
	}
	return Secret{store: b, key: key, name: name, binding: append([]string{name}, binding...)}
}

// Grant returns the OAuth grant of a server, or of one of its callers. It is
// bound to the server's URL, so that its tokens are never sent to another.
func Grant(b *store.Store, key *seal.Key, r *events.Record, caller, url string) Secret {
	grant := newSecret(b, key, r, "grant", caller, url)
	if caller != "" && loginURL(key, r) != "" {
		grant.other = new(newSecret(b, key, r, "credential", caller))
	}
	return grant
}

// CallerCredential returns where a caller's [Credential] for a server is kept.
func CallerCredential(b *store.Store, key *seal.Key, r *events.Record, caller string) Secret {
	credential := newSecret(b, key, r, "credential", caller)
	if url := loginURL(key, r); url != "" {
		credential.other = new(newSecret(b, key, r, "grant", caller, url))
	}
	return credential
}

// loginURL returns the URL of a server that a person can log in to, or "".
func loginURL(key *seal.Key, r *events.Record) string {
	spec, err := Spec(key, r)
	if err != nil || spec.Endpoint.OAuth != nil && spec.Endpoint.OAuth.ClientCredentials {
		return ""
	}
	return spec.Endpoint.URL
}

// Key returns the value's key in the state bucket.
func (s Secret) Key() string { return s.name }

var errUnopened = errors.New("the value does not open")

// open returns the value, nil if there is none, and the sequence to swap against.
func (s Secret) open(ctx context.Context) ([]byte, uint64, error) {
	entry, err := s.store.State.Latest(ctx, s.name)
	if err != nil || entry.Value == nil {
		return nil, entry.Seq, err
	}
	plain, err := s.key.Open(entry.Value, s.binding...)
	if err != nil {
		return nil, entry.Seq, errUnopened
	}
	return plain, entry.Seq, nil
}

// Read returns a grant, nil if there is none, and the sequence to swap against.
//
// A server's grant that does not open, as after a change of URL, counts as none, and so
// asks for a login. A caller's must not, or its calls would go out with only the
// registered headers. One that does not open, or is missing though the caller has
// nothing else, is returned as an empty value: a damaged grant, which only a login replaces.
func (s Secret) Read(ctx context.Context) ([]byte, uint64, error) {
	plain, seq, err := s.open(ctx)
	switch {
	case errors.Is(err, errUnopened) && s.other == nil:
		return nil, seq, nil
	case errors.Is(err, errUnopened):
		return []byte{}, seq, nil
	case err != nil || plain != nil || s.other == nil:
		return plain, seq, err
	}
	credential, err := s.store.State.Latest(ctx, s.other.name)
	if err == nil && credential.Value == nil {
		return []byte{}, seq, nil
	}
	return nil, seq, err
}

// Swap stores the value unless another was stored since seq was read.
func (s Secret) Swap(ctx context.Context, plain []byte, seq uint64) error {
	_, err := s.store.State.Swap(ctx, s.name, s.key.Seal(plain, s.binding...), seq)
	return err
}

// Write stores the value, or with nil drops it. A new credential or login also takes
// the place of whichever of the caller's two no longer opens.
func (s Secret) Write(ctx context.Context, plain []byte) error {
	if plain == nil {
		return s.store.State.Put(ctx, s.name, nil)
	}
	if err := s.store.State.Put(ctx, s.name, s.key.Seal(plain, s.binding...)); err != nil || s.other == nil {
		return err
	}
	_, _, err := s.other.open(ctx)
	if errors.Is(err, errUnopened) {
		return s.other.Write(ctx, nil)
	}
	return err
}
