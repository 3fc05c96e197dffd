package workers

import (
	"context"
	"net/http"
	"sync/atomic"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/netguard"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/telemetry/tracing"
	"github.com/toolberth/toolberth/internal/upstream"
	"github.com/toolberth/toolberth/workers/internal/calls"
	"github.com/toolberth/toolberth/workers/internal/owned"
	"github.com/toolberth/toolberth/workers/internal/private"
	"github.com/toolberth/toolberth/workers/internal/tasks"
)

// routes returns the handler of each kind of request that a worker serves.
func (w *Worker) routes(env *owned.Env) map[rpc.Op]calls.Handler {
	o := calls.Options{
		Worker: w.opts.ID, Tokens: w.tokens, Bodies: env.Store.Bodies, Audit: w.audit, Tracer: tracing.Tracer(w.opts.Traces, "workers"),
		Durations: w.meters.calls, QueueWait: w.meters.queueWait,
		Hold: func(ctx context.Context, r *calls.Request, tool calls.Definition) rpc.Reply {
			return w.tasks.Hold(ctx, r, tool)
		},
		Find: func(key events.Key) *calls.Server {
			if s, ok := w.table.Server(key); ok {
				return s.calls
			}
			return nil
		},
	}
	opener := &private.Opener{
		Store: env.Store, Key: env.Key, Mirror: w.table, Choose: w.members.Choose,
		MaxOnDemand: w.opts.MaxOnDemandPerTenant, Idle: w.opts.OnDemandIdle,
		Worker: w.opts.ID, Dead: w.members.Dead, Owned: func(yield func(*owned.Server) bool) {
			for s := range w.table.Servers() {
				if !yield(s.State()) {
					return
				}
			}
		},
	}
	looker := &private.Looker{Opener: opener, Find: o.Find}
	describer := &private.Describer{Store: env.Store, Hold: func(key events.Key) func() {
		if s, ok := w.table.Server(key); ok {
			return s.Hold()
		}
		return func() {}
	}}
	authenticate, locate := calls.Authenticate(o.Tokens), calls.Locate(o.Find)
	call := calls.Chain(calls.Call(o), counted(&w.callsInHand))
	w.tasks = tasks.New(tasks.Options{Env: env, Budget: w.budget, Audit: w.audit, Call: call, Drained: w.drained, Fleet: tasks.Fleet{
		Record: func(key events.Key) *events.Record { return w.table.Record(key).Record },
		Owns:   func(key events.Key) bool { return o.Find(key) != nil },
		Live:   w.members.Live, Dead: w.members.Dead,
		Approvals: func(key events.Key) (events.ApprovalSettings, bool) { return o.Find(key).Approvals() },
		Renew: func(key events.Key) {
			if s := o.Find(key); s != nil {
				s.Usage.Enter()
				s.Usage.Leave()
			}
		},
	}, Tokens: w.tokens, WebhookClient: func(guarded bool) (*http.Client, error) {
		return upstream.HTTPClient(events.Endpoint{Guarded: guarded}, netguard.New(w.opts.AllowNetworks))
	}})
	accept := calls.Accept(o, w.tasks.Start)
	decide := calls.Chain(w.tasks.Approvals.Decide, authenticate, calls.LimitRate)
	return map[rpc.Op]calls.Handler{
		rpc.OpCall: func(ctx context.Context, r *calls.Request) rpc.Reply {
			if r.Task != nil {
				return accept(ctx, r)
			}
			return call(ctx, r)
		},
		rpc.OpTask:       accept,
		rpc.OpTaskGet:    calls.Chain(w.tasks.Get, authenticate),
		rpc.OpTaskList:   calls.Chain(w.tasks.List, authenticate, calls.LimitRate),
		rpc.OpTaskAnswer: calls.Chain(w.tasks.Answer, authenticate),
		rpc.OpTaskCancel: calls.Chain(w.tasks.Cancel, authenticate),

		rpc.OpApprovalList:  calls.Chain(w.tasks.Approvals.List, authenticate, calls.LimitRate),
		rpc.OpApprovalGet:   calls.Chain(w.tasks.Approvals.Get, authenticate, calls.LimitRate),
		rpc.OpApprovalAllow: decide,
		rpc.OpApprovalDeny:  decide,

		rpc.OpSubscribe: calls.Subscribe(o),
		rpc.OpOpen:      calls.Chain(opener.Open, authenticate),
		rpc.OpLook:      calls.Chain(looker.Look, authenticate),
		rpc.OpDescribe:  calls.Chain(describer.Describe, authenticate, locate),
		rpc.OpRefresh:   calls.Chain(describer.Describe, authenticate, locate, calls.LimitRate),
		rpc.OpInspect:   calls.Chain(inspectOne, authenticate, inspectAll(w.table), locate),
	}
}

// dispatch serves each request, whether it came over NATS or from this process.
func dispatch(routes map[rpc.Op]calls.Handler) func(context.Context, *rpc.Incoming) rpc.Reply {
	return func(ctx context.Context, in *rpc.Incoming) rpc.Reply {
		handle := routes[in.Op]
		if handle == nil {
			return rpc.Fail(events.BadRequest, "this worker does not know the request %q", in.Op)
		}
		return handle(ctx, &calls.Request{Incoming: in})
	}
}

func counted(inHand *atomic.Int64) calls.Stage {
	return func(ctx context.Context, r *calls.Request, next calls.Handler) rpc.Reply {
		inHand.Add(1)
		defer inHand.Add(-1)
		return next(ctx, r)
	}
}
