package workers

import (
	"context"
	"errors"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/rpc"
)

var moved = rpc.Reply{Moved: true}

// handle serves one request, whether it came over NATS or from this process.
func (w *Worker) handle(ctx context.Context, in *rpc.Incoming) rpc.Reply {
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

func (w *Worker) route(ctx context.Context, in *rpc.Incoming, caller *access.Caller) rpc.Reply {
	switch {
	case in.Op == rpc.OpOpen:
		return w.open(ctx, in, caller)
	case in.Op == rpc.OpInspect && in.Key == "":
		return w.inspectAll(caller)
	}
	t, refusal := w.reach(in, caller)
	if t == nil {
		return refusal
	}
	switch in.Op {
	case rpc.OpCall:
		return t.call(ctx, in, caller)
	case rpc.OpSubscribe:
		return t.subscribe(ctx, in, caller)
	case rpc.OpDescribe, rpc.OpRefresh:
		return t.describe(ctx, in, caller)
	case rpc.OpInspect:
		return t.inspect(caller)
	}
	return rpc.Fail(events.BadRequest, "this worker does not know the request %q", in.Op)
}

// reach returns the tenure that a request names, if the caller may know of it.
func (w *Worker) reach(in *rpc.Incoming, caller *access.Caller) (*tenure, rpc.Reply) {
	tenant, server, _ := strings.Cut(string(in.Key), ".")
	name, err := events.ParseToken(server)
	unknown := func() (*tenure, rpc.Reply) {
		return nil, rpc.Reply{Error: rpc.ErrNoServer(in.Tenant, name)}
	}
	if err != nil || !in.Key.Private() && (tenant != events.Token(in.Tenant) || !caller.May(access.See, access.Server(name))) {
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
		!onDemand(r) && (r.Private.Caller != caller.Name || !caller.May(access.See, access.Server(r.Name))):
		return unknown()
	}
	return t, rpc.Reply{}
}

func refuse(err error) rpc.Reply {
	if failure, ok := errors.AsType[*events.Error](err); ok {
		return rpc.Reply{Error: failure}
	}
	return rpc.Fail(events.Unavailable, "%v", err)
}

func answer[T any](value T) rpc.Reply {
	body, err := rawjson.Marshal(value)
	if err != nil {
		return refuse(err)
	}
	return rpc.Reply{Body: body}
}

// mayCall checks a caller's role and rate. A gateway has applied the rate itself.
func mayCall(caller *access.Caller, token string) *events.Error {
	if !access.IsAssertion(token) {
		if refusal := caller.Charge(); refusal != nil {
			return refusal
		}
	}
	return access.Authorize(caller, access.Use, access.Target{})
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
