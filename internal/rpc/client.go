package rpc

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/wake"
)

const (
	aliveInterval = time.Second
	// silentIntervals without a frame, while connected, mean the worker is lost.
	silentIntervals = 5
	// These bound the notifications queued for one slow caller.
	backlogFrames, backlogBytes = 1024, 4 << 20
)

// Listener takes what a worker sends while a request runs. Either may be nil.
type Listener struct {
	Notify func(method string, params []byte)
	Ask    func(ctx context.Context, method string, params []byte) ([]byte, error)
}

// Client sends requests to workers for one tenant.
type Client struct {
	link    Link
	tenant  string
	prefix  string // of request subjects
	inbox   string
	replies *inlet

	mu      sync.Mutex
	next    uint64
	waiting map[string]*exchange
}

// exchange is one request in flight.
type exchange struct {
	ready wake.Signal // has a value while frames may be waiting
	// held counts what arrives. It is nil unless a front door made the call.
	held *budget.Reservation

	// These are guarded by Client.mu.
	frames []*nats.Msg
	bytes  int
}

// NewClient subscribes to the replies. Close ends that.
func NewClient(l Link, tenant string) (*Client, error) {
	c := &Client{
		link: l, tenant: tenant, prefix: l.Subject("call." + events.Token(tenant) + "."),
		inbox: l.newInbox() + ".", waiting: map[string]*exchange{},
	}
	var err error
	if c.replies, err = openInlet(l.Conn, c.inbox+"*", "", c.receive); err != nil {
		return nil, err
	}
	return c, nil
}

// Close stops listening for replies.
func (c *Client) Close() {
	c.replies.forget()
	_ = c.replies.sub.Unsubscribe()
}

func (c *Client) receive(msg *nats.Msg) {
	c.mu.Lock()
	defer c.mu.Unlock()
	x := c.waiting[msg.Subject]
	if x == nil {
		return
	}
	// The result is the last frame, so dropping the oldest never loses it.
	for len(x.frames) == backlogFrames || x.bytes > backlogBytes {
		x.bytes -= len(x.frames[0].Data)
		x.frames[0] = nil
		x.frames = x.frames[1:]
	}
	x.frames, x.bytes = append(x.frames, msg), x.bytes+len(msg.Data)
	x.ready.Raise()
}

// Do sends a request once, and waits for its result. The reply is Moved if the
// request provably reached no worker. A worker on the same NATS connection is
// called directly, through the same handler.
func (c *Client) Do(ctx context.Context, worker string, req Request, l Listener) Reply {
	req.Format, req.Listens, req.Answers = frameFormat, l.Notify != nil, l.Ask != nil
	if ctx.Err() != nil {
		return Fail(events.Unavailable, "the caller gave up before the request was sent")
	}
	var held *budget.Reservation
	if req.Op == OpCall || req.Op == OpTaskGet {
		held = budget.Attached(ctx)
	}
	if s, ok := local.Load(localKey{c.link.Conn, c.link.Namespace, worker}); ok {
		return s.(*Server).serveLocal(ctx, &Incoming{Request: req, Tenant: c.tenant, Listener: l, shared: held})
	}
	if !c.link.Conn.IsConnected() {
		return Reply{Moved: true}
	}
	if deadline, ok := ctx.Deadline(); ok {
		req.Timeout = events.Duration(max(time.Until(deadline), time.Millisecond))
	}

	x := &exchange{ready: wake.NewSignal(), held: held}
	c.mu.Lock()
	c.next++
	id := c.inbox + strconv.FormatUint(c.next, 36)
	c.waiting[id] = x
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		delete(c.waiting, id)
		c.mu.Unlock()
	}()

	withdraw, err := c.send(c.prefix+worker, id, req)
	defer withdraw()
	if err != nil {
		return Fail(events.Unavailable, "sending the request: %v", err)
	}
	return c.await(ctx, c.prefix+worker, id, x, l)
}

// send publishes a request, and returns a function that withdraws its body if
// that had to be offered.
func (c *Client) send(subject, reply string, req Request) (withdraw func(), err error) {
	withdraw = func() {}
	if !c.link.Inline(len(req.Body)) {
		offer, err := c.link.offer(c.link.newInbox(), req.Body)
		if err != nil {
			return withdraw, err
		}
		req.Transfer, req.Body, withdraw = &offer.Transfer, nil, offer.Close
	}
	data, err := encodeFrame(&req, req.Body)
	if err != nil {
		return withdraw, err
	}
	return withdraw, c.link.Conn.PublishMsg(&nats.Msg{Subject: subject, Reply: reply, Data: data})
}

