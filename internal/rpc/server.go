package rpc

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/budget"
)

const (
	// maxRequests bounds the requests that one worker has in hand.
	maxRequests = 32768
	// abandonIntervals without a ping mean that the caller is lost.
	abandonIntervals = 30
	// drainTimeout bounds the wait for the requests that NATS has already sent.
	drainTimeout = 2500 * time.Millisecond
)

// local holds this process's servers, so that a Client can reach them directly.
var local sync.Map

type localKey struct {
	conn      *nats.Conn
	namespace events.Namespace
	worker    string
}

// Server receives one worker's requests.
type Server struct {
	link    Link
	worker  string
	handle  func(context.Context, *Incoming) Reply
	own     *inlet
	shared  *nats.Subscription // for AnyWorker
	ctx     context.Context    // ends the remote requests in hand
	abort   context.CancelFunc
	serving sync.WaitGroup
	crew    crew

	mu      sync.Mutex
	places  *budget.Places
	closed  bool
	remotes map[string]*remote // by reply subject
}

// Serve passes the requests for a worker, and its share of those for AnyWorker,
// to handle, each on a goroutine of its own.
func Serve(l Link, worker string, handle func(context.Context, *Incoming) Reply) (*Server, error) {
	s := &Server{link: l, worker: worker, handle: handle, places: budget.NewPlaces(maxRequests), remotes: map[string]*remote{}, crew: crew{tasks: make(chan func())}}
	s.ctx, s.abort = context.WithCancel(context.Background())
	var err error
	if s.own, err = openInlet(l.Conn, l.Subject("call.*."+worker), worker, s.receive); err == nil {
		s.shared, err = l.Conn.QueueSubscribe(l.Subject("call.*."+AnyWorker), AnyWorker, s.receive)
	}
	if err != nil {
		s.Close(s.ctx)
		return nil, err
	}
	local.Store(localKey{l.Conn, l.Namespace, worker}, s)
	return s, nil
}

// Close refuses new requests as Moved, waits for those in hand until ctx ends,
// cancels the rest, and stops listening.
func (s *Server) Close(ctx context.Context) {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	stop := context.AfterFunc(ctx, s.abort)
	s.serving.Wait()
	s.crew.close()
	stop()
	s.abort()
	local.Delete(localKey{s.link.Conn, s.link.Namespace, s.worker})
	// Draining answers the requests that were already on their way, whose callers
	// could otherwise not tell that they did not run.
	if s.own != nil {
		s.own.forget()
		DrainSubscription(s.link.Conn, s.own.sub)
	}
	if s.shared != nil {
		DrainSubscription(s.link.Conn, s.shared)
	}
}

// DrainSubscription ends a subscription once its pending messages are handled.
func DrainSubscription(nc *nats.Conn, sub *nats.Subscription) {
	closed := sub.StatusChanged(nats.SubscriptionClosed)
	if nc.IsConnected() && sub.Drain() == nil {
		select {
		case <-closed:
		case <-time.After(drainTimeout):
		}
	}
	_ = sub.Unsubscribe()
}

// admit counts a request in, or returns its refusal.
func (s *Server) admit(in *Incoming) (refusal Reply, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return Reply{Moved: true}, false
	case !s.places.Take(in.claimant()):
		refusal = Fail(events.Busy, "worker %s has too many requests in hand to take another from this caller", s.worker)
		refusal.Error.RetryAfter = events.Duration(time.Second)
		return refusal, false
	}
	s.serving.Add(1)
	return Reply{}, true
}

func (s *Server) finish(in *Incoming, reply string) {
	in.own.Release()
	s.mu.Lock()
	s.places.Leave(in.claimant())
	delete(s.remotes, reply)
	s.mu.Unlock()
	s.serving.Done()
}

func (s *Server) serveLocal(ctx context.Context, in *Incoming) Reply {
	if refusal, ok := s.admit(in); !ok {
		return refusal
	}
	defer s.finish(in, "")
	in.link, in.local = s.link, true
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	return s.handle(ctx, in)
}

func (s *Server) receive(msg *nats.Msg) {
	in := &Incoming{link: s.link}
	body, err := decodeFrame(msg.Data, &in.Request)
	in.Body = body
	if err == nil {
		in.Tenant, err = events.ParseToken(strings.Split(msg.Subject, ".")[2])
	}
	if err == nil && in.ID != "" {
		s.mu.Lock()
		r := s.remotes[in.ID]
		s.mu.Unlock()
		if r != nil && r.request.Tenant == in.Tenant {
			r.followUp(in)
		}
		return
	}
	if !s.link.inInbox(msg.Reply) {
		return
	}
	r := &remote{link: s.link, request: in, reply: msg.Reply}
	if err != nil {
		r.result(s.ctx, Fail(events.BadRequest, "%v", err))
		return
	}
	if refusal, ok := s.admit(in); !ok {
		r.result(s.ctx, refusal)
		return
	}
	// Registered before the next message is read, so a cancel cannot overtake it.
	ctx := r.start(s.ctx, in)
	s.mu.Lock()
	s.remotes[r.reply] = r
	s.mu.Unlock()
	s.crew.run(func() { // admit has counted it, and Close waits for it
		defer s.finish(in, r.reply)
		reply := s.handle(ctx, in)
		r.stop()
		r.result(s.ctx, reply)
	})
}
