package descriptors

import (
	"net"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/internal/descriptors/quickio"
)

const (
	// strangerGrace is how long a connection has to authenticate, before a newer one
	// may take its place.
	strangerGrace = 500 * time.Millisecond
	placeInterval = 10 * time.Millisecond
)

// Listener accepts connections as strangers, who together get at most half of the budget.
// Beyond that, a new one waits in the system's backlog to take the oldest one's place.
type Listener struct {
	*net.TCPListener
	budget *Budget
	use    Use
	closed atomic.Bool
}

// Listen listens on a TCP address. Connections count as use after [Conn.Admit].
func (b *Budget) Listen(address string, use Use) (*Listener, error) {
	ln, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	return &Listener{TCPListener: ln.(*net.TCPListener), budget: b, use: use}, nil
}

// Accept is [Listener.AcceptConn] for a [net.Listener].
func (l *Listener) Accept() (net.Conn, error) {
	c, err := l.AcceptConn()
	if err != nil {
		return nil, err
	}
	return c, nil
}

// AcceptConn returns the next connection, once it has a place.
func (l *Listener) AcceptConn() (*Conn, error) {
	tcp, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	c := &Conn{Conn: quickio.NewConn(tcp), budget: l.budget, clientUse: l.use}
	for !l.closed.Load() {
		switch placed, overdue := l.budget.placeStranger(c); {
		case placed:
			return c, nil
		case overdue != nil:
			_ = overdue.Close()
		default:
			time.Sleep(placeInterval)
		}
	}
	_ = tcp.Close()
	return nil, net.ErrClosed
}

// Close stops accepting.
func (l *Listener) Close() error {
	l.closed.Store(true)
	return l.TCPListener.Close()
}

// placeStranger counts c if there is room. If not, it returns the stranger that should
// make way, if one has had its time.
func (b *Budget) placeStranger(c *Conn) (placed bool, overdue *Conn) {
	size := size(b.limit())
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.held[stranger] <= size/2 && b.fitsLocked(stranger, 1, size) {
		b.held[stranger]++
		c.accepted, c.element = time.Now(), b.strangers.PushBack(c)
		return true, nil
	}
	// With none there would have been room, in their share.
	if oldest := b.strangers.Front().Value.(*Conn); time.Since(oldest.accepted) >= strangerGrace {
		return false, oldest
	}
	return false, nil
}
