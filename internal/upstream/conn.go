package upstream

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
)

// link is a transport.
type link interface {
	// roundTrip sends x and waits for its answer.
	roundTrip(ctx context.Context, x *exchange) (mcpwire.Message, *Error)
	// send delivers a notification or an answer.
	send(ctx context.Context, body []byte) *Error
	// close is called once, after the connection's life has ended.
	close()
}

// Conn is a connection to one server. It is safe for concurrent use.
type Conn struct {
	endpoint  events.Endpoint
	opts      Options
	log       *slog.Logger
	secrets   *secrets
	transport events.Transport
	link      link

	// life ends with Close. alive also ends when the connection dies, which lets
	// HTTP requests under way finish and learn whether they ran.
	life, alive       context.Context
	endLife, endAlive context.CancelFunc
	closeOnce         sync.Once
	goroutines        sync.WaitGroup
	errands           atomic.Int32

	lastID atomic.Int64
	// dialect is replaced during the handshake only, and profile when a modern
	// server is asked about itself again.
	dialect atomic.Pointer[dialect]
	profile atomic.Pointer[profile]
	// paramHeaders has, by tool, the arguments that are mirrored in headers.
	paramHeaders atomic.Pointer[map[string][]mcpwire.ParamHeader]
	streaming    atomic.Bool

	mu      sync.Mutex
	err     *Error
	pending map[int64]*exchange
	// abandoned is when the server was last left with a call that nobody awaits.
	abandoned     time.Time
	asks          map[string]context.CancelFunc
	subscriptions map[string]context.CancelFunc

	// settingLevel is held to use logLevel, the most verbose level that a legacy
	// session was set to.
	settingLevel chan struct{}
	logLevel     int
}

// Info describes the connection as it is now.
func (c *Conn) Info() Info {
	d := c.dialect.Load()
	return Info{
		Transport: c.transport,
		Protocol:  d.version,
		Streaming: c.streaming.Load() && c.profile.Load().announces && c.alive.Err() == nil,
		Serial:    c.endpoint.Interactive && !d.modern && c.transport != events.HTTP,
	}
}

// Done is closed when the connection has died or was closed. One that died must
// still be closed.
func (c *Conn) Done() <-chan struct{} { return c.alive.Done() }

// Err returns why Done is closed, or nil while it is not.
func (c *Conn) Err() error { return c.failure().orNil() }

func (c *Conn) failure() *Error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// fail ends the connection. The first reason stands.
func (c *Conn) fail(err *Error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil {
		c.err = err
		c.endAlive()
	}
}

// Close fails the calls in flight, ends the session or the child's process group,
// and waits for the connection's goroutines. It always returns nil.
func (c *Conn) Close() error {
	c.closeOnce.Do(func() {
		c.fail(errorf(events.CauseTransport, "the connection was closed"))
		c.mu.Lock()
		c.endLife() // under the lock, so that spawn starts nothing after the wait begins
		c.mu.Unlock()
		c.goroutines.Wait()
		if c.link != nil {
			c.link.close()
		}
	})
	return nil
}

// spawn runs f in a goroutine that Close waits for, unless Close has begun.
func (c *Conn) spawn(f func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() != nil {
		return false
	}
	c.goroutines.Go(f)
	return true
}

const maxErrands = 512

// errand is spawn for work that a server or a caller can cause without end.
func (c *Conn) errand(f func()) bool {
	started := c.errands.Add(1) <= maxErrands && c.spawn(func() {
		defer c.errands.Add(-1)
		f()
	})
	if !started {
		c.errands.Add(-1)
	}
	return started
}

// tell sends a message that nobody waits for.
func (c *Conn) tell(body []byte) {
	ctx, cancel := context.WithTimeout(c.alive, c.opts.Limits().Page.Std())
	defer cancel()
	if err := c.link.send(ctx, body); err != nil {
		c.log.Debug("a message did not reach the server", "error", err)
	}
}

func (c *Conn) modern() bool { return c.dialect.Load().modern }

func (c *Conn) changed() {
	if c.opts.OnChange != nil {
		c.opts.OnChange()
	}
}

// envelopeBytes is the room for what surrounds a result in its message.
const envelopeBytes = 64 << 10

// frameLimit caps a message on a stream that carries the answers to any request.
func (c *Conn) frameLimit() int {
	l := c.opts.Limits()
	return max(l.MaxResultBytes, l.MaxListingBytes) + envelopeBytes
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
