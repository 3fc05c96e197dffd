package client

import (
	"cmp"
	"context"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/goroutines"
	"github.com/toolberth/toolberth/internal/rpc"
)

// sender takes one request to one worker, with its caller's credential.
type sender struct {
	rpc    *rpc.Client
	mirror *mirror
	life   *goroutines.Group
	token  string // for a caller with none
}

func (s *sender) send(ctx context.Context, to rpc.Place, pin *rpc.Pin, op rpc.Op, req Request) rpc.Reply {
	if s.life.Context().Err() != nil {
		return rpc.Fail(events.Unavailable, "%v", errClosed)
	}
	request := rpc.Request{
		Op: op, Key: to.Key, Pin: pin, Method: req.Method, Body: req.Params,
		Token: req.Caller.credential(s.token), Session: req.Caller.Session, Agent: req.Caller.Agent,
		LogLevel: req.LogLevel, Capabilities: events.Raw(req.Capabilities), IfFree: req.ifFree, Headers: req.forwarded,
	}
	if req.mayBeHeld && op == rpc.OpCall {
		request.IfHeld = rpc.Attend
		if req.TaskIfHeld {
			request.IfHeld = rpc.Detach
		}
	}
	if req.Task != nil && op == rpc.OpCall {
		req.Task.apply(&request)
		if request.Op == rpc.OpTask && lacksTasks(s.mirror.roster.Live(), to.Owner) {
			return rpc.Reply{Error: rpc.ErrWorkerLacks(rpc.TasksFeature)}
		}
	}
	reply := s.deliver(ctx, to.Owner, request, rpc.Listener{Notify: req.OnNotify, Ask: req.OnAsk})
	if reply.Task && reply.Error != nil && !req.mayBeHeld { // the owner has heard of the rules first
		req.mayBeHeld = true
		return s.send(ctx, to, pin, op, req)
	}
	return reply
}

func (s *sender) unowned(r *events.Record) *events.Error {
	reason := cmp.Or(unplaceable(r, s.mirror.roster.Live()), "no worker has taken it over yet")
	if !s.mirror.store.Conn.IsConnected() {
		reason = "the connection to NATS is down"
	}
	failure := events.Errorf(events.Unavailable, "server %q cannot be reached: %s", r.Name, reason)
	failure.RetryAfter = events.Duration(time.Second)
	return failure
}
