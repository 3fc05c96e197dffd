// Package export sends spans to an OpenTelemetry collector, as the standard OTEL_*
// variables say. It is the only package that links the SDK.
package export

import (
	"context"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// flushTimeout is how long a collector that is away can hold up an exit.
const flushTimeout = 3 * time.Second

// Start returns a provider, or nil if the environment asks for no traces. Settings
// that cannot be followed are logged and leave tracing off: they are often made
// for a whole host, and are no reason to serve no calls. Stop sends the last spans.
func Start(ctx context.Context, service, version string, log *slog.Logger) (_ trace.TracerProvider, stop func()) {
	env := environment(os.Getenv)
	if !env.wanted() {
		return nil, func() {}
	}
	settings, err := env.settings()
	var exporter sdk.SpanExporter
	if err == nil {
		exporter, err = otlptrace.New(ctx, newCollector(settings))
	}
	if err != nil {
		log.Warn("traces are off", "error", err)
		return nil, func() {}
	}
	// The SDK's own handler would print a plain line for each failure.
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("tracing", "error", err) }))
	// With an error, the attributes that could be read are still there.
	about, err := resource.New(ctx, resource.WithHost(), resource.WithProcessPID(), resource.WithTelemetrySDK(),
		resource.WithAttributes(attribute.String("service.name", service), attribute.String("service.version", version)),
		resource.WithFromEnv())
	if err != nil {
		log.Warn("traces lack some resource attributes", "error", err)
	}
	provider := sdk.NewTracerProvider(sdk.WithResource(about), sdk.WithBatcher(&watched{SpanExporter: exporter, log: log}))
	log.Info("sending traces")
	return provider, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		_ = provider.Shutdown(ctx) // the exporter has logged it
	}
}

// watched tells a collector's outage once, when it starts and when it ends.
type watched struct {
	sdk.SpanExporter
	log  *slog.Logger
	down atomic.Bool
}

func (w *watched) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	err := w.SpanExporter.ExportSpans(ctx, spans)
	switch was := w.down.Swap(err != nil); {
	case err != nil && !was:
		w.log.Warn("cannot send traces; spans are dropped meanwhile", "error", err)
	case err == nil && was:
		w.log.Info("traces are being sent again")
	}
	return nil // it has been told, and the SDK would only tell it again
}
