package embeddings

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/toolberth/toolberth/internal/search"
	"github.com/toolberth/toolberth/internal/store"
)

// maxPrivate bounds a tenant's vectors of callers' own catalogs. Past it they are embedded anew.
const maxPrivate = 20_000

// mirrors has the mirror of each tenant that has searched.
type mirrors struct {
	follow func(tenant string, m *mirror)

	mu       sync.Mutex
	byTenant map[string]*mirror
	closed   bool
}

func newMirrors(follow func(tenant string, m *mirror)) *mirrors {
	return &mirrors{follow: follow, byTenant: map[string]*mirror{}}
}

// of returns a tenant's mirror, which it starts if need be.
func (ms *mirrors) of(tenant string) *mirror {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if ms.byTenant[tenant] == nil {
		m := &mirror{synced: make(chan struct{}), began: time.Now(), stored: vectors{}, private: vectors{}}
		ms.byTenant[tenant] = m
		if !ms.closed {
			ms.follow(tenant, m)
		}
	}
	return ms.byTenant[tenant]
}

// ifAny calls f with the tenant's mirror, if it has one.
func (ms *mirrors) ifAny(tenant string, f func(*mirror)) {
	ms.mu.Lock()
	m := ms.byTenant[tenant]
	ms.mu.Unlock()
	if m != nil {
		f(m)
	}
}

// close lets no more mirrors start.
func (ms *mirrors) close() {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	ms.closed = true
}

type vectors = map[search.Digest]*search.Vector

// mirror has one tenant's vectors.
type mirror struct {
	synced chan struct{} // closed once the store has been read
	began  time.Time

	mu              sync.RWMutex
	stored, private vectors
}

func (m *mirror) follow(ctx context.Context, from store.Vectors) {
	from.Follow(ctx, func(d store.VectorDigest, vector []byte) {
		m.put(d, search.VectorOf(vector))
	}, sync.OnceFunc(func() { close(m.synced) }))
}

// await reports whether the store has been read. It waits no later than limit after the mirror's start.
func (m *mirror) await(ctx context.Context, limit time.Duration) bool {
	select {
	case <-m.synced:
	case <-ctx.Done():
	case <-time.After(limit - time.Since(m.began)):
	}
	select {
	case <-m.synced:
		return true
	default:
		return false
	}
}

// get returns the texts' vectors, and the texts that have none to compare with like.
func (m *mirror) get(all []search.Text, like *search.Vector) (found []*search.Vector, lacking []search.Text) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	found = make([]*search.Vector, len(all))
	for i := range all {
		found[i] = m.stored[all[i].Digest]
		if !found[i].Fits(like) {
			found[i] = m.private[all[i].Digest]
		}
		if !found[i].Fits(like) {
			lacking = append(lacking, all[i])
		}
	}
	return found, lacking
}

func (m *mirror) put(d search.Digest, vector *search.Vector) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stored[d] = vector
}

func (m *mirror) putPrivate(d search.Digest, vector *search.Vector) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.private) >= maxPrivate {
		clear(m.private)
	}
	m.private[d] = vector
}

// keepOnly forgets the vectors that have gone from the store.
func (m *mirror) keepOnly(stored map[store.VectorDigest]bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.stored, func(d search.Digest, _ *search.Vector) bool { return !stored[d] })
}
