package toolset

import (
	"context"
	"sync"
	"time"

	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

// syncWait bounds the wait for a mirror that is behind the store.
const syncWait = 2 * time.Second

// Mirror follows every tenant's sets, from when one is first asked for. While NATS is out
// of reach it goes by what it last knew. It is safe for concurrent use.
type Mirror struct {
	state store.State
	key   *seal.Key

	ctx       context.Context // ends with Close
	stop      context.CancelFunc
	begin     sync.Once
	following sync.WaitGroup

	mu   sync.RWMutex
	sets map[string]version // by key
	// loaded is set once every set has been read.
	loaded bool
	// advanced is closed and replaced at each change of sets or loaded.
	advanced chan struct{}
	watchers map[*watcher]struct{}
}

// version is a set with its digest, and its sequence in the store.
type version struct {
	set    *Set
	digest string
	seq    uint64
}

type watcher struct {
	key     string
	changed func(old, now *Set)
}

// NewMirror returns a mirror that has read nothing yet. Call Close when done.
func NewMirror(state store.State, key *seal.Key) *Mirror {
	m := &Mirror{state: state, key: key, sets: map[string]version{}, advanced: make(chan struct{}), watchers: map[*watcher]struct{}{}}
	m.ctx, m.stop = context.WithCancel(context.Background())
	return m
}

// Close stops following.
func (m *Mirror) Close() {
	m.stop()
	m.begin.Do(func() {})
	m.following.Wait()
}

// Ref returns the set of a tenant that has a name at any moment. There need be none now.
func (m *Mirror) Ref(tenant, name string) Ref {
	m.begin.Do(func() {
		m.following.Go(func() { m.state.Follow(m.ctx, KeyPrefix+">", store.Follower{Entry: m.take, Synced: m.synced}) })
	})
	return Ref{name: name, key: keyOf(tenant, name), mirror: m}
}

func (m *Mirror) take(e store.Entry) {
	var now version
	if e.Value != nil {
		now = versionOf(Decode(m.key, e), e.Seq)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	old := m.sets[e.Key]
	if now.set == nil {
		delete(m.sets, e.Key)
	} else {
		m.sets[e.Key] = now
	}
	m.advanceLocked()
	for w := range m.watchers {
		if w.key == e.Key && old.digest != now.digest {
			w.changed(old.set, now.set)
		}
	}
}

func versionOf(s *Set, seq uint64) version { return version{s, s.Digest(), seq} }

func (m *Mirror) synced() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.loaded = true
	m.advanceLocked()
}

func (m *Mirror) advanceLocked() {
	close(m.advanced)
	m.advanced = make(chan struct{})
}

// get returns a key's set, which may be nil, and a channel that is closed once it may differ.
func (m *Mirror) get(key string) (v version, loaded bool, advanced <-chan struct{}) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.sets[key], m.loaded, m.advanced
}

// sync waits briefly until the mirror has what the store's leader has for a key.
func (m *Mirror) sync(ctx context.Context, key string) {
	ctx, cancel := context.WithTimeout(ctx, syncWait)
	defer cancel()
	latest, err := m.state.Latest(ctx, key)
	for err == nil {
		v, loaded, advanced := m.get(key)
		if loaded && latest.Value == nil && v.set == nil || v.set != nil && v.seq >= max(latest.Seq, 1) {
			return
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return
		}
	}
}

func (m *Mirror) watch(ctx context.Context, w *watcher) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.watchers[w] = struct{}{}
	context.AfterFunc(ctx, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.watchers, w)
	})
}
