// Package calls is the one path of a call through the worker that owns its server,
// whichever front door it came in by. [Call] lists the stages, and each is in the file
// of its name. A new stage is a new file, and a line in that list.
package calls

import (
	"context"
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/telemetry/metrics"
)

// Options are what the stages need of a worker.
type Options struct {
	Worker string // its ID
	Tokens *access.Directory
	// Find returns the server with that key if this worker owns it, or nil.
	Find   func(events.Key) *Server
	Hold   Holder
	Bodies store.Bodies
	Audit  *audit.Writer
	Tracer trace.Tracer // nil without tracing
	// Durations times calls by outcome, and QueueWait their waits for a turn.
	Durations metrics.Series[metrics.Timer]
	QueueWait metrics.Timer
}

// Call returns the handler of calls. A call passes the stages from top to bottom, and
// its reply from bottom to top. Any of them can refuse it.
func Call(o Options) Handler {
	return Chain(send, append(checks(o),
		traceCall(o.Worker, o.Tracer),
		rounds,
		relist(o.Bodies),
		resend,
		persist,
		admit(o.QueueWait),
		checkApproved(o.Bodies),
		judgeAgain(o.Bodies),
		beginTask,
	)...)
}

// checks are the first stages of a call, which a task also passes when it is accepted.
func checks(o Options) []Stage {
	return []Stage{
		Authenticate(o.Tokens),
		Locate(o.Find),
		passOn,
		account(o.Worker, o.Bodies, o.Audit, o.Durations),
		LimitRate,
		authorizeServer,
		readParams(maxRequestBytes),
		authorizeTool,
		limitHeaders,
		judge(o.Bodies),
		approval(o.Bodies, o.Hold),
	}
}

// Subscribe returns the handler of subscriptions to resources.
func Subscribe(o Options) Handler {
	return Chain(subscribe,
		Authenticate(o.Tokens),
		Locate(o.Find),
		passOn,
		asSubscription,
		LimitRate,
		authorizeServer,
		readParams(maxSubscribeBytes),
		keepAwake,
		admit(o.QueueWait),
	)
}

// Handler answers a request.
type Handler func(context.Context, *Request) rpc.Reply

// Stage is one step of a request. It answers by itself, or passes the request to next.
type Stage func(ctx context.Context, r *Request, next Handler) rpc.Reply

// Chain returns a handler that takes requests through the stages in order, and then to last.
func Chain(last Handler, stages ...Stage) Handler {
	for _, stage := range slices.Backward(stages) {
		next := last
		last = func(ctx context.Context, r *Request) rpc.Reply { return stage(ctx, r, next) }
	}
	return last
}
