// Package budget bounds the bytes of calls that a process holds at once.
//
// Each call has a [Reservation], which grows through a [Meter] as its arguments and its
// result arrive, and is released once. What finds no room waits briefly, and is then refused.
//
// A call that holds some bytes may need more, so calls could fill the budget and then
// wait for one another. To prevent that, ordinary growth stops well short of the limit,
// and one call at a time may go further until it is released: one of each caller, past
// that caller's share, and one of the process. Results may go further than arguments, so
// that calls which have run are never held up by those which have not.
package budget

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

const (
	// Default is the size of a budget that is given none.
	Default = 512 << 20
	// Least is the smallest budget of any use.
	Least = 1 << 20
	// Uncounted is what a call may hold without being counted. Its connection costs as much.
	Uncounted = 32 << 10
	// DefaultWait is how long a call waits for room.
	DefaultWait = 5 * time.Second

	// maxSmall is the most that a call may hold and still use the room kept from large ones.
	maxSmall = 1 << 20
)

// part is the part of a call that bytes are for.
type part int

const (
	arguments part = iota
	result
)

// ceilings are in sixteenths of the budget. One caller's large calls grow up to share,
// and those of all callers up to open. The call that is ahead of all grows up to most.
var ceilings = [...]struct{ share, open, most int64 }{
	arguments: {share: 7, open: 12, most: 14},
	result:    {share: 8, open: 13, most: 15},
}

// maxWaiting bounds one caller's calls that wait for room. Those that wait with a result
// hold turns at their servers, and must leave some of the default 256 to others.
var maxWaiting = [...]int{arguments: 128, result: 192}

// maxOwn, in sixteenths too, keeps a caller that has much already from going ahead of all.
const maxOwn = 11

// Owner is whoever bytes are counted against: a tenant's caller, one of its servers, or
// all of its listings.
type Owner struct {
	Tenant, Caller, Server string
	Listings               bool
}

// Budget is the bytes of calls that one process may hold. A nil one counts nothing.
type Budget struct {
	// ReleasedLarge, if it is set before the first call, is told when a call lets go of
	// more than a MiB, which may so have become garbage. It must not block.
	ReleasedLarge func()

	limit int64
	wait  time.Duration

	// mu also guards the budget's reservations.
	mu         sync.Mutex
	used, peak int64
	refused    uint64
	accounts   map[Owner]*account
	ahead      [2]*Reservation // by part
	waiters    []*waiter       // results first, and then in order of arrival
}

// account is what one owner holds. It exists while that owner holds or awaits anything.
type account struct {
	held    int64
	waiting int
	ahead   [2]*Reservation // by part
	// stuck is set when a wait has run out, until a large call ends. Meanwhile none of
	// the owner's calls wait, since they might hold turns that others need.
	stuck bool
}

type waiter struct {
	reservation *Reservation
	part        part
	bytes       int64
	granted     chan struct{}
}

// New returns a budget of limit bytes, in which calls wait for room for so long. Zero
// stands for the default of either.
func New(limit int64, wait time.Duration) *Budget {
	return &Budget{limit: cmp.Or(limit, Default), wait: cmp.Or(wait, DefaultWait), accounts: map[Owner]*account{}}
}

// Stats are a budget's figures.
type Stats struct {
	Limit, Used int64
	Waiting     int
	// Refused counts the arguments and results that found no room.
	Refused uint64
}

// Stats returns the figures as they are now.
func (b *Budget) Stats() Stats {
	b.mu.Lock()
	defer b.mu.Unlock()
	return Stats{Limit: b.limit, Used: b.used, Waiting: len(b.waiters), Refused: b.refused}
}

// TakePeak returns the most that was in use since it was last called.
func (b *Budget) TakePeak() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	peak := b.peak
	b.peak = b.used
	return peak
}

func (b *Budget) sixteenths(n int64) int64 { return b.limit / 16 * n }

func (b *Budget) small(size int64) bool { return size <= min(maxSmall, b.sixteenths(1)) }

