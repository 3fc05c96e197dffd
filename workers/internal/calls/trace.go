package calls

import (
	"context"

	"go.opentelemetry.io/otel/trace"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/telemetry/tracing"
	"github.com/toolberth/toolberth/internal/upstream"
	"github.com/toolberth/toolberth/workers/internal/connections"
)

// traceCall gives a call a span, which covers the waits for a connection and a turn as
// well as each send.
func traceCall(worker string, tracer trace.Tracer) Stage {
	return func(ctx context.Context, r *Request, next Handler) rpc.Reply {
		if tracer == nil {
			return next(ctx, r)
		}
		// An agent in another language has only _meta to put its context in.
		ctx = tracing.Continue(ctx, r.Trace, tracing.FromParams(rawjson.View(r.params)))
		ctx, span := tracer.Start(ctx, "serve call", trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(
			tracing.Tenant.String(r.Tenant), tracing.Server.String(r.Server.Record.Name),
			tracing.Caller.String(r.Caller.Name), tracing.Worker.String(worker),
		))
		r.tracer = tracer
		reply := next(ctx, r)
		failure := r.outcome(ctx, reply)
		if failure == audit.OK {
			failure = ""
		}
		tracing.End(span, failure)
		return reply
	}
}

// callTraced is conn.Call within a span, which the server finds in _meta as its parent.
func callTraced(ctx context.Context, r *Request, conn *connections.Conn, request upstream.Request) (upstream.Result, error) {
	info := conn.Info()
	ctx, span := r.tracer.Start(ctx, request.Method, trace.WithSpanKind(trace.SpanKindClient),
		trace.WithAttributes(tracing.Request(request.Method, info.Protocol, info.Transport != events.Stdio)...),
		trace.WithAttributes(tracing.Server.String(r.Server.Record.Name)))
	// Tracing must not be what takes a request over its limit.
	if traced := tracing.From(ctx).Into(request.Params); len(traced) <= maxRequestBytes(r.Server) {
		request.Params = traced
	}
	result, err := conn.Call(ctx, request)
	failure := ""
	if err != nil {
		cause := classify(err)
		failure = string(cause.Code)
		if cause.Code == events.ServerError {
			span.SetAttributes(tracing.ErrorCode(string(cause.Server)))
		}
	} else if result.IsError {
		failure = audit.ToolError
	}
	// A tool was found in the catalog, but only its answer shows that a prompt exists.
	if err == nil || r.kind == events.Tool {
		tracing.Name(span, request.Method, request.Name)
	}
	tracing.End(span, failure)
	return result, err
}
