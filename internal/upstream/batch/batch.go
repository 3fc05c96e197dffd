// Package batch joins the small writes of many requests that share one connection. The
// HTTP/2 client of net/http makes a system call for each request's headers and another for its
// body, and each wakes the server.
package batch

import (
	"context"
	"net"
	"runtime"
	"sync"
	"time"
)

// maxBytes bounds what waits to be sent. A write that does not fit waits for the peer.
const maxBytes = 16 << 10

// lastReads is how long what has arrived can still be read after a failed write. It may
// hold other requests' answers, or the peer's word that it did not take them.
const lastReads = time.Second

// An idle connection holds no buffer.
var buffers = sync.Pool{New: func() any { return new([maxBytes]byte) }}

// Conn is a connection whose writes, after [Conn.Start], return before they are sent. If one
// then fails, later writes fail, and soon reads too. Only one goroutine at a time may write.
type Conn struct {
	net.Conn

	mu      sync.Mutex
	started bool
	waiting []byte
	// sent is closed once nothing waits or is being sent, and is then nil.
	sent chan struct{}
	err  error
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// Dial returns a dial whose connections are of type *Conn.
func Dial(dial dialFunc) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &Conn{Conn: conn}, nil
	}
}

// Start begins to batch. It suits only a protocol that concludes nothing from a write's success.
func (c *Conn) Start() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.started = true
}

func (c *Conn) Write(p []byte) (int, error) {
	c.mu.Lock()
	if c.started && c.err == nil && len(c.waiting)+len(p) <= maxBytes {
		defer c.mu.Unlock()
		if c.waiting == nil {
			c.waiting = buffers.Get().(*[maxBytes]byte)[:0]
		}
		c.waiting = append(c.waiting, p...)
		if c.sent == nil {
			c.sent = make(chan struct{})
			go c.send()
		}
		return len(p), nil
	}
	c.mu.Unlock()
	if err := c.flush(); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// send writes until nothing waits. Close waits for it.
func (c *Conn) send() {
	var err error
	for {
		runtime.Gosched() // so that the goroutines which are ready to run add their writes
		data := c.take(err)
		if data == nil {
			return
		}
		if _, err = c.Conn.Write(data); err != nil {
			_ = c.SetReadDeadline(time.Now().Add(lastReads)) // or the reader would wait for answers to what was never sent
		}
		buffers.Put((*[maxBytes]byte)(data[:maxBytes]))
	}
}

// take returns what to send next, given how the last write ended, or nil if sending is over.
func (c *Conn) take(err error) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	data := c.waiting
	c.waiting = nil
	if err == nil && data != nil {
		return data
	}
	close(c.sent)
	c.sent = nil
	if c.err == nil {
		c.err = err
	}
	return nil
}

// flush waits until all that was written is sent.
func (c *Conn) flush() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if sent := c.sent; sent != nil {
		c.mu.Unlock()
		<-sent
		c.mu.Lock()
	}
	return c.err
}

// SetWriteDeadline also ends batching, since a deadline is for writes that wait. TLS sets one
// for its last message.
func (c *Conn) SetWriteDeadline(t time.Time) error {
	c.mu.Lock()
	c.started = false
	c.mu.Unlock()
	return c.Conn.SetWriteDeadline(t)
}

// Close drops what has not been sent.
func (c *Conn) Close() error {
	c.mu.Lock()
	if c.err == nil {
		c.err = net.ErrClosed
	}
	c.mu.Unlock()
	err := c.Conn.Close()
	_ = c.flush()
	return err
}
