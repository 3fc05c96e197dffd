package session

import (
	"cmp"
	"context"
	"sync"
	"time"
)

// Kind is what takes a place.
type Kind int

// The kinds.
const (
	// Watched is a session that this gateway watches for.
	Watched Kind = iota
	// Listening is a modern client's stream of changes.
	Listening
	// Suspended is a call that waits for a modern client's input.
	Suspended
)

// place is what one session, listen stream or suspended call takes of the limit.
type place struct {
	owner Owner
	kind  Kind
	end   func()
	idle  func() time.Duration // nil for what is always in use
}

// Places shares a gateway's limit among tenants, and among each tenant's tokens. Anyone
// may use all of it while nobody else wants any.
type Places struct {
	// EvictableAfter is how long a session must have been idle before another of its
	// token may take its place. Many clients never end their sessions.
	EvictableAfter time.Duration
	limit          int

	mu       sync.Mutex
	taken    int
	byKind   [Suspended + 1]int
	byTenant map[string]*tenantPlaces
}

type tenantPlaces struct {
	taken   int
	byToken map[string]map[*place]bool
}

// NewPlaces returns that many places.
func NewPlaces(limit int) *Places {
	return &Places{EvictableAfter: time.Minute, limit: limit, byTenant: map[string]*tenantPlaces{}}
}

// Limit returns the number of places.
func (ps *Places) Limit() int { return ps.limit }

// Count returns how many places a kind has.
func (ps *Places) Count(k Kind) int {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return ps.byKind[k]
}

// Hold takes a place until ctx ends, and reports whether there was one. If the place is
// given to another, end is called.
func (ps *Places) Hold(ctx context.Context, o Owner, k Kind, end func()) bool {
	return ps.hold(ctx, &place{owner: o, kind: k, end: end})
}

func (ps *Places) hold(ctx context.Context, p *place) bool {
	victim, ok := ps.take(p)
	if victim != nil {
		victim.end()
	}
	if ok {
		context.AfterFunc(ctx, func() { ps.release(p) })
	}
	return ok
}

// take reports whether p got a place, and returns any that it took the place of.
func (ps *Places) take(p *place) (victim *place, ok bool) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.taken >= ps.limit {
		if victim = ps.victimFor(p.owner); victim == nil {
			return nil, false
		}
		ps.releaseLocked(victim)
	}
	tenant := ps.byTenant[p.owner.Tenant]
	if tenant == nil {
		tenant = &tenantPlaces{byToken: map[string]map[*place]bool{}}
		ps.byTenant[p.owner.Tenant] = tenant
	}
	if tenant.byToken[p.owner.Token] == nil {
		tenant.byToken[p.owner.Token] = map[*place]bool{}
	}
	tenant.byToken[p.owner.Token][p] = true
	tenant.taken++
	ps.taken++
	ps.byKind[p.kind]++
	return victim, true
}

// release may be called more than once.
func (ps *Places) release(p *place) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.releaseLocked(p)
}

func (ps *Places) releaseLocked(p *place) {
	tenant := ps.byTenant[p.owner.Tenant]
	if tenant == nil || !tenant.byToken[p.owner.Token][p] {
		return
	}
	delete(tenant.byToken[p.owner.Token], p)
	tenant.taken--
	ps.taken--
	ps.byKind[p.kind]--
	if len(tenant.byToken[p.owner.Token]) == 0 {
		delete(tenant.byToken, p.owner.Token)
	}
	if tenant.taken == 0 {
		delete(ps.byTenant, p.owner.Tenant)
	}
}

// victimFor returns what makes room for a newcomer, or nil: a session of its own token
// that has long been idle, or else a place of a tenant or a token that would still have
// as many as the newcomer's.
func (ps *Places) victimFor(o Owner) *place {
	tenant := cmp.Or(ps.byTenant[o.Tenant], &tenantPlaces{})
	own := tenant.byToken[o.Token]
	if p, idle := longestIdle(own); idle >= ps.EvictableAfter {
		return p
	}
	largest := tenant
	for _, other := range ps.byTenant {
		if other.taken > max(largest.taken, tenant.taken+1) {
			largest = other
		}
	}
	var most map[*place]bool
	for _, held := range largest.byToken {
		if len(held) > len(most) {
			most = held
		}
	}
	if largest == tenant && len(most) <= len(own)+1 {
		return nil
	}
	p, _ := longestIdle(most)
	return p
}

func longestIdle(among map[*place]bool) (found *place, longest time.Duration) {
	for p := range among {
		var idle time.Duration
		if p.idle != nil {
			idle = p.idle()
		}
		if found == nil || idle > longest {
			found, longest = p, idle
		}
	}
	return found, longest
}
