package tracing

import (
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
)

// The attributes of spans. None holds an argument, a result, a URI or an error's
// text, any of which may hold a secret.
const (
	Method = attribute.Key("mcp.method.name")
	Tool   = attribute.Key("gen_ai.tool.name")
	Prompt = attribute.Key("gen_ai.prompt.name")
	Tenant = attribute.Key("toolberth.tenant")
	Server = attribute.Key("toolberth.server")
	Caller = attribute.Key("toolberth.caller")
	Worker = attribute.Key("toolberth.worker")

	errorType = attribute.Key("error.type")
)

// maxName is the longest name of a tool that MCP recommends.
const maxName = 128

// Tracer returns the tracer of a package of this module, or nil for a nil provider.
func Tracer(provider trace.TracerProvider, pkg string) trace.Tracer {
	if provider == nil {
		return nil
	}
	return provider.Tracer("github.com/toolberth/toolberth/" + pkg)
}

// Name names a span after the tool or prompt that its request is for. The name
// must come from a catalog: what a caller sent could be anything.
func Name(span trace.Span, method, name string) {
	key := Tool
	if method == "prompts/get" {
		key = Prompt
	} else if method != "tools/call" {
		return
	}
	name = bounded(name)
	span.SetName(method + " " + name)
	span.SetAttributes(key.String(name))
}

// Fail marks a span with the class of its failure.
func Fail(span trace.Span, failure string) {
	span.SetAttributes(errorType.String(failure))
	span.SetStatus(codes.Error, "")
}

// End ends a span, as failed if it is given the class of a failure.
func End(span trace.Span, failure string) {
	if failure != "" {
		Fail(span, failure)
	}
	span.End()
}
