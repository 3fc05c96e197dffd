// Package connections dials servers and keeps their connections in the worker's pool.
// Each owned server has a [Slot], which its reconciler fills and its calls lease from.
package connections

import (
	"context"
	"net/netip"
	"time"

	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/netguard"
	"github.com/toolberth/toolberth/pool"
	"github.com/toolberth/toolberth/workers/internal/hosts"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// Options configure a [Pool].
type Options struct {
	Budget *budget.Budget
	*owned.Env
	// Fleet returns the ID by which this fleet's gateways name it.
	Fleet         func() string
	Version       string
	AllowNetworks []netip.Prefix
	SecretFiles   []string

	MaxOnDemand, MaxDials, MaxDialsPerHost int
	// Drain is how long calls may go on over a connection that has been replaced, and
	// Drained ends when they may go on no longer because the worker is stopping.
	Drain   time.Duration
	Drained context.Context

	// Dead reports whether another worker has been given up.
	Dead func(worker string) bool
	// OnDial and OnRemove are told of each dial's end, and of each connection's.
	OnDial   func(context.Context, error)
	OnRemove func(pool.Key, pool.Reason)
}

// Pool is what all of a worker's connections share.
type Pool struct {
	opts  Options
	conns *pool.Pool[*Conn]
	dials dialQueue
	hosts hosts.Table
	guard *netguard.Guard
	locks *oauthRefreshLocks
}

// Lease keeps a connection open until it is released.
type Lease = pool.Lease[*Conn]

// NewPool returns an empty pool. Call Close when done.
func NewPool(o Options) *Pool {
	return &Pool{
		opts:  o,
		conns: pool.New[*Conn](pool.Options{MaxOnDemand: o.MaxOnDemand, Drain: o.Drain, OnRemove: o.OnRemove}),
		dials: dialQueue{newDialLimiter(o.MaxDials, o.MaxDialsPerHost), newDialLimiter(o.MaxDials, o.MaxDialsPerHost)},
		guard: netguard.New(o.AllowNetworks),
		locks: &oauthRefreshLocks{state: o.Store.State, worker: o.Worker, dead: o.Dead},
	}
}

// Stats returns the pool's counters.
func (p *Pool) Stats() pool.Stats { return p.conns.Stats() }

// Close ends what is left once every [Slot] is closed.
func (p *Pool) Close() {
	_ = p.conns.Close(p.opts.Drained) // the slots have emptied it
	p.hosts.Wait()
	p.guard.Close()
}
