package gateway

import (
	"cmp"
	"time"
)

// evictableAfter is how long a session must have been idle before another of its
// token may take its place. Many clients never end their sessions.
const evictableAfter = time.Minute

// place is what one session, listen stream or suspended call takes of the limit.
type place struct {
	owner owner
	end   func()
	idle  func() time.Duration // nil for what is always in use
}

// places shares a limit among tenants, and among each tenant's tokens. Anyone may use
// all of it while nobody else wants any. It is not safe for concurrent use.
type places struct {
	limit, taken int
	byTenant     map[string]*tenantPlaces
}

type tenantPlaces struct {
	taken   int
	byToken map[string]map[*place]bool
}

// take reports whether p got a place, for which it may have ended another.
func (ps *places) take(p *place) bool {
	if ps.taken >= ps.limit {
		victim := ps.victimFor(p.owner)
		if victim == nil {
			return false
		}
		victim.end()
		ps.free(victim)
	}
	if ps.byTenant == nil {
		ps.byTenant = map[string]*tenantPlaces{}
	}
	tenant := ps.byTenant[p.owner.tenant]
	if tenant == nil {
		tenant = &tenantPlaces{byToken: map[string]map[*place]bool{}}
		ps.byTenant[p.owner.tenant] = tenant
	}
	if tenant.byToken[p.owner.token] == nil {
		tenant.byToken[p.owner.token] = map[*place]bool{}
	}
	tenant.byToken[p.owner.token][p] = true
	tenant.taken++
	ps.taken++
	return true
}

// free may be called more than once.
func (ps *places) free(p *place) {
	tenant := ps.byTenant[p.owner.tenant]
	if tenant == nil || !tenant.byToken[p.owner.token][p] {
		return
	}
	delete(tenant.byToken[p.owner.token], p)
	tenant.taken--
	ps.taken--
	if len(tenant.byToken[p.owner.token]) == 0 {
		delete(tenant.byToken, p.owner.token)
	}
	if tenant.taken == 0 {
		delete(ps.byTenant, p.owner.tenant)
	}
}

// victimFor returns what makes room for a newcomer, or nil: a session of its own token
// that has long been idle, or else a place of a tenant or a token that would still have
// as many as the newcomer's.
func (ps *places) victimFor(o owner) *place {
	tenant := cmp.Or(ps.byTenant[o.tenant], &tenantPlaces{})
	own := tenant.byToken[o.token]
	if p, idle := longestIdle(own); idle >= evictableAfter {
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
