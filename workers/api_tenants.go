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
	w *Worker

	mu      sync.Mutex
	clients map[string]*tenantClient
}

type tenantClient struct {
	open     func() (*client.Client, error)
	users    int
	lastUsed time.Time
}

// get returns a tenant's client, which stays open until done is called.
func (tc *tenantClients) get(tenant string) (c *client.Client, done func(), err error) {
	tc.mu.Lock()
	entry := tc.clients[tenant]
	if entry == nil {
		if len(tc.clients) >= maxAPITenants {
			tc.mu.Unlock()
			return nil, nil, events.Errorf(events.Busy, "this worker is serving %d tenants", maxAPITenants)
		}
		entry = &tenantClient{open: sync.OnceValues(func() (*client.Client, error) {
			ctx, cancel := context.WithTimeout(tc.w.drained, 30*time.Second)
			defer cancel()
			return client.New(ctx, tc.w.bus.Conn, client.Options{Tenant: tenant, Namespace: tc.w.opts.Namespace, Logger: tc.w.log})
		})}
		tc.clients[tenant] = entry
	}
	entry.users++
	tc.mu.Unlock()

	c, err = entry.open()
	done = func() {
		tc.mu.Lock()
		defer tc.mu.Unlock()
		entry.users--
		if entry.lastUsed = time.Now(); err != nil && tc.clients[tenant] == entry {
			delete(tc.clients, tenant)
		}
	}
	if err != nil {
		done()
	}
	return c, done, err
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
			c, _ := entry.open() // one that failed to open is not in the map
			c.Close()
			delete(tc.clients, tenant)
		}
	}
}
