package workers

import (
	"context"
	"sync"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
)

const (
	maxAPITenants = 1024
	apiTenantIdle = 5 * time.Minute
)

// tenantClients has a client for each tenant that has used the API lately. A
// worker that no agent asks mirrors no catalog.
type tenantClients struct {
	open    func(ctx context.Context, tenant string) (*client.Client, error)
	limit   int
	opening group

	mu      sync.Mutex
	clients map[string]*tenantClient
}

type tenantClient struct {
	opened chan struct{} // closed once client or err is set
	client *client.Client
	err    error

	// Guarded by tenantClients.mu. Opening it counts as a user.
	users    int
	lastUsed time.Time
}

func newTenantClients(limit int, open func(ctx context.Context, tenant string) (*client.Client, error)) *tenantClients {
	tc := &tenantClients{open: open, limit: limit, clients: map[string]*tenantClient{}}
	tc.opening.init()
	return tc
}

// get returns a tenant's client, which stays open until done is called. A request
// that gives up does not stop it from being opened for the next.
func (tc *tenantClients) get(ctx context.Context, tenant string) (c *client.Client, done func(), err error) {
	entry, evicted := tc.enter(tenant)
	if evicted != nil {
		evicted.client.Close()
	}
	if entry == nil {
		return nil, nil, events.Errorf(events.Busy, "this worker has requests of %d tenants in hand", tc.limit)
	}
	select {
	case <-entry.opened:
		if entry.err == nil {
			return entry.client, func() { tc.leave(entry) }, nil
		}
		err = entry.err
	case <-ctx.Done():
		err = events.Errorf(events.Unavailable, "the request ended before the catalogs of tenant %q had been read", tenant)
	}
	tc.leave(entry)
	return nil, nil, err
}

// enter counts a user of the tenant's entry. At the limit, a new one takes the
// place of the least recently used, unless all are in use.
func (tc *tenantClients) enter(tenant string) (entry, evicted *tenantClient) {
	tc.mu.Lock()
	defer tc.mu.Unlock()
	if entry = tc.clients[tenant]; entry != nil {
		entry.users++
		return entry, nil
	}
	if len(tc.clients) >= tc.limit {
		var oldest string
		for name, e := range tc.clients {
			if e.users == 0 && (evicted == nil || e.lastUsed.Before(evicted.lastUsed)) {
				oldest, evicted = name, e
			}
		}
		if evicted == nil {
			return nil, nil
		}
		delete(tc.clients, oldest)
	}
	entry = &tenantClient{opened: make(chan struct{}), users: 2}
	tc.clients[tenant] = entry
	tc.opening.start(func(ctx context.Context) {
		defer close(entry.opened)
		ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		entry.client, entry.err = tc.open(ctx, tenant)
		tc.mu.Lock()
		defer tc.mu.Unlock()
		if entry.users, entry.lastUsed = entry.users-1, time.Now(); entry.err != nil {
			delete(tc.clients, tenant)
		}
	})
	return entry, evicted
}

func (tc *tenantClients) leave(entry *tenantClient) {
	tc.mu.Lock()
	defer tc.mu.Unlock()
	entry.users, entry.lastUsed = entry.users-1, time.Now()
}

func (tc *tenantClients) expire(ctx context.Context) {
	ticker := time.NewTicker(time.Minute)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			tc.closeIdle(apiTenantIdle)
		}
	}
}

func (tc *tenantClients) closeIdle(idle time.Duration) {
	tc.mu.Lock()
	defer tc.mu.Unlock()
	for tenant, entry := range tc.clients {
		if entry.users == 0 && time.Since(entry.lastUsed) >= idle {
			entry.client.Close() // one that failed to open is not in the map
			delete(tc.clients, tenant)
		}
	}
}

// close closes every client, once no request has one.
func (tc *tenantClients) close() {
	tc.opening.stop()
	tc.closeIdle(0)
}
