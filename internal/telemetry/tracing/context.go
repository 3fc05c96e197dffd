// Package tracing carries a W3C trace context along a call: in an HTTP header, on
// the bus, and in MCP's params._meta. It uses only the OpenTelemetry API, so that
// an agent links no SDK through it.
package tracing

import (
	"context"
	"strings"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// These are the keys in _meta as well as the names of the headers.
const (
	keyParent = "traceparent"
	keyState  = "tracestate"
)

// Context is a trace context as text. The zero value is none.
type Context struct {
	Parent string `json:"traceparent"`
	State  string `json:"tracestate,omitempty"`
}

// From returns the context of ctx's span. With no span it allocates nothing.
func From(ctx context.Context) Context {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return Context{}
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return Context{carrier[keyParent], carrier[keyState]}
}

// FromParams returns the context in a request's params.
func FromParams(params gjson.Result) Context {
	meta := params.Get("_meta")
	// A span outlives the request's bytes, and must not keep them.
	return Context{strings.Clone(meta.Get(keyParent).Str), strings.Clone(meta.Get(keyState).Str)}
}

// Continue returns ctx with the first well-formed candidate as its parent span.
func Continue(ctx context.Context, candidates ...Context) context.Context {
	for _, c := range candidates {
		if c.Parent == "" {
			continue
		}
		found := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{keyParent: c.Parent, keyState: c.State})
		if parent := trace.SpanContextFromContext(found); parent.IsValid() {
			return trace.ContextWithRemoteSpanContext(ctx, parent)
		}
	}
	return ctx
}

// Into returns valid JSON params with c in their _meta, in place of any other
// context. Nothing outside _meta changes, nor do its other keys and values. Params
// that have no one place for it are returned as they are.
func (c Context) Into(params []byte) []byte {
	object := rawjson.View(params)
	meta, ambiguous := rawjson.Only(object, "_meta")
	if c.Parent == "" || !object.IsObject() || ambiguous != nil || !meta.IsObject() && meta.Type != gjson.Null {
		return params
	}
	state := rawjson.Remove(keyState)
	if c.State != "" {
		state.Value = rawjson.Quote(c.State)
	}
	traced := rawjson.With(meta, rawjson.Set(keyParent, rawjson.Quote(c.Parent)), state)
	return rawjson.AppendWith(make([]byte, 0, len(params)+len(traced)+16), object, rawjson.Set("_meta", traced))
}
