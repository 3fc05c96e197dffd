package gateway

import (
	"context"
	"crypto/rand"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
)

// parkedState starts a requestState that names a parked call.
const parkedState = "toolberth.parked.v1:"

// parked is a modern client's call to an interactive server. A legacy server asks
// in the middle of a call, while a modern client takes questions only as a result
// and answers with a new request. So the call runs apart from the requests, and
// waits on this gateway between them.
type parked struct {
	id      string
	subject subject
	ctx     context.Context
	cancel  context.CancelFunc
	asked   chan *inquiry
	done    chan struct{} // closed once result and err are set
	result  client.Result
	err     error

	mu       sync.Mutex
	attached *request // nil between requests
	open     *inquiry // put to the client, and not yet answered
	count    int
	expiry   *time.Timer
}

// subject is what a retry must have in common with the call that it resumes.
type subject struct {
	owner                owner
	method, server, name string
}

type inquiry struct {
	key, method, params string
	answer              chan string
}

func (g *Gateway) relayParking(r *request, to target, req client.Request) reply {
	about := subject{ownerOf(r.view), r.method, to.server, to.own}
	if id, ok := strings.CutPrefix(r.params.Get("requestState").Str, parkedState); ok {
		p := g.held.findParked(id)
		if p == nil || p.subject != about || !p.attach(r) {
			return rpcError(jsonrpc.CodeInvalidParams, "the call that this requestState belongs to is not waiting here: "+
				"it has ended, or began on another gateway. Its outcome is unknown")
		}
		return g.attend(r, to, p)
	}

	p := &parked{id: rand.Text(), subject: about, asked: make(chan *inquiry), done: make(chan struct{}), attached: r}
	p.ctx, p.cancel = context.WithCancel(g.life(r.caller))
	if req.OnNotify != nil {
		req.OnNotify = p.notify
	}
	abilities, v := r.capabilities, r.view
	req.OnAsk = func(ctx context.Context, method string, params []byte) ([]byte, error) {
		if err := cannotAnswer(abilities, method, string(params)); err != nil {
			return nil, err
		}
		return p.ask(ctx, method, string(params))
	}
	// The request's values stay, for tracing; only its end is not the call's.
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.ctx))
	context.AfterFunc(p.ctx, cancel)
	if !g.start(func() {
		defer close(p.done)
		p.result, p.err = g.forward(ctx, v, to, req)
	}) {
		p.cancel()
		return r.failure(events.Errorf(events.Unavailable, "the gateway is shutting down"))
	}
	return g.attend(r, to, p)
}

// attend waits, for the attached request, until the call ends or has a question.
func (g *Gateway) attend(r *request, to target, p *parked) reply {
	p.mu.Lock()
	q := p.open
	p.open = nil
	p.mu.Unlock()
	if q != nil {
		if answer := get(r.params.Get("inputResponses"), q.key); answer.IsObject() {
			q.answer <- answer.Raw
			q = nil
		}
	}
	if q == nil {
		select {
		case q = <-p.asked:
		case <-r.ctx.Done():
			p.cancel()
			<-p.done
		case <-p.done:
		}
	}
	select {
	case <-p.done:
		p.cancel()
		return r.outcome(to, p.result, p.err)
	default:
	}
	if !g.held.park(p) {
		p.cancel()
		<-p.done
		return r.failure(ranButFailed("server %q asked for input, but this gateway has too many sessions to wait for it", to.server))
	}
	p.detach(q)
	return result(object(member{"resultType", `"input_required"`}, member{"requestState", quote(parkedState + p.id)},
		member{"inputRequests", object(member{q.key, object(member{"method", quote(q.method)}, member{"params", q.params})})}))
}

// attach makes r the call's request, unless it has one or has been given up.
func (p *parked) attach(r *request) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.attached != nil || !p.expiry.Stop() {
		return false
	}
	p.attached = r
	return true
}

func (p *parked) detach(q *inquiry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.attached, p.open, p.expiry = nil, q, time.AfterFunc(inputWait, p.cancel)
}

func (p *parked) ask(ctx context.Context, method, params string) ([]byte, error) {
	p.mu.Lock()
	p.count++
	q := &inquiry{key: "question-" + strconv.Itoa(p.count), method: method, params: params, answer: make(chan string, 1)}
	p.mu.Unlock()
	for asked := p.asked; ; asked = nil {
		select {
		case asked <- q:
		case answer := <-q.answer:
			return []byte(answer), nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (p *parked) notify(method string, params []byte) {
	p.mu.Lock()
	defer p.mu.Unlock() // held, so that nothing is sent once the request has its reply
	if p.attached != nil {
		p.attached.notify(method, params)
	}
}
