package access

import (
	"context"
	"crypto/subtle"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
)

const (
	// missesPerSecond caps reads from the leader for tokens that the directory
	// does not have. Only a text that a key holder made gets that far.
	missesPerSecond = 50
	missTimeout     = 2 * time.Second
)

// denied is the one refusal, so that it tells nothing of which tokens exist.
func denied() error {
	return events.Errorf(events.Denied, "the token is not valid here: it may be mistyped, expired or revoked")
}

// Authenticate returns the caller of a bearer token. It takes no assertion.
// The error is an *events.Error with events.Denied.
func (d *Directory) Authenticate(ctx context.Context, token string) (*Caller, error) {
	id := bearerID(token)
	k := d.lookUp(id)
	if k == nil && issued(d.key, token) {
		k = d.fetch(ctx, id)
	}
	if !k.active() {
		return nil, denied()
	}
	if sum := hash(token); subtle.ConstantTimeCompare(sum[:], k.Hash) != 1 {
		return nil, denied()
	}
	return k.caller, nil
}

// Verify returns the caller of a request that came on a tenant's subject: the
// bus caller for no credential, else that of a token or an assertion of the same
// tenant. The error is an *events.Error with events.Denied, or that of [Caller.CheckToolsets].
func (d *Directory) Verify(ctx context.Context, tenant, credential string) (*Caller, error) {
	if credential == "" {
		return Bus(tenant), nil
	}
	var c *Caller
	if IsAssertion(credential) {
		c = d.asserted(ctx, tenant, credential)
	} else {
		c, _ = d.Authenticate(ctx, credential)
	}
	if c == nil || c.Tenant != tenant {
		return nil, denied()
	}
	if refusal := c.CheckToolsets(ctx); refusal != nil {
		return nil, refusal
	}
	return c, nil
}

func (d *Directory) asserted(ctx context.Context, tenant, credential string) *Caller {
	if strings.HasPrefix(credential, claimsPrefix) {
		return d.claimed(credential)
	}
	id, _, _ := strings.Cut(credential[len(assertionPrefix):], "_")
	genuine := func() bool { return signedToken(d.key, tenant, id).Is(credential) }
	var c *Caller
	if id == LocalName {
		c = d.knownLocal(tenant)
		if c == nil && genuine() {
			c = d.Local(tenant)
		}
	} else {
		k := d.lookUp(id)
		if k == nil && genuine() {
			k = d.fetch(ctx, id)
		}
		if k.active() && d.parentActive(ctx, k.Token) {
			c = k.caller
		}
	}
	if c == nil || !c.assertion.Is(credential) {
		return nil
	}
	return c
}

// Local returns a tenant's admin for those who need no token: the user of
// `toolberth stdio`, and anyone who reaches a listener under --no-auth.
func (d *Directory) Local(tenant string) *Caller {
	if c := d.knownLocal(tenant); c != nil {
		return c
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.locals[tenant] == nil {
		d.locals[tenant] = &Caller{ID: LocalName, Name: LocalName, Tenant: tenant, Role: Admin, mirror: d.toolsets, assertion: signedToken(d.key, tenant, LocalName)}
	}
	return d.locals[tenant]
}

func (d *Directory) knownLocal(tenant string) *Caller {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.locals[tenant]
}

func (d *Directory) lookUp(id string) *known {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.tokens[id]
}

func (k *known) active() bool {
	return k != nil && k.Revoked.IsZero() && (k.Expires.IsZero() || time.Now().Before(k.Expires))
}

// fetch asks the leader for a token that the follower may not have seen yet.
func (d *Directory) fetch(ctx context.Context, id string) *known {
	if !d.misses.Allow() {
		return d.lookUp(id)
	}
	ctx, cancel := context.WithTimeout(ctx, missTimeout)
	defer cancel()
	entry, err := d.store.State.Latest(ctx, keyPrefix+id)
	if err != nil || entry.Value == nil {
		return d.lookUp(id)
	}
	s, err := unseal(d.key, id, entry.Value)
	d.mu.Lock()
	defer d.mu.Unlock()
	if err != nil || d.ctx.Err() != nil {
		return nil
	}
	return d.learnLocked(s)
}
