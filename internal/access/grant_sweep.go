package access

import (
	"context"
	"slices"
	"time"

	"github.com/toolberth/toolberth/internal/store"
)

// MaxGrants bounds the active grants of one person, or of one token that is signed in with.
// As many again that have ended are kept.
const MaxGrants = 50

// used returns when a grant's client was last heard from.
func (t Token) used() time.Time {
	if t.Grant.Refreshed.IsZero() {
		return t.Created
	}
	return t.Grant.Refreshed
}

// matching returns the grants that the directory knows and keep picks, the last used first.
func (g Grants) matching(keep func(Token) bool) (grants []Token) {
	g.directory.mu.RLock()
	defer g.directory.mu.RUnlock()
	for _, k := range g.directory.tokens {
		if k.Grant == nil {
			continue
		}
		t, grant := k.Token, *k.Grant
		t.Grant, grant.Refreshed = &grant, k.refreshed
		if keep(t) {
			grants = append(grants, t)
		}
	}
	slices.SortFunc(grants, func(a, b Token) int { return b.used().Compare(a.used()) })
	return grants
}

// Trim holds the maker of a new grant to [MaxGrants]. It returns those that it has
// ended, which are the longest unused.
func (g Grants) Trim(ctx context.Context, made Token) (ended []Token, err error) {
	var active, kept int
	for _, t := range g.matching(func(t Token) bool { return t.Caller == made.Caller && t.Parent() == made.Parent() }) {
		if t.State(time.Now()) != Active {
			kept++
			if kept > MaxGrants {
				err = g.drop(ctx, t.ID, func(Token) bool { return true })
			}
		} else {
			active++
			if active > MaxGrants {
				if err = g.End(ctx, t); err == nil {
					ended = append(ended, t)
				}
			}
		}
		if err != nil {
			break
		}
	}
	return ended, err
}

// Sweep deletes the grants that have expired by then, and those whose code was never
// redeemed. A revoked one stays until it expires, so that no copy of the store takes it for lost.
func (g Grants) Sweep(ctx context.Context, now time.Time) error {
	over := func(t Token) bool {
		return now.After(t.Expires) || t.Revoked.IsZero() && t.Grant.Refreshed.IsZero() && now.Sub(t.Created) > 2*CodeLifetime
	}
	for _, t := range g.matching(over) {
		if err := g.drop(ctx, t.ID, over); err != nil {
			return err
		}
	}
	return nil
}

// drop deletes a grant if it is over as the leader has it.
func (g Grants) drop(ctx context.Context, id string, over func(Token) bool) error {
	_, err := g.directory.store.State.Update(ctx, keyPrefix+id, nil, func(value []byte) ([]byte, error) {
		if s, _, err := decode(g.directory.key, id, value); err != nil || s.Grant == nil || !over(s.Token) {
			return nil, store.Unchanged
		}
		return nil, nil
	})
	return err
}
