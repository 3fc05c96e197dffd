package access

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/toolberth/toolberth/internal/store"
)

const (
	// CodeLifetime is how long a client has to redeem a grant's code.
	CodeLifetime = 2 * time.Minute
	// AccessLifetime is how long an access token works, at most.
	AccessLifetime = 15 * time.Minute
)

// Grant describes a token that a person gave to a client by signing in. It has no bearer
// text. Its client holds short access tokens, which all stand for the one [Caller].
type Grant struct {
	// Client is what the client calls itself.
	Client string `json:"client"`
	// Audience is the one public URL at which its access tokens work.
	Audience string `json:"audience"`
	// Parent is the ID of the token that the person signed in with, if any. The grant ends with it.
	Parent string `json:"parent,omitempty"`
	// Refreshed is when the client last got an access token.
	Refreshed time.Time `json:"refreshed,omitzero"`
}

// proof is the secret part of a stored grant.
type proof struct {
	Secret []byte `json:"secret"`
	// Turn is in the one code or refresh token that has not been used.
	Turn  string          `json:"turn"`
	Terms json.RawMessage `json:"terms,omitempty"`
}

var (
	// ErrNoGrant is a code or token that is made up or too old, or whose grant has ended.
	ErrNoGrant = errors.New("it is not valid here: it may be mistyped, expired or revoked")
	// ErrReplayed is a code or refresh token that was used before, so two parties have it.
	ErrReplayed = errors.New("it has been used before")
)

// Grants issues, checks and ends grants. A directory knows them as it does any token.
type Grants struct{ directory *Directory }

// Grants returns the grants among the directory's tokens.
func (d *Directory) Grants() Grants { return Grants{d} }

// Derive returns the description of a grant that can do what a bearer token can, and ends
// with it. It takes no access token, or a grant could outlive its end in another.
func (g Grants) Derive(ctx context.Context, bearer string) (Token, error) {
	c, err := g.directory.Authenticate(ctx, bearer)
	if err != nil {
		return Token{}, err
	}
	k := g.directory.lookUp(c.ID)
	if k == nil {
		return Token{}, denied()
	}
	t := k.Token
	t.Grant = &Grant{Parent: t.ID}
	if t.Role == Owner {
		t.Role = Admin // or its client could make a token that outlasts the grant
	}
	return t, nil
}

// Store stores a grant to the description t, which must expire, and returns it with its
// code. The terms are kept sealed, for whoever is presented with the code or a refresh token.
func (g Grants) Store(ctx context.Context, t Token, terms json.RawMessage) (Token, string, error) {
	if err := admit(ctx, g.directory.store, g.directory.key); err != nil {
		return t, "", err
	}
	t.ID, t.Created = randomHex(idBytes), time.Now().UTC()
	s := stored{Format: firstFormat, Token: t, Proof: &proof{[]byte(rand.Text()), randomHex(fieldBytes), terms}}
	if t.Toolset != "" {
		s.Format = format
	}
	value, err := s.seal(g.directory.key)
	if err == nil {
		_, err = g.directory.store.State.Swap(ctx, keyPrefix+t.ID, value, 0)
	}
	if err != nil {
		return t, "", fmt.Errorf("storing the grant: %w", err)
	}
	g.directory.learn(s)
	return t, Code.text(g.directory.key, s, s.Proof.Turn), nil
}

// Presented is the grant of a code or token that a client has sent.
type Presented struct {
	Token
	Terms json.RawMessage
	turn  string
}

// Present reads the active grant of a code or token from the store's leader. With
// [ErrReplayed] it returns the grant too, which must then be ended.
func (g Grants) Present(ctx context.Context, kind Kind, text string) (Presented, error) {
	t, ok := kind.parse(text)
	if !ok || !t.issued(g.directory.key) {
		return Presented{}, ErrNoGrant
	}
	entry, err := g.directory.store.State.Latest(ctx, keyPrefix+t.id())
	if err != nil {
		return Presented{}, fmt.Errorf("reading the grant: %w", err)
	}
	s, err := unseal(g.directory.key, t.id(), entry.Value)
	if err != nil || !t.proves(s) || s.State(time.Now()) != Active || !g.directory.parentActive(ctx, s.Token) {
		return Presented{}, ErrNoGrant
	}
	p := Presented{s.Token, s.Proof.Terms, t.field()}
	switch {
	case kind != AccessToken && p.turn != s.Proof.Turn:
		return p, ErrReplayed
	case kind == Code && time.Since(s.Created) > CodeLifetime:
		return Presented{}, ErrNoGrant
	}
	return p, nil
}

