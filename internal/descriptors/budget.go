// Package descriptors shares out the process's file descriptors among its clients, its
// children and its sockets to MCP servers, and keeps a reserve that none of them can
// take. The store lives on that reserve: one file that it cannot open stops a stream.
package descriptors

import (
	"container/list"
	"errors"
	"fmt"
	"sync"
)

// ErrShort refuses a use that would break the reserve.
var ErrShort = errors.New("toolberth is short of file descriptors")

// Use is what a descriptor is for. Each use has a share that the others cannot take.
type Use int

// The uses.
const (
	// stranger is an accepted connection that has not authenticated.
	stranger Use = iota
	HTTPClient
	NATSClient
	// Upstream is for children and for sockets to MCP servers.
	Upstream
	uses
)

// Process is this process's budget.
var Process = New(processLimit)

// Budget counts the descriptors in use. It is safe for concurrent use.
type Budget struct {
	limit func() int

	mu        sync.Mutex
	held      [uses]int
	strangers list.List // of *Conn, oldest first
	clients   list.List // of *Conn
	closeIdle func()
}

// New returns a budget that asks for its limit each time, since that can be changed
// from outside the process.
func New(limit func() int) *Budget { return &Budget{limit: limit, closeIdle: func() {}} }

// OnShortage names the function that closes idle upstream sockets.
func (b *Budget) OnShortage(closeIdle func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closeIdle = closeIdle
}

// size returns what a limit leaves after the reserve.
func size(limit int) int { return limit - min(max(limit/8, 64), 1024, limit/2) }

// share returns how much of a budget of that size each use is sure of.
func share(size int) int { return max(size/16, 1) }

func (b *Budget) fitsLocked(use Use, n, size int) bool {
	after, total := b.held, 0
	after[use] += n
	for _, held := range after {
		total += max(held, share(size))
	}
	return total <= size || after[use] <= share(size)
}

// Take counts n descriptors as in use, until [Budget.Release]. To make room it closes
// strangers' connections, then idle upstream sockets, and then idle clients' connections.
func (b *Budget) Take(use Use, n int) error { return b.take(use, n, nil) }

// take is Take on behalf of a connection, which is not closed to make room.
func (b *Budget) take(use Use, n int, asker *Conn) error {
	limit := b.limit()
	for swept := false; ; {
		b.mu.Lock()
		if b.fitsLocked(use, n, size(limit)) {
			b.held[use] += n
			b.mu.Unlock()
			return nil
		}
		spare, closeIdle := b.spareStrangerLocked(size(limit), asker), b.closeIdle
		if spare == nil && swept {
			spare = b.idleClientLocked(use, size(limit))
		}
		b.mu.Unlock()
		switch {
		case spare != nil:
			_ = spare.Close()
		case !swept:
			swept = true
			closeIdle()
		default:
			return fmt.Errorf("%w: its limit is %d, and what is left is kept for the store; raise the limit (ulimit -n)", ErrShort, limit)
		}
	}
}

// Release undoes a Take.
func (b *Budget) Release(use Use, n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held[use] -= n
}

// spareStrangerLocked returns the oldest stranger, if they have more than their share.
func (b *Budget) spareStrangerLocked(size int, asker *Conn) *Conn {
	for e := b.strangers.Front(); e != nil && b.held[stranger] > share(size); e = e.Next() {
		if c := e.Value.(*Conn); c != asker {
			return c
		}
	}
	return nil
}

// idleClientLocked returns a client between requests whose end makes room for use.
func (b *Budget) idleClientLocked(use Use, size int) *Conn {
	for e := b.clients.Front(); e != nil; e = e.Next() {
		if c := e.Value.(*Conn); c.idle.Load() && (c.use == use || b.held[c.use] > share(size)) {
			return c
		}
	}
	return nil
}
