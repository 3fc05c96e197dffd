package gateway

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/telemetry/metrics"
	"github.com/toolberth/toolberth/internal/telemetry/tracing"
)

var (
	// relayedMethods are those that reach a server, and so are traced.
	relayedMethods = []string{methodCall, methodPrompt, methodRead, methodComplete}
	countedMethods = slices.Concat(relayedMethods, []string{
		"tools/list", "prompts/list", "resources/list", "resources/templates/list", methodInitialize, "server/discover",
		methodListen, "ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe",
	})
)

// meters count what the gateway's clients ask of it.
type meters struct {
	set              metrics.Set
	requests, errors metrics.Series[prometheus.Counter]
	calls            metrics.Series[metrics.Timer]
}

func newMeters(held *holdings) *meters {
	m := new(meters)
	s := &m.set
	m.requests = s.Counters("gateway_requests_total", "Well-formed MCP requests from clients.", "method", countedMethods...)
	m.errors = s.Counters("gateway_request_errors_total", "Requests that were answered with a JSON-RPC error.", "method", countedMethods...)
	m.calls = s.Timers("gateway_call_duration_seconds", "Calls passed to the fleet, whether or not they reached a worker.",
		"outcome", metrics.CallOutcomes(audit.OK, audit.Cancelled)...)
	sessions := s.Reading("gateway_sessions", "What the gateway keeps for clients.", "kind")
	limit := s.Reading("gateway_sessions_limit", "The most that it keeps of all kinds together.")
	s.Read = func(report metrics.Report) {
		held.mu.RLock()
		legacy, listens, parked := len(held.sessions), held.listens, len(held.parked)
		held.mu.RUnlock()
		report.Gauge(sessions, float64(legacy), "session")
		report.Gauge(sessions, float64(listens), "listen")
		report.Gauge(sessions, float64(parked), "awaiting-input")
		report.Gauge(limit, float64(held.limit))
	}
	return m
}

// Metrics returns the gateway's metrics, to be registered.
func (g *Gateway) Metrics() prometheus.Collector { return &g.meters.set }

// handle answers a classified request, and accounts for it.
func (g *Gateway) handle(r *request) reply {
	g.meters.requests.Of(r.method).Inc()
	span := g.startSpan(r)
	answer := g.dispatch(r)
	if answer.failed {
		g.meters.errors.Of(r.method).Inc()
	}
	if span != nil {
		if answer.failed {
			span.SetStatus(codes.Error, "")
		}
		span.End()
	}
	return answer
}

// startSpan gives a request its span, or returns nil. A context in _meta is the
// request's own, and so goes before the one of the HTTP exchange that carries it.
func (g *Gateway) startSpan(r *request) (span trace.Span) {
	if g.tracer == nil {
		return nil
	}
	i := slices.Index(relayedMethods, r.method)
	if i < 0 {
		return nil
	}
	method := relayedMethods[i] // r.method would keep the whole message alive
	overHTTP := tracing.Context{Parent: first(r.header, "Traceparent"), State: strings.Join(r.header["Tracestate"], ",")}
	r.ctx, span = g.tracer.Start(tracing.Continue(r.ctx, tracing.FromParams(r.params), overHTTP), method,
		trace.WithSpanKind(trace.SpanKindServer),
		trace.WithAttributes(tracing.Method.String(method), tracing.Tenant.String(r.caller.Tenant), tracing.Caller.String(r.caller.Name)))
	return span
}

// noteCall accounts for a call that was passed on. The result is not read for
// isError, which its worker does.
func (g *Gateway) noteCall(ctx context.Context, to target, method string, began time.Time, err error) {
	outcome := audit.OK
	if err != nil {
		if failure, ok := errors.AsType[*events.Error](err); errors.Is(ctx.Err(), context.Canceled) {
			outcome = audit.Cancelled
		} else if outcome = metrics.Other; ok {
			outcome = string(failure.Code)
		}
	}
	g.meters.calls.Of(outcome).Observe(time.Since(began))
	if g.tracer == nil {
		return
	}
	span := trace.SpanFromContext(ctx)
	span.SetAttributes(tracing.Server.String(to.server))
	if to.item != nil {
		tracing.Name(span, method, to.own)
	}
	if err != nil {
		tracing.Fail(span, outcome)
	}
}