func (b *Budget) accountLocked(owner Owner) *account {
	a := b.accounts[owner]
	if a == nil {
		a = new(account)
		b.accounts[owner] = a
	}
	return a
}

// grantLocked adds n bytes to r if there is room for them.
func (b *Budget) grantLocked(r *Reservation, p part, n int64) bool {
	a, c := b.accountLocked(r.owner), ceilings[p]
	others, more := a.held-r.counted(), r.size+n-r.counted()
	total, own := b.used+more, a.held+more
	free, open := b.limit-total, total <= b.sixteenths(c.open)
	switch {
	case !r.large && b.small(r.size+n):
		if free < 0 || others > 0 && own > 2*free {
			return false
		}
	case open && own <= min(b.sixteenths(c.share), free):
	case a.ahead[p] != nil && a.ahead[p] != r:
		return false
	case open:
		a.ahead[p] = r
	case b.ahead[p] != nil && b.ahead[p] != r, total > b.sixteenths(c.most), others > 0 && own > b.sixteenths(maxOwn):
		return false
	default:
		a.ahead[p], b.ahead[p] = r, r
	}
	b.resizeLocked(r, r.size+n)
	return true
}

// resizeLocked sets r's size, room or no room. A reservation that holds nothing is not ahead.
func (b *Budget) resizeLocked(r *Reservation, size int64) {
	before := r.counted()
	r.size = size
	change := r.counted() - before
	if change == 0 {
		return
	}
	a := b.accountLocked(r.owner)
	a.held, b.used = a.held+change, b.used+change
	b.peak = max(b.peak, b.used)
	if r.counted() > 0 {
		return
	}
	b.fallBackLocked(r, arguments)
	b.fallBackLocked(r, result)
	a.stuck = a.stuck && (r.refused || b.small(before))
	b.forgetLocked(r.owner)
}

// fallBackLocked ends r's going ahead, if it does.
func (b *Budget) fallBackLocked(r *Reservation, p part) {
	if a := b.accounts[r.owner]; a != nil && a.ahead[p] == r {
		a.ahead[p] = nil
	}
	if b.ahead[p] == r {
		b.ahead[p] = nil
	}
}

func (b *Budget) forgetLocked(owner Owner) {
	if a := b.accounts[owner]; a != nil && a.held == 0 && a.waiting == 0 {
		delete(b.accounts, owner)
	}
}

// shrinkLocked lowers r's size, and gives the room to those who wait.
func (b *Budget) shrinkLocked(r *Reservation, size int64) {
	counted := r.counted() > 0
	b.resizeLocked(r, size)
	if !counted {
		return
	}
	b.waiters = slices.DeleteFunc(b.waiters, func(w *waiter) bool {
		if !w.reservation.released && !b.grantLocked(w.reservation, w.part, w.bytes) {
			return false
		}
		close(w.granted)
		return true
	})
}

// enqueueLocked returns a new waiter, or nil if r's owner may not wait.
func (b *Budget) enqueueLocked(r *Reservation, p part, n int64) *waiter {
	a := b.accountLocked(r.owner)
	if a.stuck || a.waiting >= maxWaiting[p] {
		return nil
	}
	a.waiting++
	w := &waiter{reservation: r, part: p, bytes: n, granted: make(chan struct{})}
	at := slices.IndexFunc(b.waiters, func(other *waiter) bool { return other.part < p })
	if at < 0 {
		at = len(b.waiters)
	}
	b.waiters = slices.Insert(b.waiters, at, w)
	return w
}

// dequeueLocked ends a wait, and reports whether it got its room.
func (b *Budget) dequeueLocked(w *waiter, timedOut bool) bool {
	a, at := b.accounts[w.reservation.owner], slices.Index(b.waiters, w)
	a.waiting--
	if at >= 0 {
		b.waiters = slices.Delete(b.waiters, at, at+1)
		a.stuck = a.stuck || timedOut
	}
	return at < 0
}
