package workers

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/telemetry/tracing"
	"github.com/toolberth/toolberth/internal/upstream"
)

// startSpan starts the span of a call that has been read. It covers the waits for
// a connection and a turn as well as each send.
func (t *tenure) startSpan(ctx context.Context, c *call, began time.Time) context.Context {
	if t.w.tracer == nil || c.params == nil {
		return ctx
	}
	// An agent in another language has only _meta to put its context in.
	ctx = tracing.Continue(ctx, c.in.Trace, tracing.FromParams(rawjson.View(c.params)))
	ctx, c.span = t.w.tracer.Start(ctx, "serve call", trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(began),
		trace.WithAttributes(
			tracing.Tenant.String(t.poolKey.Tenant), tracing.Server.String(t.poolKey.Server),
			tracing.Caller.String(c.caller.Name), tracing.Worker.String(t.w.opts.ID),
		))
	return ctx
}

func (c *call) endSpan(outcome string) {
	if c.span == nil {
		return
	}
	if outcome == audit.OK {
		outcome = ""
	}
	tracing.End(c.span, outcome)
}

// send sends the request once. A traced one gets a span, which the server finds
// in _meta as its parent.
func (t *tenure) send(ctx context.Context, c *call, conn *connection, request upstream.Request) (upstream.Result, error) {
	if c.span == nil {
		return conn.Call(ctx, request)
	}
	ctx, span := t.w.tracer.Start(ctx, request.Method, trace.WithSpanKind(trace.SpanKindClient),
		trace.WithAttributes(tracing.Method.String(request.Method), tracing.Server.String(t.poolKey.Server)))
	// Tracing must not be what takes a request over its limit.
	if traced := tracing.From(ctx).Into(request.Params); len(traced) <= t.limits().MaxRequestBytes {
		request.Params = traced
	}
	result, err := conn.Call(ctx, request)
	failure := ""
	if err != nil {
		failure = string(classify(err).Code)
	} else if result.IsError {
		failure = audit.ToolError
	}
	// A tool was found in the catalog, but only its answer shows that a prompt exists.
	if err == nil || request.Method == "tools/call" {
		tracing.Name(span, request.Method, request.Name)
	}
	tracing.End(span, failure)
	return result, err
}
