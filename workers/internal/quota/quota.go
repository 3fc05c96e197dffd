// Package quota bounds each tenant's catalogs in all. Every gateway and agent of a
// tenant holds them in memory.
package quota

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"github.com/toolberth/toolberth/events"
)

const (
	// Free is how much of each catalog does not count, so that any number of ordinary
	// ones fit.
	Free = 128 << 10
	// claimLasts is how long a listing counts while no record shows it.
	claimLasts = time.Minute
)

// Catalogs adds up the large catalogs of the whole fleet, as this worker's mirror and
// its own listings show them. It is safe for concurrent use.
type Catalogs struct {
	limit int

	mu    sync.Mutex
	large map[events.Key]*usage
}

// account is what a catalog counts against. A tenant's private records have one of
// their own, so that no agent can crowd out a registered server.
type account struct {
	tenant  string
	private bool
}

type usage struct {
	account         account
	stored, claimed int // bytes beyond Free
	claimedAt       time.Time
}

func (u *usage) bytes() int {
	if time.Since(u.claimedAt) < claimLasts {
		return max(u.stored, u.claimed)
	}
	return u.stored
}

// New returns a quota of so many bytes for each tenant.
func New(limit int) *Catalogs { return &Catalogs{limit: limit, large: map[events.Key]*usage{}} }

// Observe takes a key's latest record, which is nil if it has none.
func (c *Catalogs) Observe(key events.Key, r *events.Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r == nil || !r.Runs() {
		delete(c.large, key)
		return
	}
	size := cmp.Or(r.Catalog, &events.Manifest{}).Body.Size
	for _, held := range r.Held {
		size = max(size, held.Body.Size)
	}
	c.updateLocked(r, func(u *usage) { u.stored = max(size-Free, 0) })
}

// Claim counts a listing of so many bytes as the record's catalog, or says why there is
// no room for it. One that is no larger than the last always has room.
func (c *Catalogs) Claim(r *events.Record, size int) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.updateLocked(r, func(own *usage) {
		wanted, others := max(size-Free, 0), 0
		if wanted > own.bytes() {
			for _, u := range c.large {
				if u != own && u.account == own.account {
					others += u.bytes()
				}
			}
			if others+wanted > c.limit {
				err = fmt.Errorf("the catalog of %q is %s, and the large catalogs of tenant %q already take %s of their %s; remove one, or raise --max-tenant-catalogs",
					r.Name, mib(size), r.Tenant, mib(others), mib(c.limit))
				return
			}
		}
		own.claimed, own.claimedAt = wanted, time.Now()
	})
	return err
}

func (c *Catalogs) updateLocked(r *events.Record, change func(*usage)) {
	key := r.Key()
	u := cmp.Or(c.large[key], &usage{account: account{r.Tenant, r.Private != nil}})
	change(u)
	if u.bytes() == 0 {
		delete(c.large, key)
	} else {
		c.large[key] = u
	}
}

func mib(bytes int) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }
