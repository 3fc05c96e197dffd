package access

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

const (
	keyPrefix = "token."
	// format rises with any field that restricts a token, since a reader that
	// ignored one would grant too much.
	format = 1
)

// ErrNoToken is a token ID that the tenant does not have.
var ErrNoToken = errors.New("no such token")

// stored is a value in the state bucket, before sealing. A revoked token stays
// there, so that nothing takes it for a lost one and puts it back.
type stored struct {
	Format int `json:"v"`
	Token
	Hash []byte `json:"hash"`
}

func (s stored) seal(key *seal.Key) ([]byte, error) {
	plain, err := json.Marshal(s)
	return key.Seal(plain, "token", s.ID), err
}

func unseal(key *seal.Key, id string, value []byte) (stored, error) {
	var s stored
	plain, err := key.Open(value, "token", id)
	if err == nil {
		err = json.Unmarshal(plain, &s)
	}
	if err == nil && s.Format > format {
		err = store.ErrNewerFormat
	}
	if err != nil {
		return stored{}, fmt.Errorf("reading token %s: %w", id, err)
	}
	return s, nil
}

// Create stores a token to the description t. It returns the description with
// its ID, and the bearer token, which is kept nowhere.
func Create(ctx context.Context, b *store.Store, key *seal.Key, t Token) (Token, string, error) {
	if err := t.Check(); err != nil {
		return t, "", err
	}
	if err := admit(ctx, b, key); err != nil {
		return t, "", err
	}
	bearer := newBearer(key)
	s, err := ensure(ctx, b, key, t, bearer)
	if err != nil {
		return t, "", err
	}
	return s.Token, bearer, nil
}

// ensure stores t for a bearer token unless the store has it already, and
// returns what the store has then.
func ensure(ctx context.Context, b *store.Store, key *seal.Key, t Token, bearer string) (stored, error) {
	t.ID, t.Created = bearerID(bearer), time.Now().UTC()
	sum := hash(bearer)
	entry, err := b.State.Update(ctx, keyPrefix+t.ID, nil, func(value []byte) ([]byte, error) {
		if value != nil {
			return nil, store.Unchanged
		}
		return stored{Format: format, Token: t, Hash: sum[:]}.seal(key)
	})
	if err != nil {
		return stored{}, fmt.Errorf("storing token %s: %w", t.ID, err)
	}
	s, err := unseal(key, t.ID, entry.Value)
	if err == nil && !slices.Equal(s.Hash, sum[:]) {
		err = fmt.Errorf("another token has the ID %s: make a new one", t.ID)
	}
	return s, err
}

// List returns a tenant's tokens, or with "" every tenant's, oldest first. It
// includes the expired and the revoked. Values that cannot be read are named in
// the error, and the others are returned all the same.
func List(ctx context.Context, b *store.Store, key *seal.Key, tenant string) ([]Token, error) {
	if err := admit(ctx, b, key); err != nil {
		return nil, err
	}
	keys, err := b.State.Keys(ctx, keyPrefix+"*")
	if err != nil {
		return nil, fmt.Errorf("listing tokens: %w", err)
	}
	tokens := []Token{}
	var unreadable []error
	for _, k := range keys {
		entry, err := b.State.Latest(ctx, k)
		if err != nil {
			return nil, fmt.Errorf("listing tokens: %w", err)
		}
		if entry.Value == nil {
			continue
		}
		if s, err := unseal(key, strings.TrimPrefix(k, keyPrefix), entry.Value); err != nil {
			unreadable = append(unreadable, err)
		} else if tenant == "" || s.Tenant == tenant {
			tokens = append(tokens, s.Token)
		}
	}
	slices.SortFunc(tokens, func(a, b Token) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
	return tokens, errors.Join(unreadable...)
}

// Revoke ends one of a tenant's tokens for good. Revoking it again changes nothing.
func Revoke(ctx context.Context, b *store.Store, key *seal.Key, tenant, id string) (Token, error) {
	if err := admit(ctx, b, key); err != nil {
		return Token{}, err
	}
	missing := fmt.Errorf("tenant %q: %w; `toolberth token list` shows the IDs", tenant, ErrNoToken)
	if len(id) != 2*idBytes || strings.Trim(id, "0123456789abcdef") != "" {
		return Token{}, missing
	}
	var s stored
	_, err := b.State.Update(ctx, keyPrefix+id, nil, func(value []byte) (_ []byte, err error) {
		if value == nil {
			return nil, missing
		}
		switch s, err = unseal(key, id, value); {
		case err != nil:
			return nil, err
		case s.Tenant != tenant:
			return nil, missing
		case !s.Revoked.IsZero():
			return nil, store.Unchanged
		}
		s.Revoked = time.Now().UTC()
		return s.seal(key)
	})
	if err != nil {
		return Token{}, err
	}
	return s.Token, nil
}

// IDOf returns the ID in a bearer token, and any other text as it is.
func IDOf(text string) string { return cmp.Or(bearerID(text), text) }

func admit(ctx context.Context, b *store.Store, key *seal.Key) error {
	fleet, err := b.State.ReadFleet(ctx)
	if err != nil {
		return err
	}
	return fleet.Admit(key.ID())
}
