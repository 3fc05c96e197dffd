package pool

import (
	"container/list"
	"errors"
	"sync"
	"time"
)

var (
	// ErrClosed is returned by Get and Replace once the pool is closed.
	ErrClosed = errors.New("the connection pool is closed")
	// ErrRemoved is returned by a Get or Replace that Remove interrupted.
	ErrRemoved = errors.New("the server was removed while connecting to it")
)

// Pool holds at most one connection for each key. It is safe for concurrent use.
type Pool[C Conn] struct {
	opts Options
	// running counts dials, closes, reports and armed timers. It is added to only
	// under mu, on behalf of a dial or an unclosed connection, so never once Close
	// has seen the last of those end.
	running sync.WaitGroup

	// mu guards what follows, and every slot, entry, dial and lease. It is never
	// held while calling Dial, Close or OnRemove.
	mu       sync.Mutex
	slots    map[Key]*slot[C]
	onDemand list.List // pooled on-demand entries, most recently used first
	stats    Stats
	closed   bool
}

// slot is all that the pool knows of one key. It exists while any of it is in use.
type slot[C Conn] struct {
	key      Key
	current  *entry[C]   // the pooled connection, if any
	draining []*entry[C] // those that left the pool and are not yet closed
	dialing  *dial[C]    // the one dial that may still store its connection
	dials    []*dial[C]  // dialing, and cancelled ones that have not ended
	callers  int         // Get and Replace calls under way
	removals int         // lets those callers see that Remove came by
}

// entry is one open connection.
type entry[C Conn] struct {
	conn C
	slot *slot[C]

	leases [leaseKinds]int

	place       *list.Element // in Pool.onDemand; nil unless pooled and on demand
	lastUsed    time.Time
	idleTimeout time.Duration
	timer       *time.Timer // the idle check while pooled, then the drain deadline

	closing  bool
	closed   chan struct{}
	closeErr error // set before closed is closed
}

func (e *entry[C]) pooled() bool { return e.slot.current == e }

// pinned reports whether a lease holds off idle and LRU eviction, and the close.
func (e *entry[C]) pinned() bool { return e.leases[pinning]+e.leases[using] > 0 }

// New returns an empty pool. Call Close when done with it.
func New[C Conn](opts Options) *Pool[C] {
	return &Pool[C]{opts: opts.withDefaults(), slots: map[Key]*slot[C]{}}
}

// Acquire leases the key's connection, if it has one. It never dials or waits.
func (p *Pool[C]) Acquire(key Key) (*Lease[C], bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.slots[key]
	if s == nil || s.current == nil {
		return nil, false
	}
	return p.leaseLocked(s.current, using), true
}

// Stats returns the pool's counters.
func (p *Pool[C]) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stats
}

// tidyLocked forgets a key that has nothing left.
func (p *Pool[C]) tidyLocked(s *slot[C]) {
	if s.current == nil && len(s.draining) == 0 && len(s.dials) == 0 && s.callers == 0 {
		delete(p.slots, s.key)
	}
}
