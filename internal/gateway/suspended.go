package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/gateway/link"
	"github.com/toolberth/toolberth/internal/gateway/session"
	"github.com/toolberth/toolberth/internal/goroutines"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// suspendedState starts a requestState that names a suspended call: its gateway, a dot and its ID.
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
	attached *retry    // nil between requests
	open     *question // put to the client, and not yet answered
	count    int
	expiry   *time.Timer
}

// subject is what a retry must have in common with the call that it resumes.
type subject struct {
	Owner  session.Owner `json:"owner"`
	Method string        `json:"method"`
	Server string        `json:"server"`
	Name   string        `json:"name"`
}

// retry is a request for a suspended call, on this gateway or another. So is the call's first.
type retry struct {
	ctx       context.Context
	responses gjson.Result
	notify    func(method string, params []byte)
	held      *budget.Reservation
}

// round is what a retry comes to: the call's next question, or else its end.
type round struct {
	question *question
	result   serverResult
	err      error
}

// errNotWaiting is a retry that finds no call to resume.
var errNotWaiting = errors.New("the call that this requestState belongs to is not waiting: it has ended, or its gateway has. Its outcome is unknown")

type question struct {
	key, method, params string
	answer              chan string
}

// suspender runs the calls that may have to wait for a modern client's input.
type suspender struct {
	forwarder  forwarder
	places     *session.Places
	peers      link.Peers
	tokens     *tokenContexts
	background *goroutines.Group
	budget     *budget.Budget
	waiting    *sync.Map // ID → *suspendedCall, from its first question
}

// forward starts a call, or resumes the one that the request's state names.
func (s suspender) forward(r *request, to catalog.Target, req client.Request) reply {
	about := subject{r.owner(), r.method, to.Server, to.Name}
	try := &retry{ctx: r.ctx, responses: r.params.Get("inputResponses"), notify: r.notify, held: &r.held}
	state, resumes := strings.CutPrefix(r.params.Get("requestState").Str, suspendedState)
	gateway, id, _ := strings.Cut(state, ".")
	var got round
	switch {
	case !resumes:
		gateway, id = s.peers.ID(), rand.Text()
		got = s.begin(r, to, req, &suspendedCall{id: id, subject: about, asked: make(chan *question), done: make(chan struct{}), attached: try})
	case gateway == s.peers.ID():
		got = s.resume(id, about, try)
	default:
		got = s.resumeAt(gateway, id, about, try)
	}
	switch q := got.question; {
	case errors.Is(got.err, errNotWaiting):
		return errorf(jsonrpc.CodeInvalidParams, "%v", got.err)
	case q != nil:
		asked := rawjson.Object(rawjson.Set("method", rawjson.Quote(q.method)), rawjson.Set("params", q.params))
		return result(rawjson.Object(rawjson.Set("resultType", `"input_required"`), rawjson.Set("requestState", rawjson.Quote(suspendedState+gateway+"."+id)),
			rawjson.Set("inputRequests", rawjson.Object(rawjson.Set(q.key, asked)))))
	}
	return replyWith(r, to, got.result, got.err)
}

// resume gives a retry to a call on this gateway.
func (s suspender) resume(id string, about subject, try *retry) round {
	found, _ := s.waiting.Load(id)
	call, ok := found.(*suspendedCall)
	if !ok || call.subject != about || !call.attach(try) {
		return round{err: errNotWaiting}
	}
	return s.await(call, try)
}

// begin starts a call that is attached to r.
func (s suspender) begin(r *request, to catalog.Target, req client.Request, call *suspendedCall) round {
	try := call.attached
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
	if !s.background.Go(func() {
		defer close(call.done)
		call.result, call.err = s.forwarder.send(ctx, v, to, req)
	}) {
		call.cancel()
		return round{err: events.Errorf(events.Unavailable, "the gateway is shutting down")}
	}
	return s.await(call, try)
}

// await waits, for the attached retry, until the call ends or has a question.
func (s suspender) await(call *suspendedCall, try *retry) round {
	call.mu.Lock()
	q := call.open
	call.open = nil
	call.mu.Unlock()
	if q != nil {
		if answer := rawjson.Get(try.responses, q.key); answer.IsObject() {
			q.answer <- answer.Raw
			q = nil
		}
	}
	if q == nil {
		select {
		case q = <-call.asked:
		case <-try.ctx.Done():
			call.cancel()
			<-call.done
		case <-call.done:
		}
	}
	select {
	case <-call.done:
		try.held.TakeOver(&call.held)
		call.cancel()
		return round{result: call.result, err: call.err}
	default:
	}
	if !s.keep(call) {
		call.cancel()
		<-call.done
		return round{err: ranButFailed("server %q asked for input, but this gateway has too many sessions to wait for it", call.subject.Server)}
	}
	call.detach(q)
	return round{question: q}
}

// keep lets retries find a call until it ends, if there is a place for it.
func (s suspender) keep(call *suspendedCall) bool {
	if _, kept := s.waiting.Load(call.id); kept {
		return true
	}
	if !s.places.Hold(call.ctx, call.subject.Owner, session.Suspended, call.cancel) {
		return false
	}
	s.waiting.Store(call.id, call)
	context.AfterFunc(call.ctx, func() { s.waiting.Delete(call.id) })
	return true
}

// attach makes try the call's request, unless it has one or has been given up.
func (call *suspendedCall) attach(try *retry) bool {
	call.mu.Lock()
	defer call.mu.Unlock()
	if call.attached != nil || !call.expiry.Stop() {
		return false
	}
	call.attached = try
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
