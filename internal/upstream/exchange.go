package upstream

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// exchange is one request, from its sending to its answer.
type exchange struct {
	id     int64
	method string
	body   []byte
	// limit caps the result.
	limit int
	// repeatable marks a request that does no harm if it arrives twice.
	repeatable bool
	// handshake marks a request that is never cancelled, and check one that asks
	// whether another's refusal was the connection's fault.
	handshake, check bool
	// sessionless marks initialize, and session is the ID that it was given.
	sessionless bool
	session     string
	// listing marks a result whose parts are checked for depth one by one.
	listing bool
	// acknowledged is set on subscriptions/listen.
	acknowledged func(params []byte)

	// call is set on a caller's request, and token is that caller's progress token.
	call  *Request
	token string

	// outline is that of the result, if checking the answer gave it.
	outline []byte

	// answer receives an answer that came on a shared stream.
	answer chan mcpwire.Message

	mu       sync.Mutex
	finished bool
	notes    []note
	noteSize int
	draining bool
	endAsks  []context.CancelFunc
	// callbacks counts the goroutines that may be in one of call's functions.
	callbacks sync.WaitGroup
}

func (c *Conn) newExchange(method string, limit int) *exchange {
	return &exchange{id: c.lastID.Add(1), method: method, limit: limit, answer: make(chan mcpwire.Message, 1)}
}

// harmless returns a request of our own, whose params have no _meta.
func (c *Conn) harmless(method, params string) *exchange {
	x := c.newExchange(method, max(c.opts.Limits().MaxListingBytes, 1<<20))
	x.repeatable = true
	c.encode(x, params, noMeta)
	return x
}

// request sends x and returns its result. If the failure is not x's alone, it
// also ends the connection.
func (c *Conn) request(ctx context.Context, x *exchange) ([]byte, *Error) {
	result, err := c.attempt(ctx, x)
	if err != nil {
		return nil, c.diagnose(ctx, err)
	}
	return result, nil
}

// attempt sends x and returns its result.
func (c *Conn) attempt(ctx context.Context, x *exchange) ([]byte, *Error) {
	if ctx.Err() != nil {
		return nil, interrupted(ctx, true)
	}
	c.mu.Lock()
	if err := c.err; err != nil {
		c.mu.Unlock()
		return nil, err.unsent(true)
	}
	c.pending[x.id] = x
	c.mu.Unlock()

	m, err := c.link.roundTrip(ctx, x)

	c.mu.Lock()
	delete(c.pending, x.id)
	if err != nil && !err.NotRun && err.status == 0 && x.call != nil {
		c.abandoned = time.Now()
	}
	c.mu.Unlock()
	switch {
	case err == nil || err.status != 0:
	case ctx.Err() != nil:
		if err = interrupted(ctx, err.NotRun); !err.NotRun {
			c.cancel(x)
		}
	case c.life.Err() != nil:
		err = c.died(err.NotRun)
	}
	x.finish(ctx)
	if err != nil {
		return nil, err
	}
	x.outline = m.Outline
	return c.result(x, m)
}

func (c *Conn) result(x *exchange, m mcpwire.Message) ([]byte, *Error) {
	switch {
	case m.Flaw == mcpwire.Oversize || len(m.Result) > x.limit:
		return nil, oversize(x.limit)
	case m.Flaw == mcpwire.Malformed:
		return nil, errorf(events.CauseProtocol, "the server's answer is not valid JSON")
	case m.Error != nil:
		return nil, c.serverError(m.Error)
	case m.Flaw == mcpwire.Deep && !x.listing:
		if err := rawjson.Check(m.Result); err != nil {
			return nil, errorf(events.CauseProtocol, "the server's answer cannot be passed on: %v", err)
		}
	}
	return m.Result, nil
}

// cancel tells the server to stop working on x. On modern HTTP, closing the
// request has already done so.
func (c *Conn) cancel(x *exchange) {
	if x.handshake || x.sessionless || c.transport == events.HTTP && c.modern() {
		return
	}
	body := fmt.Appendf(nil, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, x.id)
	c.errand(func() { c.tell(body) })
}

// await waits for an answer that comes on a shared stream.
func (c *Conn) await(ctx context.Context, x *exchange) (mcpwire.Message, *Error) {
	select {
	case m := <-x.answer:
		return m, nil
	case <-ctx.Done():
		return mcpwire.Message{}, interrupted(ctx, false)
	case <-c.alive.Done():
	}
	select {
	case m := <-x.answer: // the server's last words
		return m, nil
	default:
		return mcpwire.Message{}, c.died(false)
	}
}

// died returns the error of a request that the connection's death cut short. It
// carries none of the server's words, which were about some other request.
func (c *Conn) died(notRun bool) *Error {
	err := c.failure()
	return &Error{Cause: err.Cause, Message: err.Message, NotRun: notRun}
}
