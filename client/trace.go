package client

import (
	"context"

	"go.opentelemetry.io/otel/trace"

	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/telemetry/tracing"
)

// deliver sends a request to a worker, as part of the trace in ctx if there is one.
// Its span comes from the provider of the caller's own, so there is nothing to set up.
func (s *sender) deliver(ctx context.Context, worker string, req rpc.Request, l rpc.Listener) rpc.Reply {
	parent := trace.SpanFromContext(ctx)
	if req.Op != rpc.OpCall || !parent.IsRecording() {
		req.Trace = tracing.From(ctx)
		return s.rpc.Do(ctx, worker, req, l)
	}
	ctx, span := tracing.Tracer(parent.TracerProvider(), "client").Start(ctx, "bus call",
		trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(tracing.Worker.String(worker)))
	req.Trace = tracing.From(ctx)
	reply, failure := s.rpc.Do(ctx, worker, req, l), ""
	if reply.Moved {
		failure = "moved"
	} else if reply.Error != nil {
		failure = string(reply.Error.Code)
	}
	tracing.End(span, failure)
	return reply
}
