package admin

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/shell"
	"github.com/toolberth/toolberth/internal/store"
)

// Tokens creates, lists and revokes a tenant's tokens.
type Tokens struct {
	caller *access.Caller
	store  *store.Store
	key    *seal.Key
	audit  auditor
}

// NewTokens returns the tokens of the caller's tenant.
func NewTokens(caller *access.Caller, s *store.Store, key *seal.Key, log *slog.Logger) Tokens {
	return Tokens{caller, s, key, auditor{caller, s, log}}
}

// Create stores a token of the caller's tenant, and returns it with its bearer
// text, which cannot be had again.
func (t Tokens) Create(ctx context.Context, token access.Token) (_ access.Token, bearer string, err error) {
	token, refusal := t.caller.Delegate(token)
	if refusal != nil {
		return access.Token{}, "", refusal
	}
	began := time.Now()
	token, bearer, err = access.Create(ctx, t.store, t.key, token)
	t.audit.record(ctx, audit.Record{Act: audit.TokenCreate, Name: token.Label()}, began, err)
	return token, bearer, err
}

// List returns the tokens, the expired and revoked too. If only some cannot be
// read, the others come with the error.
func (t Tokens) List(ctx context.Context, allTenants bool) ([]access.Token, error) {
	tenant, err := authorizeList(t.caller, access.ManageTokens, allTenants)
	if err != nil {
		return nil, err
	}
	return access.List(ctx, t.store, t.key, tenant)
}

// Revoke ends the token with this ID or bearer text, or all those of the caller of
// this name. It returns them as they were before, so one that was already revoked
// shows it. After a failure it returns those that it got through.
func (t Tokens) Revoke(ctx context.Context, idOrCaller string) ([]access.Token, error) {
	if err := authorize(t.caller, access.ManageTokens, access.Target{}); err != nil {
		return nil, err
	}
	tokens, err := t.find(ctx, access.IDOf(idOrCaller))
	if err != nil {
		return nil, err
	}
	for i, token := range tokens {
		if !token.Revoked.IsZero() {
			continue
		}
		began := time.Now()
		_, err := access.Revoke(ctx, t.store, t.key, t.caller.Tenant, token.ID)
		t.audit.record(ctx, audit.Record{Act: audit.TokenRevoke, Name: token.Label()}, began, err)
		if err != nil {
			return tokens[:i], err
		}
	}
	return tokens, nil
}

func (t Tokens) find(ctx context.Context, name string) ([]access.Token, error) {
	tenant := t.caller.Tenant
	searched := tenant
	if t.caller.May(access.SeeAllTenants, access.Target{}) {
		searched = ""
	}
	// A value that cannot be read is no working token, so it must not get in the way.
	all, err := access.List(ctx, t.store, t.key, searched)
	if all == nil {
		return nil, err
	}
	if i := slices.IndexFunc(all, func(token access.Token) bool { return token.ID == name }); i >= 0 {
		if all[i].Tenant != tenant {
			return nil, fmt.Errorf("token %s belongs to another tenant: add --tenant %s", name, shell.Quote(all[i].Tenant))
		}
		return all[i : i+1], nil
	}
	all = slices.DeleteFunc(all, func(token access.Token) bool { return token.Tenant != tenant })
	if _, err := access.CallerNamed(all, name); err != nil {
		return nil, err
	}
	// One who had a token under her address and now signs in is listed by it twice, and loses both.
	tokens := slices.DeleteFunc(all, func(token access.Token) bool { return token.Caller != name && token.Shown() != name })
	if len(tokens) == 0 {
		// The name is not quoted: it may be most of a token.
		return nil, fmt.Errorf("tenant %q has no token with that ID or caller; `toolberth token list` shows them", tenant)
	}
	return tokens, nil
}