func (c *Client) await(ctx context.Context, subject, id string, x *exchange, l Listener) Reply {
	var answers sync.WaitGroup
	defer answers.Wait()
	asking := ctx
	if l.Ask != nil {
		var stopAsking context.CancelFunc
		asking, stopAsking = context.WithCancel(ctx)
		defer stopAsking()
	}
	follow := func(op Op) { _, _ = c.send(subject, "", Request{Format: frameFormat, Op: op, ID: id}) }

	ticker := time.NewTicker(aliveInterval)
	defer ticker.Stop()
	for silent, offline := 0, 0; ; {
		select {
		case <-ctx.Done():
			follow(opCancel)
			return Fail(events.OutcomeUnknown, "the caller stopped waiting: %v", ctx.Err())
		case <-ticker.C:
			// While NATS is away the call may well be running, and its result
			// may still arrive.
			if c.link.Conn.IsConnected() {
				silent++
			} else {
				offline++
			}
			if silent >= silentIntervals || offline >= abandonIntervals {
				follow(opCancel)
				return Fail(events.OutcomeUnknown, "lost contact with worker %s", subject[strings.LastIndexByte(subject, '.')+1:])
			}
			continue
		case <-x.ready:
		}
		silent, offline = 0, 0
		c.mu.Lock()
		frames := x.frames
		x.frames, x.bytes = nil, 0
		c.mu.Unlock()
		for _, msg := range frames {
			if len(msg.Data) == 0 && msg.Header.Get("Status") == "503" {
				return Reply{Moved: true}
			}
			room := x.held.Result(ctx)
			reply, err := c.open(ctx, msg.Data, room)
			switch refusal, noRoom := errors.AsType[*events.Error](err); {
			case noRoom && reply.Kind == frameResult:
				return Reply{Error: refusal}
			case noRoom && reply.Kind == frameNotify: // it is dropped, as for any slow caller
			case err != nil:
				follow(opCancel)
				return Fail(events.OutcomeUnknown, "receiving the answer: %v", err)
			case reply.Kind == frameResult:
				if reply.Error != nil && len(reply.Body) > 0 {
					reply.Error.Server, reply.Body = events.Raw(reply.Body), nil
				}
				return reply
			case reply.Kind == frameAlive:
				follow(opPing)
			case reply.Kind == frameNotify && l.Notify != nil:
				l.Notify(reply.Method, reply.Body)
				room.Shrink(len(reply.Body))
			case reply.Kind == frameAsk && l.Ask != nil:
				answers.Go(func() { c.answer(asking, subject, id, reply, l) })
			}
		}
	}
}

// open reads a frame, whose body then counts in room.
func (c *Client) open(ctx context.Context, data []byte, room budget.Meter) (Reply, error) {
	var reply Reply
	body, err := decodeFrame(data, &reply)
	reply.Body = body
	if err != nil {
		return reply, err
	}
	if reply.Transfer == nil {
		return reply, room.TryGrow(len(body))
	}
	if !strings.HasPrefix(reply.Transfer.Subject, c.link.Subject("pull.")) {
		return reply, fmt.Errorf("%q is not a subject to pull from", reply.Transfer.Subject)
	}
	reply.Body, err = c.link.Pull(ctx, reply.Transfer, room)
	if err != nil {
		c.link.decline(reply.Transfer)
	}
	return reply, err
}

func (c *Client) answer(ctx context.Context, subject, id string, question Reply, l Listener) {
	req := Request{Format: frameFormat, Op: opAnswer, ID: id, Question: question.Question}
	body, err := l.Ask(ctx, question.Method, question.Body)
	if known, ok := errors.AsType[*events.Error](err); ok {
		req.Error = known
	} else if err != nil {
		req.Error = events.Errorf(events.Unavailable, "%v", err)
	} else {
		req.Body = body
	}
	withdraw, _ := c.send(subject, "", req)
	<-ctx.Done()
	withdraw()
}
