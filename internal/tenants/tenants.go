// Package tenants keeps one client for each tenant that a process serves, so that
// its front doors mirror a tenant's catalogs once between them.
package tenants

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
)

const (
	// DefaultLimit is the usual limit on the clients that are only borrowed.
	DefaultLimit = 1024
	// idleTimeout is how long a borrowed client stays after its last use.
	idleTimeout = 5 * time.Minute
	openTimeout = 30 * time.Second
)

var errClosed = errors.New("this process is shutting down")

// Cache opens a tenant's client when it is first wanted. It is safe for concurrent use.
type Cache struct {
	open  func(ctx context.Context, tenant string) (*client.Client, error)
	limit int

	ctx        context.Context // ends with Close
	stop       context.CancelFunc
	background sync.WaitGroup

	mu      sync.Mutex
	entries map[string]*entry
	kept    int // entries that do not count against the limit
}

type entry struct {
	opened chan struct{} // closed once client or err is set
	client *client.Client
	err    error

	// Guarded by Cache.mu. Opening it counts as a user.
	users    int
	kept     bool
	lastUsed time.Time
}

func (e *entry) unused() bool { return e.users == 0 && !e.kept }

// New returns a cache that has at most limit borrowed clients. Call Close when done.
func New(limit int, open func(ctx context.Context, tenant string) (*client.Client, error)) *Cache {
	c := &Cache{open: open, limit: limit, entries: map[string]*entry{}}
	c.ctx, c.stop = context.WithCancel(context.Background())
	c.background.Go(c.expire)
	return c
}

// Borrow returns a tenant's client, which stays open until done is called. A request
// that gives up does not stop it from being opened for the next.
func (c *Cache) Borrow(ctx context.Context, tenant string) (_ *client.Client, done func(), err error) {
	e, err := c.get(ctx, tenant, false)
	if err != nil {
		return nil, nil, err
	}
	return e.client, func() { c.leave(e) }, nil
}

// Keep returns a tenant's client, which stays open until the cache closes. No limit
// applies, so the tenant must be that of a verified caller.
func (c *Cache) Keep(ctx context.Context, tenant string) (*client.Client, error) {
	e, err := c.get(ctx, tenant, true)
	if err != nil {
		return nil, err
	}
	c.leave(e)
	return e.client, nil
}

// get returns an entry that has opened, with one more user.
func (c *Cache) get(ctx context.Context, tenant string, keep bool) (*entry, error) {
	e, evicted, err := c.enter(tenant, keep)
	if evicted != nil {
		evicted.client.Close()
	}
	if err != nil {
		return nil, err
	}
	select {
	case <-e.opened:
		if e.err == nil {
			return e, nil
		}
		err = e.err
	case <-ctx.Done():
		err = events.Errorf(events.Unavailable, "the request ended before the catalogs of tenant %q had been read", tenant)
	}
	c.leave(e)
	return nil, err
}

// enter counts a user of the tenant's entry. At the limit, a new one takes the
// place of the least recently used, unless all are in use.
func (c *Cache) enter(tenant string, keep bool) (e, evicted *entry, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return nil, nil, errClosed
	}
	e = c.entries[tenant]
	if e == nil {
		if !keep && len(c.entries)-c.kept >= c.limit {
			if evicted = c.evictLocked(); evicted == nil {
				return nil, nil, events.Errorf(events.Busy, "this worker has requests of %d tenants in hand", c.limit)
			}
		}
		e = c.openLocked(tenant)
	}
	if keep && !e.kept {
		e.kept = true
		c.kept++
	}
	e.users++
	return e, evicted, nil
}

func (c *Cache) evictLocked() (oldest *entry) {
	var name string
	for tenant, e := range c.entries {
		if e.unused() && (oldest == nil || e.lastUsed.Before(oldest.lastUsed)) {
			name, oldest = tenant, e
		}
	}
	if oldest != nil {
		delete(c.entries, name)
	}
	return oldest
}

func (c *Cache) openLocked(tenant string) *entry {
	e := &entry{opened: make(chan struct{}), users: 1}
	c.entries[tenant] = e
	c.background.Go(func() {
		defer close(e.opened)
		ctx, cancel := context.WithTimeout(c.ctx, openTimeout)
		defer cancel()
		e.client, e.err = c.open(ctx, tenant)
		c.mu.Lock()
		defer c.mu.Unlock()
		e.users, e.lastUsed = e.users-1, time.Now()
		if e.err != nil {
			delete(c.entries, tenant)
			if e.kept {
				c.kept--
			}
		}
	})
	return e
}

func (c *Cache) leave(e *entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.users, e.lastUsed = e.users-1, time.Now()
}

func (c *Cache) expire() {
	ticker := time.NewTicker(time.Minute)
	defer ticker.Stop()
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-ticker.C:
			c.closeWhere(func(e *entry) bool { return e.unused() && time.Since(e.lastUsed) >= idleTimeout })
		}
	}
}

func (c *Cache) closeWhere(done func(*entry) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for tenant, e := range c.entries {
		if done(e) {
			e.client.Close() // one that failed to open is not in the map
			delete(c.entries, tenant)
		}
	}
}

// Close closes every client.
func (c *Cache) Close() {
	c.mu.Lock()
	c.stop()
	c.mu.Unlock()
	c.background.Wait()
	c.closeWhere(func(*entry) bool { return true })
}
