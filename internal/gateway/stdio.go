package gateway

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/gateway/session"
	"github.com/toolberth/toolberth/internal/mcpwire"
)

// maxPiped bounds the requests that one stdio client has running.
const maxPiped = 1024

// stdioTransport is MCP's stdio transport, in both eras.
type stdioTransport struct {
	dispatcher *dispatcher
	tenants    *catalog.Tenants
	sessions   *session.Table
	tokens     *tokenContexts
	budget     *budget.Budget
	maxBody    int
}

func (t *stdioTransport) serve(ctx context.Context, caller *access.Caller, endpoint Endpoint, in io.Reader, out io.Writer) error {
	tenant, err := t.tenants.Get(ctx, caller.Tenant)
	if err != nil {
		return err
	}
	sc := scope{view: tenant.View(caller, endpoint.Server), searchMode: endpoint.Search, agent: endpoint.Agent}
	if !sc.view.Exists() {
		return fmt.Errorf("tenant %q has no server %q", caller.Tenant, endpoint.Server)
	}
	if endpoint.Local != nil {
		var stop func()
		sc.view, stop = sc.view.ForLocal(ctx, endpoint.Local, endpoint.InstanceWait)
		defer stop()
	}
	if endpoint.ListWait > 0 {
		sc.holdListsUntil = time.Now().Add(endpoint.ListWait)
	}
	s := session.OnStdio(t.tokens.of(caller), sc.view, sc.searchMode)
	defer s.Close()
	defer context.AfterFunc(ctx, s.Close)()
	c := &stdioConn{
		dispatcher: t.dispatcher, sessions: t.sessions, budget: t.budget, maxBody: t.maxBody, scope: sc, session: s,
		slots: make(chan struct{}, maxPiped), out: bufio.NewWriter(out),
	}
	return c.run(in)
}

// stdioConn is one client on stdio.
type stdioConn struct {
	dispatcher *dispatcher
	budget     *budget.Budget
	maxBody    int
	scope      scope
	sessions   *session.Table
	session    *session.Session
	slots      chan struct{}
	running    sync.WaitGroup

	mu       sync.Mutex
	out      *bufio.Writer
	writeErr error
}

// stdioLine is a line, with the request that counts its bytes.
type stdioLine struct {
	mcpwire.Frame
	request *request
}

// run returns once the input or the session has ended, and every request has been answered.
func (c *stdioConn) run(in io.Reader) error {
	// The end of the input ends the streams of changes, but no other request: those
	// that were sent are still answered.
	reading, stopReading := context.WithCancel(c.session.Context())
	c.session.InputEnded = reading.Done()

	// A read cannot be interrupted, so it has a goroutine that may outlast this.
	lines, ended := make(chan stdioLine), make(chan error, 1)
	unread := c.scope.reserve(c.budget)
	defer unread.Release()
	go func() {
		ended <- mcpwire.ReadLines(in, func() int { return c.maxBody }, new(unread.Arguments(reading)), func(f mcpwire.Frame) bool {
			r := &request{scope: c.scope, out: c, session: c.session, held: c.scope.reserve(c.budget)}
			r.held.TakeOver(&unread)
			select {
			case lines <- stdioLine{f, r}:
				return true
			case <-reading.Done():
				r.held.Release()
				return false
			}
		})
	}()
	var readErr error
	for readErr == nil && reading.Err() == nil {
		select {
		case line := <-lines:
			if !c.receive(reading, line.request, line.Frame) {
				line.request.held.Release()
			}
		case readErr = <-ended:
		case <-reading.Done():
		}
	}
	stopReading()
	c.running.Wait()
	if readErr != nil && !errors.Is(readErr, io.EOF) {
		return fmt.Errorf("reading from the client: %w", readErr)
	}
	if c.writeErr != nil {
		return fmt.Errorf("writing to the client: %w", c.writeErr)
	}
	return nil
}

// receive takes one line, and reports whether it sees to the release of r. A failed send
// ends the session, so none is checked here.
func (c *stdioConn) receive(reading context.Context, r *request, line mcpwire.Frame) bool {
	if line.NoRoom != nil {
		refusal := r.noRoom(line, !c.session.Initialized())
		_ = c.send(refusal.to(r.id))
		return false
	}
	if line.Oversize {
		_ = c.send(tooLarge(c.maxBody).to(line.ID()))
		return false
	}
	if len(bytes.TrimSpace(line.Data)) == 0 {
		return false
	}
	m, refusal := r.read(line.Data)
	if refusal != nil && mcpwire.IsBatch(line.Data) {
		c.receiveBatch(r, line.Data)
		return true
	}
	if refusal != nil {
		_ = c.send(refusal.to(r.id))
		return false
	}
	if !r.expectsReply() {
		c.sessions.Receive(reading, c.session, m)
		return false
	}

	// A request starts before the next line is read, which may cancel it.
	switch r.method {
	case mcpwire.MethodInitialize, mcpwire.MethodSetLevel: // what follows depends on these
		r.start(c.session.Context())
		before := c.session.Initialized()
		c.answer(r)
		if c.session.Initialized() != before {
			// It fails only if the session has ended, and the connection with it.
			c.running.Go(func() { _ = c.sessions.Stream(reading, c.session, func() {}, sendChange(c, "")) })
		}
	case mcpwire.MethodListen:
		// A client may list without waiting for the acknowledgement, and must hear of
		// every change after that list.
		r.listening = make(chan struct{})
		r.start(reading)
		c.answerInBackground(r)
		select {
		case <-r.listening:
		case <-r.ctx.Done():
		}
	default:
		r.start(c.session.Context())
		c.answerInBackground(r)
	}
	return true
}

func (c *stdioConn) answerInBackground(r *request) {
	select {
	case c.slots <- struct{}{}:
		c.running.Go(func() {
			defer func() { <-c.slots }()
			c.answer(r)
		})
	default:
		r.finish()
		r.held.Release()
		_ = c.send(tooManyPiped(r).to(r.id))
	}
}

func tooManyPiped(r *request) reply {
	return failureReply(r, events.Errorf(events.Busy, "this client has %d requests running", maxPiped))
}

func (c *stdioConn) answer(r *request) {
	defer r.held.Release()
	defer r.finish()
	answer := c.dispatcher.handle(r)
	if !r.cancelled() {
		_ = c.send(answer.to(r.id))
	}
}

func (c *stdioConn) send(m mcpwire.Outgoing) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.writeErr == nil {
		c.writeErr = m.WriteLine(c.out)
	}
	if c.writeErr == nil {
		c.writeErr = c.out.Flush()
	}
	if c.writeErr != nil {
		c.session.Close()
	}
	return c.writeErr
}
