package workers

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/bus"
	"github.com/toolberth/toolberth/internal/rawjson"
)

var moved = bus.Reply{Moved: true}

// handle serves one request, whether it came over NATS or from this process.
func (w *Worker) handle(ctx context.Context, in *bus.Incoming) bus.Reply {
	caller, err := w.tokens.Verify(ctx, in.Tenant, in.Token)
	if err != nil {
		return refuse(err)
	}
	ctx, stop := untilRevoked(ctx, caller, in.Token)
	defer stop()
	reply := w.route(ctx, in, caller)
	reply.Error = caller.Failure(reply.Error)
	return reply
}

func (w *Worker) route(ctx context.Context, in *bus.Incoming, caller *access.Caller) bus.Reply {
	switch {
	case in.Op == bus.OpOpen:
		return w.open(ctx, in, caller)
	case in.Op == bus.OpInspect && in.Key == "":
		return w.inspectAll(caller)
	}
	t, refusal := w.reach(in, caller)
	if t == nil {
		return refusal
	}
	switch in.Op {
	case bus.OpCall:
		return t.call(ctx, in, caller)
	case bus.OpSubscribe:
		return t.subscribe(ctx, in, caller)
	case bus.OpDescribe, bus.OpRefresh:
		return t.describe(ctx, in, caller)
	case bus.OpInspect:
		return t.inspect(caller)
	}
	return bus.Fail(events.BadRequest, "this worker does not know the request %q", in.Op)
}

// reach returns the tenure that a request names, if the caller may know of it.
func (w *Worker) reach(in *bus.Incoming, caller *access.Caller) (*tenure, bus.Reply) {
	tenant, server, _ := strings.Cut(string(in.Key), ".")
	name, err := events.ParseToken(server)
	unknown := func() (*tenure, bus.Reply) {
		return nil, bus.Reply{Error: bus.ErrNoServer(in.Tenant, name)}
	}
	if err != nil || !in.Key.Private() && (tenant != events.Token(in.Tenant) || !caller.SeesServer(name)) {
		return unknown()
	}
	_, t := w.table.lookup(in.Key)
	if t == nil || closed(t.retired) {
		return nil, moved
	}
	r, _ := t.current()
	switch {
	case r.Removed:
		return nil, moved
	case r.Private == nil:
	case r.Tenant != in.Tenant, onDemand(r) && mayEnsure(caller) != nil,
		!onDemand(r) && (r.Private.Caller != caller.Name || !caller.SeesServer(r.Name)):
		return unknown()
	}
	return t, bus.Reply{}
}

func refuse(err error) bus.Reply {
	if failure, ok := errors.AsType[*events.Error](err); ok {
		return bus.Reply{Error: failure}
	}
	return bus.Fail(events.Unavailable, "%v", err)
}

func answer[T any](value T) bus.Reply {
	body, err := rawjson.Marshal(value)
	if err != nil {
		return refuse(err)
	}
	return bus.Reply{Body: body}
}

// mayCall checks a caller's role and rate. A gateway has applied the rate itself.
func mayCall(caller *access.Caller, token string) *events.Error {
	if !caller.Has(access.Call) {
		return events.Errorf(events.Denied, "this token may only read")
	}
	if access.IsAssertion(token) {
		return nil
	}
	if wait, ok := caller.Allow(); !ok {
		failure := events.Errorf(events.Busy, "this token is over its rate limit")
		failure.RetryAfter = events.Duration(wait.Round(time.Millisecond))
		return failure
	}
	return nil
}

// untilRevoked returns a context that also ends when the caller's token does. A
// gateway sees to that itself.
func untilRevoked(ctx context.Context, caller *access.Caller, token string) (context.Context, func()) {
	if caller.Done() == nil || access.IsAssertion(token) {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		select {
		case <-caller.Done():
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, func() {
		cancel()
		<-stopped
	}
}
