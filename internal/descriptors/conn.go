package descriptors

import (
	"container/list"
	"context"
	"net"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/internal/descriptors/quickio"
)

// Conn is a connection that counts against a budget until it is closed.
type Conn struct {
	quickio.Conn
	budget *Budget
	// accepted is when a listener let it in, and clientUse what it counts as once admitted.
	accepted  time.Time
	clientUse Use

	admitted, idle atomic.Bool

	// These are under the budget's lock. An upstream socket is in no list.
	use     Use
	element *list.Element
	closed  bool
}

// Close closes the connection, and gives its descriptor back.
func (c *Conn) Close() error {
	err := c.Conn.Close()
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	if !c.closed {
		c.closed = true
		c.leaveLocked()
	}
	return err
}

func (c *Conn) leaveLocked() {
	b := c.budget
	b.held[c.use]--
	switch {
	case c.use == stranger:
		b.strangers.Remove(c.element)
	case c.element != nil:
		b.clients.Remove(c.element)
	}
}

// Admit says that an accepted connection has authenticated, after which it is closed
// to make room only while it is idle. If there is no room for it, it stays a stranger.
func (c *Conn) Admit() error {
	if c.admitted.Load() {
		return nil
	}
	b := c.budget
	if err := b.take(c.clientUse, 1, c); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if c.closed || c.admitted.Swap(true) {
		b.held[c.clientUse]--
		return nil
	}
	c.leaveLocked()
	c.use, c.element = c.clientUse, b.clients.PushBack(c)
	return nil
}

// DialFunc is the signature of [net.Dialer.DialContext].
type DialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// Dial returns a dial of TCP whose sockets count as [Upstream].
func (b *Budget) Dial(dial DialFunc) DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if err := b.Take(Upstream, 1); err != nil {
			return nil, err
		}
		conn, err := dial(ctx, network, address)
		if err != nil {
			b.Release(Upstream, 1)
			return nil, err
		}
		return &Conn{Conn: quickio.NewConn(conn.(*net.TCPConn)), budget: b, use: Upstream}, nil
	}
}
