package pool

// leaseKind says whether a lease counts as use. Any holds off idle and LRU eviction.
type leaseKind uint8

const (
	pinning leaseKind = iota // leaves the last-used time alone
	using                    // is a use when taken and when released
	leaseKinds
)

// Lease keeps a connection open until it is released, or until the connection
// has been out of the pool for [Options].Drain. It is safe for concurrent use.
type Lease[C Conn] struct {
	pool     *Pool[C]
	entry    *entry[C]
	kind     leaseKind
	released bool
}

func (p *Pool[C]) leaseLocked(e *entry[C], kind leaseKind) *Lease[C] {
	e.leases[kind]++
	if kind == using {
		p.touchLocked(e)
	}
	return &Lease[C]{pool: p, entry: e, kind: kind}
}

// Conn returns the leased connection, which is the same for the lease's whole life.
func (l *Lease[C]) Conn() C { return l.entry.conn }

// Release ends the lease. It never waits for a close, and later calls do nothing.
func (l *Lease[C]) Release() {
	p, e := l.pool, l.entry
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.released {
		return
	}
	l.released = true
	e.leases[l.kind]--
	if l.kind == using {
		p.touchLocked(e)
	}
	switch {
	case e.place != nil:
		p.watchIdleLocked(e)
		p.trimLocked()
	case !e.pooled() && !e.pinned():
		p.closeLocked(e)
	}
}

// Evict takes this lease's connection out of the pool, for the reason [Failed].
// If it has left already, nothing happens: its successor is never touched. Evict
// does not release the lease, and may be called after Release.
func (l *Lease[C]) Evict() {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	if l.entry.pooled() {
		l.pool.retireLocked(l.entry, Failed)
	}
}
