package upstream

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/mcpwire"
)

// exchange is one request, from its sending to its answer.
type exchange struct {
	id     int64
	method string
	body   []byte
	// pieces stand in for the body of a large call, whose params are not copied.
	pieces *mcpwire.Outgoing
	// room counts the answer.
	room budget.Meter
	// modern is the era in which body was written.
	modern bool
	// limit caps the result.
	limit int
	// repeatable marks a request that does no harm if it arrives twice.
	repeatable bool
	// handshake marks a request that is never cancelled, and check one that asks
	// whether another's refusal was the connection's fault.
	handshake, check bool
	// keepToken has a refusal of the token returned as a [challenge], for the sender
	// to pass to the Authorizer or not.
	keepToken bool
	// listing marks a result whose parts are checked for depth one by one.
	listing bool
	// acknowledged is set on subscriptions/listen.
	acknowledged func(params []byte)

	// call is set on a caller's request, with that caller's progress token and the
	// arguments that its tool wants in headers.
	call    *Request
	token   string
	headers []mcpwire.ParamHeader
	// task is set on a call that may become one, and on each request about it.
	task *serverTask

	// sent is when it began, and heard how long after that it last had progress.
	sent  time.Time
	heard atomic.Int64
	// accepted says that the server has taken it, and will answer on a shared stream.
	accepted bool

	callbacks callbacks
	answer    answerSlot
}

func (x *exchange) isCall() bool { return x.call != nil }

// isRunningCall leaves out a call that has become a task, whose messages name it.
func (x *exchange) isRunningCall() bool { return x.isCall() && x.task.name() == "" }

// lastHeard returns when x was sent, or last had progress.
func (x *exchange) lastHeard() time.Time { return x.sent.Add(time.Duration(x.heard.Load())) }

// await waits for an answer on a shared stream, whose reader could not know whose it was
// and no longer counts it.
func (x *exchange) await(ctx context.Context, life *lifetime) (mcpwire.Message, *Error) {
	m, failed := x.answer.await(ctx, life)
	if err := x.room.TryGrow(len(m.Result) + len(m.Error)); err != nil {
		return mcpwire.Message{}, noRoom(err)
	}
	return m, failed
}

// answerSlot holds an answer that came on a shared stream. Unlike a channel, it
// costs nothing to a request whose answer comes on a stream of its own.
type answerSlot struct {
	mu      sync.Mutex
	message mcpwire.Message
	filled  bool
	ready   chan struct{} // made by await
}

// put keeps the first answer only.
func (s *answerSlot) put(m mcpwire.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.filled {
		return
	}
	s.message, s.filled = m, true
	if s.ready != nil {
		close(s.ready)
	}
}

// await waits for the answer. One that came just before the connection died counts.
func (s *answerSlot) await(ctx context.Context, life *lifetime) (mcpwire.Message, *Error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.filled {
		s.ready = make(chan struct{})
		s.mu.Unlock()
		select {
		case <-s.ready:
		case <-ctx.Done():
		case <-life.alive.Done():
		}
		s.mu.Lock()
	}
	switch {
	case s.filled:
		return s.message, nil
	case ctx.Err() != nil:
		return mcpwire.Message{}, interrupted(ctx, false)
	}
	return mcpwire.Message{}, life.died(false)
}

// abandonedFor is how long a call that was given up may still be the source of a
// message that names no call.
const abandonedFor = 5 * time.Second

// pending is the table of requests that wait for an answer.
type pending struct {
	mu   sync.Mutex
	byID map[int64]*exchange
	// abandoned is when the server was last left with a call that nobody awaits.
	abandoned time.Time
}

func (p *pending) add(x *exchange) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.byID[x.id] = x
}

// remove takes x out. With abandoned, the server may still be working on it.
func (p *pending) remove(x *exchange, abandoned bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.byID, x.id)
	if abandoned {
		p.abandoned = time.Now()
	}
}

// find returns the request with that raw ID, or nil.
func (p *pending) find(id []byte) *exchange {
	n := mcpwire.Number(id)
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.byID[n]
}

// ofTask returns the call that has become the server's task with that ID, or nil.
func (p *pending) ofTask(id string) *exchange {
	if id == "" {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, x := range p.byID {
		if x.isCall() && x.task.name() == id {
			return x
		}
	}
	return nil
}

// has reports whether a request under way matches.
func (p *pending) has(matches func(*exchange) bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, x := range p.byID {
		if matches(x) {
			return true
		}
	}
	return false
}

// sole returns the only request under way that matches, or nil if there could be
// another.
func (p *pending) sole(matches func(*exchange) bool) *exchange {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.abandoned) < abandonedFor {
		return nil
	}
	var found *exchange
	for _, x := range p.byID {
		if matches(x) {
			if found != nil {
				return nil
			}
			found = x
		}
	}
	return found
}
