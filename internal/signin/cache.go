package signin

import (
	"sync"
	"time"
)

// cache keeps values until they expire. When it is full, any one makes room.
type cache[K comparable, V any] struct {
	limit   int
	mu      sync.RWMutex
	entries map[K]cached[V]
}

type cached[V any] struct {
	value   V
	expires time.Time
}

func newCache[K comparable, V any](limit int) *cache[K, V] {
	return &cache[K, V]{limit: limit, entries: map[K]cached[V]{}}
}

func (c *cache[K, V]) get(key K) (V, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	entry := c.entries[key]
	return entry.value, time.Now().Before(entry.expires)
}

func (c *cache[K, V]) put(key K, value V, expires time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for other := range c.entries {
		if len(c.entries) < c.limit {
			break
		}
		delete(c.entries, other)
	}
	c.entries[key] = cached[V]{value, expires}
}