// Issued is what a client gets for a code or a refresh token.
type Issued struct {
	Access, Refresh string
	// Expires is the access token's end.
	Expires time.Time
}

// Redeem uses up what was presented, and stores p.Terms. Of two that race, on any gateways,
// one gets [ErrReplayed].
func (g Grants) Redeem(ctx context.Context, p Presented) (Issued, error) {
	var s stored
	next := randomHex(fieldBytes)
	_, err := g.directory.store.State.Update(ctx, keyPrefix+p.ID, nil, func(value []byte) (_ []byte, err error) {
		s, err = unseal(g.directory.key, p.ID, value)
		switch {
		case err != nil || s.Proof == nil || s.State(time.Now()) != Active:
			return nil, ErrNoGrant
		case s.Proof.Turn != p.turn && s.Proof.Turn != next: // the second is this write, whose answer was lost
			return nil, ErrReplayed
		}
		s.Proof.Turn, s.Proof.Terms, s.Grant.Refreshed = next, p.Terms, time.Now().UTC()
		return s.seal(g.directory.key)
	})
	if err != nil {
		return Issued{}, err
	}
	g.directory.learn(s)
	expires := time.Now().Add(AccessLifetime)
	if s.Expires.Before(expires) {
		expires = s.Expires
	}
	return Issued{AccessToken.text(g.directory.key, s, expiryField(expires)), RefreshToken.text(g.directory.key, s, next), expires}, nil
}

// KeepTerms stores p.Terms, and leaves what was presented unused.
func (g Grants) KeepTerms(ctx context.Context, p Presented) error {
	_, err := g.directory.store.State.Update(ctx, keyPrefix+p.ID, nil, func(value []byte) ([]byte, error) {
		s, err := unseal(g.directory.key, p.ID, value)
		if err != nil || s.Proof == nil || s.Proof.Turn != p.turn {
			return nil, store.Unchanged
		}
		s.Proof.Terms = p.Terms
		return s.seal(g.directory.key)
	})
	return err
}

// End revokes a grant. This process refuses it at once, and the others as for any token.
func (g Grants) End(ctx context.Context, grant Token) error {
	t, err := Revoke(ctx, g.directory.store, g.directory.key, grant.Tenant, grant.ID)
	if err == nil {
		g.directory.learn(stored{Token: t})
	}
	return err
}

// Admit returns the caller of an access token that was issued for the audience. Like
// [Directory.Authenticate], it reads the store only for a grant that it has yet to hear of.
func (g Grants) Admit(ctx context.Context, audience, token string) (*Caller, error) {
	t, ok := AccessToken.parse(token)
	if !ok || t.expired(time.Now()) {
		return nil, denied()
	}
	k := g.directory.lookUp(t.id())
	if k == nil && t.issued(g.directory.key) {
		k = g.directory.fetch(ctx, t.id())
	}
	if !k.active() || !t.proves(k.stored) || k.Grant.Audience != audience || !g.directory.parentActive(ctx, k.Token) {
		return nil, denied()
	}
	return k.caller, nil
}

// parentActive reports whether the token that a grant ends with, if any, still works.
func (d *Directory) parentActive(ctx context.Context, t Token) bool {
	id := t.Parent()
	if id == "" {
		return true
	}
	k := d.lookUp(id)
	if k == nil {
		k = d.fetch(ctx, id)
	}
	return k.active()
}

// Parent returns the ID of the token that a grant ends with, or "".
func (t Token) Parent() string {
	if t.Grant == nil {
		return ""
	}
	return t.Grant.Parent
}
