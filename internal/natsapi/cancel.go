package natsapi

import (
	"context"
	"crypto/sha256"
	"slices"
	"sync"
	"time"
)

// A cancel travels on another subject than its request, and can overtake it. So
// the latest ones are remembered for a while.
const (
	cancelMemory     = 10 * time.Second
	maxRecentCancels = 1024
)

// cancelKey names a request. It has the token in it, so that one caller cannot
// cancel another's request, by design or by choosing the same ID.
type cancelKey struct {
	tenant, id string
	token      [sha256.Size]byte
}

func cancelKeyOf(tenant string, req request) cancelKey {
	return cancelKey{tenant, req.ID, sha256.Sum256([]byte(req.Token))}
}

type recentCancel struct {
	key cancelKey
	at  time.Time
}

// cancels has the API's requests that can be cancelled. The zero value is ready.
type cancels struct {
	mu      sync.Mutex
	running map[*context.CancelFunc]cancelKey
	recent  []recentCancel
}

// enter has cancel called if the request is cancelled before leave is.
func (c *cancels) enter(key cancelKey, cancel context.CancelFunc) (leave func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.ContainsFunc(c.recent, func(r recentCancel) bool { return r.key == key && time.Since(r.at) < cancelMemory }) {
		cancel()
	}
	if c.running == nil {
		c.running = map[*context.CancelFunc]cancelKey{}
	}
	c.running[&cancel] = key
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.running, &cancel)
	}
}

// cancel cancels every request with the key.
func (c *cancels) cancel(key cancelKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for cancel, k := range c.running {
		if k == key {
			(*cancel)()
		}
	}
	if len(c.recent) == maxRecentCancels {
		c.recent = c.recent[1:]
	}
	c.recent = append(c.recent, recentCancel{key, time.Now()})
}
