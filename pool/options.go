package pool

import (
	"context"
	"time"
)

// Key identifies a connection. Keys that differ in any field share nothing.
type Key struct {
	Tenant string
	Server string
	// Instance tells apart the private instances of a server.
	Instance string
	// Identity stands for the endpoint and the credential. Use a keyed hash, never the secret.
	Identity string
}

// Conn is what a pool holds. The pool calls Close exactly once, and may do so
// while the connection is in use if a lease outstays the drain.
type Conn interface{ Close() error }

// Reason says why a connection left the pool.
type Reason string

// The reasons.
const (
	Failed   Reason = "failed"   // Lease.Evict
	Idle     Reason = "idle"     // on demand, and unused for its idle timeout
	LRU      Reason = "lru"      // on demand, and the least recently used of too many
	Replaced Reason = "replaced" // Pool.Replace
	Removed  Reason = "removed"  // Pool.Remove
	Shutdown Reason = "shutdown" // Pool.Close
)

// Options configures a pool. A number that is not positive takes its default.
type Options struct {
	// MaxOnDemand caps on-demand connections; 1,000 by default. Those in use are
	// never evicted, so the pool exceeds the cap while more than that are in use.
	MaxOnDemand int
	// IdleTimeout is how long an on-demand connection may go unused; 5 minutes by default.
	IdleTimeout time.Duration
	// Drain is how long a connection that left the pool may stay open for its
	// leases; 30 seconds by default.
	Drain time.Duration
	// OnRemove is called once for each connection that leaves the pool. Each call
	// has its own goroutine, so calls may overlap, and the key may have a new
	// connection by then. It may call any method of the pool but Close, which
	// waits for it.
	OnRemove func(Key, Reason)
}

func (o Options) withDefaults() Options {
	o.MaxOnDemand = positiveOr(o.MaxOnDemand, 1000)
	o.IdleTimeout = positiveOr(o.IdleTimeout, 5*time.Minute)
	o.Drain = positiveOr(o.Drain, 30*time.Second)
	return o
}

func positiveOr[N int | time.Duration](n, fallback N) N {
	if n > 0 {
		return n
	}
	return fallback
}

// Source says how to open a connection, and how long to keep it.
type Source[C Conn] struct {
	// Dial connects, and proves the connection usable (for MCP, lists it). If it
	// fails, it closes what it opened. It must set its own timeout and return soon
	// after ctx ends. The connection must not depend on ctx, which ends when Dial
	// has returned.
	Dial func(ctx context.Context) (C, error)
	// OnDemand makes the connection subject to idle and LRU eviction.
	OnDemand bool
	// IdleTimeout, if positive, overrides the pool's.
	IdleTimeout time.Duration
}

// Stats is a pool's counters at one instant. Opened - Closed == Size + Draining.
type Stats struct {
	Opened   int // dials that returned a connection
	Closed   int // connections whose Close has returned
	Size     int // connections in the pool
	Draining int // connections out of the pool and not yet closed
}
