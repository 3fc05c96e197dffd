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
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// suspendedState starts a requestState that names a suspended call.
const suspendedState = "toolberth.parked.v1:"

// suspendedCall is a modern client's call to an interactive server. A legacy server asks
// in the middle of a call, while a modern client takes questions only as a result
// and answers with a new request. So the call runs apart from the requests, and
// waits on this gateway between them.
type suspendedCall struct {
	id      string
	subject subject
	ctx     context.Context
	cancel  context.CancelFunc
	asked   chan *question
	done    chan struct{} // closed once result and err are set
	result  serverResult
	err     error
	// held counts its arguments and its result, since it outlives requests.
	held budget.Reservation

	mu       sync.Mutex
	attached *request  // nil between requests
	open     *question // put to the client, and not yet answered
	count    int
	expiry   *time.Timer
}

// subject is what a retry must have in common with the call that it resumes.
type subject struct {
	owner                owner
	method, server, name string
}

type question struct {
	key, method, params string
	answer              chan string
}

// suspender runs the calls that may have to wait for a modern client's input.
type suspender struct {
	forwarder forwarder
	sessions  *sessionStore
	tokens    *tokenContexts
	tasks     *taskGroup
	budget    *budget.Budget
}

// forward starts a call, or resumes the one that the request's state names.
func (s suspender) forward(r *request, to catalog.Target, req client.Request) reply {
	about := subject{ownerOf(r.scope), r.method, to.Server, to.Name}
	if id, ok := strings.CutPrefix(r.params.Get("requestState").Str, suspendedState); ok {
		call := s.sessions.findSuspended(id)
		if call == nil || call.subject != about || !call.attach(r) {
			return errorf(jsonrpc.CodeInvalidParams, "the call that this requestState belongs to is not waiting here: "+
				"it has ended, or began on another gateway. Its outcome is unknown")
		}
		return s.await(r, to, call)
	}

	call := &suspendedCall{id: rand.Text(), subject: about, asked: make(chan *question), done: make(chan struct{}), attached: r}
	call.ctx, call.cancel = context.WithCancel(s.tokens.of(r.view.Caller))
	if req.OnNotify != nil {
		req.OnNotify = call.notify
	}
	capabilities, v := r.capabilities, r.view
	req.OnAsk = func(ctx context.Context, method string, params []byte) ([]byte, error) {
		if err := cannotAnswer(capabilities, method, string(params)); err != nil {
			return nil, err
		}
		return call.ask(ctx, method, string(params))
	}
	// The request's values stay, for tracing; only its end is not the call's.
	call.held = r.reserve(s.budget)
	call.held.TakeOver(&r.held)
	ctx, cancel := context.WithCancel(call.held.Attach(context.WithoutCancel(r.ctx)))
	context.AfterFunc(call.ctx, call.held.Release)
	context.AfterFunc(call.ctx, cancel)
	if !s.tasks.start(func() {
		defer close(call.done)
		call.result, call.err = s.forwarder.send(ctx, v, to, req)
	}) {
		call.cancel()
		return failureReply(r, events.Errorf(events.Unavailable, "the gateway is shutting down"))
	}
	return s.await(r, to, call)
}

// await waits, for the attached request, until the call ends or has a question.
func (s suspender) await(r *request, to catalog.Target, call *suspendedCall) reply {
	call.mu.Lock()
	q := call.open
	call.open = nil
	call.mu.Unlock()
	if q != nil {
		if answer := rawjson.Get(r.params.Get("inputResponses"), q.key); answer.IsObject() {
			q.answer <- answer.Raw
			q = nil
		}
	}
	if q == nil {
		select {
		case q = <-call.asked:
		case <-r.ctx.Done():
			call.cancel()
			<-call.done
		case <-call.done:
		}
	}
	select {
	case <-call.done:
		r.held.TakeOver(&call.held)
		call.cancel()
		return replyWith(r, to, call.result, call.err)
	default:
	}
	if !s.sessions.addSuspended(call) {
		call.cancel()
		<-call.done
		return failureReply(r, ranButFailed("server %q asked for input, but this gateway has too many sessions to wait for it", to.Server))
	}
	call.detach(q)
	asked := rawjson.Object(rawjson.Set("method", rawjson.Quote(q.method)), rawjson.Set("params", q.params))
	return result(rawjson.Object(rawjson.Set("resultType", `"input_required"`), rawjson.Set("requestState", rawjson.Quote(suspendedState+call.id)),
		rawjson.Set("inputRequests", rawjson.Object(rawjson.Set(q.key, asked)))))
}

// attach makes r the call's request, unless it has one or has been given up.
func (call *suspendedCall) attach(r *request) bool {
	call.mu.Lock()
	defer call.mu.Unlock()
	if call.attached != nil || !call.expiry.Stop() {
		return false
	}
	call.attached = r
	return true
}

func (call *suspendedCall) detach(q *question) {
	call.mu.Lock()
	defer call.mu.Unlock()
	call.attached, call.open, call.expiry = nil, q, time.AfterFunc(inputWait, call.cancel)
}

func (call *suspendedCall) ask(ctx context.Context, method, params string) ([]byte, error) {
	call.mu.Lock()
	call.count++
	q := &question{key: "question-" + strconv.Itoa(call.count), method: method, params: params, answer: make(chan string, 1)}
	call.mu.Unlock()
	for asked := call.asked; ; asked = nil {
		select {
		case asked <- q:
		case answer := <-q.answer:
			return []byte(answer), nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (call *suspendedCall) notify(method string, params []byte) {
	call.mu.Lock()
	defer call.mu.Unlock() // held, so that nothing is sent once the request has its reply
	if call.attached != nil {
		call.attached.notify(method, params)
	}
}
