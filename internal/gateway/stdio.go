package gateway

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
)

// maxPiped bounds the requests that one stdio client has running.
const maxPiped = 1024

// pipe is one client on stdio.
type pipe struct {
	g       *Gateway
	view    view
	session *session
	// listens ends with the client's input, which ends no other request: those
	// that were sent are still answered.
	listens context.Context
	slots   chan struct{}
	tasks   sync.WaitGroup

	mu  sync.Mutex
	out *bufio.Writer
	err error
}

// input is one message, or the end of the input.
type input struct {
	data    []byte
	tooLong bool
	err     error
}

// ServeStdio serves one client, of either era, that writes lines to in and reads
// them from out. It returns once in has ended and every request has been
// answered, or when ctx ends, the caller's token does or the gateway closes. A
// read of in that is then under way is left to end when in is closed.
func (g *Gateway) ServeStdio(ctx context.Context, caller *access.Caller, endpoint Endpoint, in io.Reader, out io.Writer) error {
	t, err := g.tenant(ctx, caller.Tenant)
	if err != nil {
		return err
	}
	v := view{Endpoint: endpoint, caller: caller, tenant: t}
	if !v.exists() {
		return fmt.Errorf("tenant %q has no server %q", caller.Tenant, endpoint.Server)
	}
	s := g.newSession(v)
	defer s.end()
	defer context.AfterFunc(ctx, s.end)()
	listens, endListens := context.WithCancel(s.ctx)
	defer endListens()
	s.deaf = listens.Done()
	p := &pipe{g: g, view: v, session: s, listens: listens, slots: make(chan struct{}, maxPiped), out: bufio.NewWriter(out)}

	lines := make(chan input)
	go readLines(listens, in, g.opts.MaxBodyBytes, lines)
	for err == nil && listens.Err() == nil {
		select {
		case l := <-lines:
			p.receive(l)
			err = l.err
		case <-listens.Done():
		}
	}
	endListens()
	p.tasks.Wait()
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("reading from the client: %w", err)
	}
	if p.err != nil {
		return fmt.Errorf("writing to the client: %w", p.err)
	}
	return nil
}

func readLines(ctx context.Context, in io.Reader, limit int, lines chan<- input) {
	reader := bufio.NewReaderSize(in, 64<<10)
	for {
		l := input{err: bufio.ErrBufferFull}
		for errors.Is(l.err, bufio.ErrBufferFull) {
			var piece []byte
			piece, l.err = reader.ReadSlice('\n')
			if l.tooLong = l.tooLong || len(l.data)+len(bytes.TrimSuffix(piece, []byte("\n"))) > limit; !l.tooLong {
				l.data = append(l.data, piece...)
			}
		}
		select {
		case lines <- l:
		case <-ctx.Done():
			return
		}
		if l.err != nil {
			return
		}
	}
}

func (p *pipe) send(f frame) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err == nil {
		if p.err = f.writeLine(p.out, "", "\n"); p.err == nil {
			p.err = p.out.Flush()
		}
	}
	if p.err != nil {
		p.session.end()
	}
	return p.err
}

// receive takes one line. A failed send ends the session, so none is checked here.
func (p *pipe) receive(l input) {
	if l.tooLong {
		_ = p.send(tooLarge(p.g.opts.MaxBodyBytes).to(leadingID(l.data)))
		return
	}
	if len(bytes.TrimSpace(l.data)) == 0 {
		return
	}
	r := &request{view: p.view, out: p, session: p.session}
	var refusal *reply
	if r.message, refusal = parseMessage(l.data); refusal == nil {
		if r.id == "" || r.method == "" {
			p.session.receive(r.message)
			return
		}
		refusal = r.classify()
	}
	if refusal != nil {
		_ = p.send(refusal.to(r.id))
		return
	}

	parent := p.session.ctx
	if r.method == methodListen {
		parent = p.listens
	}
	// Begun before the next line is read, which may cancel it.
	finish := p.g.begin(parent, r)
	answer := func() {
		defer finish()
		if reply := p.g.handle(r); !r.cancelled() {
			_ = p.send(reply.to(r.id))
		}
	}
	if r.method == methodInitialize || r.method == "logging/setLevel" { // what follows depends on these
		before := p.session.listener.Load()
		answer()
		if l := p.session.listener.Load(); l != before {
			p.tasks.Go(func() { l.stream(p.listens, p, "") })
		}
		return
	}
	select {
	case p.slots <- struct{}{}:
		p.tasks.Go(func() {
			defer func() { <-p.slots }()
			answer()
		})
	default:
		finish()
		_ = p.send(r.failure(events.Errorf(events.Busy, "this client has %d requests running", maxPiped)).to(r.id))
	}
}
