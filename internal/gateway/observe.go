package gateway

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/gateway/session"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/telemetry/metrics"
	"github.com/toolberth/toolberth/internal/telemetry/tracing"
)

var (
	// relayedMethods are those that reach a server, and so are traced.
	relayedMethods = []string{mcpwire.MethodCallTool, mcpwire.MethodGetPrompt, mcpwire.MethodReadResource, mcpwire.MethodComplete}
	countedMethods = slices.Concat(relayedMethods, []string{
		mcpwire.MethodListTools, mcpwire.MethodListPrompts, mcpwire.MethodListResources, mcpwire.MethodListTemplates,
		mcpwire.MethodInitialize, mcpwire.MethodDiscover, mcpwire.MethodListen, mcpwire.MethodPing,
		mcpwire.MethodSetLevel, mcpwire.MethodSubscribe, mcpwire.MethodUnsubscribe,
		mcpwire.MethodGetTask, mcpwire.MethodTaskResult, mcpwire.MethodListTasks, mcpwire.MethodUpdateTask, mcpwire.MethodCancelTask,
	})
)

// observer counts and traces what the gateway's clients ask of it.
type observer struct {
	tracer           trace.Tracer // nil without Options.Traces
	metrics          metrics.Set
	requests, errors metrics.Series[prometheus.Counter]
	calls            metrics.Series[metrics.Timer]
}

func newObserver(traces trace.TracerProvider, places *session.Places) *observer {
	o := &observer{tracer: tracing.Tracer(traces, "internal/gateway")}
	s := &o.metrics
	o.requests = s.Counters("gateway_requests_total", "Well-formed MCP requests from clients.", "method", countedMethods...)
	o.errors = s.Counters("gateway_request_errors_total", "Requests that were answered with a JSON-RPC error.", "method", countedMethods...)
	o.calls = s.Timers("gateway_call_duration_seconds", "Calls passed to the fleet, whether or not they reached a worker.",
		"outcome", metrics.CallOutcomes(audit.OK, audit.Cancelled)...)
	sessions := s.Reading("gateway_sessions", "What the gateway keeps for clients.", "kind")
	limit := s.Reading("gateway_sessions_limit", "The most that it keeps of all kinds together.")
	s.Read = func(report metrics.Report) {
		report.Gauge(sessions, float64(places.Count(session.Watched)), "session")
		report.Gauge(sessions, float64(places.Count(session.Listening)), "listen")
		report.Gauge(sessions, float64(places.Count(session.Suspended)), "awaiting-input")
		report.Gauge(limit, float64(places.Limit()))
	}
	return o
}

// requestSpan is the span of a client's request.
type requestSpan struct {
	trace.Span
	// forwardFailed says that the span has the class of a forwarded call's failure,
	// which tells more than the code that the client gets.
	forwardFailed atomic.Bool
}

// requestStarted counts a request, and gives it its span or returns nil. A context in
// _meta is the request's own, and so goes before that of the HTTP exchange that carries it.
func (o *observer) requestStarted(r *request) *requestSpan {
	o.requests.Of(r.method).Inc()
	if o.tracer == nil {
		return nil
	}
	i := slices.Index(relayedMethods, r.method)
	if i < 0 {
		return nil
	}
	method := relayedMethods[i] // r.method would keep the whole message alive
	overHTTP := tracing.Context{Parent: mcpwire.FirstHeader(r.header, "Traceparent"), State: strings.Join(r.header["Tracestate"], ",")}
	version := r.version
	if r.modern {
		version = mcpwire.FirstModern
	}
	ctx, started := o.tracer.Start(tracing.Continue(r.ctx, tracing.FromParams(r.params), overHTTP), method,
		trace.WithSpanKind(trace.SpanKindServer),
		trace.WithAttributes(tracing.Request(method, version, r.header != nil)...),
		trace.WithAttributes(tracing.RequestID(r.id), tracing.Tenant.String(r.view.Caller.Tenant), tracing.Caller.String(r.view.Caller.Name)))
	span := &requestSpan{Span: started}
	r.ctx = trace.ContextWithSpan(ctx, span)
	return span
}

func (o *observer) requestEnded(r *request, span *requestSpan, answer reply) {
	if answer.failed {
		o.errors.Of(r.method).Inc()
	}
	if span == nil {
		return
	}
	if answer.failed {
		code := tracing.ErrorCode(answer.parts[0])
		span.SetAttributes(code)
		if !span.forwardFailed.Load() {
			tracing.Fail(span, code.Value.AsString())
		}
	}
	span.End()
}

// forwarded accounts for a call that was passed on. The result is not read for
// isError, which its worker does.
func (o *observer) forwarded(ctx context.Context, to catalog.Target, method string, began time.Time, err error) {
	outcome := outcomeLabel(ctx, err)
	o.calls.Of(outcome).Observe(time.Since(began))
	if o.tracer == nil {
		return
	}
	span, traced := trace.SpanFromContext(ctx).(*requestSpan)
	if !traced {
		return
	}
	span.SetAttributes(tracing.Server.String(to.Server))
	if !to.IsResource() {
		tracing.Name(span, method, to.Name)
	}
	if err != nil {
		tracing.Fail(span, outcome)
		span.forwardFailed.Store(true)
	}
}

func outcomeLabel(ctx context.Context, err error) string {
	if err == nil {
		return audit.OK
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return audit.Cancelled
	}
	if failure, ok := errors.AsType[*events.Error](err); ok {
		return string(failure.Code)
	}
	return metrics.Other
}
