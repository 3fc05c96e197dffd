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

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

const (
	keyPrefix = store.TokenPrefix
	// The first release ignores the fields of a token that it does not know, and so would
	// grant too much. It refuses any format but firstFormat, which only a token with no
	// later field gets. Readers of format refuse a token with a field that they do not know.
	//
	// A grant has firstFormat all the same. Having no hash, it opens no gateway of that
	// release, whose workers can thus serve the calls that a newer gateway has let in.
	// One with a tool set does not, since those workers would not enforce it.
	firstFormat = 1
	format      = 2
)

// firstFields are the fields of a token that the first release enforces. None is ever added.
var firstFields = []string{"v", "id", "caller", "tenant", "role", "servers", "tools", "rate", "created", "expires", "revoked", "hash"}

// ErrNoToken is a token ID that the tenant does not have.
var ErrNoToken = errors.New("no such token")

// stored is a value in the state bucket, before sealing. A revoked token stays
// there, so that nothing takes it for a lost one and puts it back.
type stored struct {
	Format int `json:"v"`
	Token
	// A grant has a Proof in place of a Hash.
	Hash  []byte `json:"hash"`
	Proof *proof `json:"proof,omitempty"`
}

func (s stored) seal(key *seal.Key) ([]byte, error) {
	plain, err := json.Marshal(s)
	return key.Seal(plain, "token", s.ID), err
}

// formatOf returns the oldest format whose readers enforce all of a token's JSON.
func formatOf(plain []byte) int {
	for field := range gjson.ParseBytes(plain).Map() {
		if !slices.Contains(firstFields, field) {
			return format
		}
	}
	return firstFormat
}

// decode returns a token and its JSON, which may have more fields.
func decode(key *seal.Key, id string, value []byte) (stored, []byte, error) {
	var s stored
	plain, err := key.Open(value, "token", id)
	if err == nil {
		err = json.Unmarshal(plain, &s)
	}
	if err == nil && s.Format > format {
		err = store.ErrNewerFormat
	}
	if err != nil {
		return stored{}, nil, fmt.Errorf("reading token %s: %w", id, err)
	}
	return s, plain, nil
}

// unseal returns a token that this build can enforce in full.
func unseal(key *seal.Key, id string, value []byte) (stored, error) {
	s, plain, err := decode(key, id, value)
	if unknown := rawjson.Unknown[stored](plain); len(unknown) > 0 {
		return stored{}, fmt.Errorf("token %s is limited by %q: %w", id, unknown, store.ErrNewerFormat)
	}
	return s, err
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
		s := stored{Token: t, Hash: sum[:]}
		plain, err := json.Marshal(s)
		if err != nil {
			return nil, err
		}
		s.Format = formatOf(plain)
		return s.seal(key)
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
	markOrphans(tokens)
	slices.SortFunc(tokens, func(a, b Token) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
	return tokens, errors.Join(unreadable...)
}

// markOrphans shows a grant as revoked once the token that it ends with is.
func markOrphans(tokens []Token) {
	revoked := map[string]time.Time{}
	for _, t := range tokens {
		revoked[t.ID] = t.Revoked
	}
	for i, t := range tokens {
		if t.Revoked.IsZero() {
			tokens[i].Revoked = revoked[t.Parent()]
		}
	}
}

// Revoke ends one of a tenant's tokens for good. Revoking it again changes nothing.
func Revoke(ctx context.Context, b *store.Store, key *seal.Key, tenant, id string) (Token, error) {
	if err := admit(ctx, b, key); err != nil {
		return Token{}, err
	}
	missing := fmt.Errorf("tenant %q: %w; `toolberth token list` shows the IDs", tenant, ErrNoToken)
	if !isHex(id, idBytes) {
		return Token{}, missing
	}
	var s stored
	_, err := b.State.Update(ctx, keyPrefix+id, nil, func(value []byte) (_ []byte, err error) {
		if value == nil {
			return nil, missing
		}
		var old []byte
		s, old, err = decode(key, id, value) // a token that cannot be enforced can still be ended
		switch {
		case err != nil:
			return nil, err
		case s.Tenant != tenant:
			return nil, missing
		case !s.Revoked.IsZero():
			return nil, store.Unchanged
		}
		s.Revoked, s.Proof = time.Now().UTC(), nil
		next, err := json.Marshal(s)
		return key.Seal(rawjson.KeepUnknown[stored](old, next, nil), "token", id), err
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
	return fleet.AdmitWriter(key.ID())
}
