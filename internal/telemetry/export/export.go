// Package export sends spans to an OpenTelemetry collector, as the standard OTEL_*
// variables say. It is the only package that links the SDK.
package export

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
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
	exporter, err := newExporter(ctx, env, log)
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
	provider := sdk.NewTracerProvider(sdk.WithResource(about), sdk.WithBatcher(exporter))
	log.Info("sending traces")
	return provider, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		_ = provider.Shutdown(ctx) // the exporter has logged it
	}
}

func newExporter(ctx context.Context, env environment, log *slog.Logger) (sdk.SpanExporter, error) {
	s, err := env.settings()
	if err != nil {
		return nil, err
	}
	options := []otlptracehttp.Option{
		otlptracehttp.WithRetry(otlptracehttp.RetryConfig{
			Enabled: true, InitialInterval: 500 * time.Millisecond, MaxInterval: 5 * time.Second, MaxElapsedTime: s.timeout,
		}),
		// The headers often hold a key, which the exporter's own client would send on
		// after a redirect.
		otlptracehttp.WithHTTPClient(&http.Client{
			Timeout:       s.timeout,
			Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: s.tls, ForceAttemptHTTP2: true},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}),
	}
	if s.endpoint.Scheme == "http" {
		options = append(options, otlptracehttp.WithInsecure(), otlptracehttp.WithTLSClientConfig(nil))
	}
	exporter, err := otlptracehttp.New(ctx, options...)
	if err != nil {
		return nil, err
	}
	return &outageLogger{SpanExporter: exporter, log: log, path: strings.TrimSuffix(s.endpoint.EscapedPath(), "/")}, nil
}

// outageLogger logs a collector's outage once, when it starts and when it ends.
type outageLogger struct {
	sdk.SpanExporter
	log *slog.Logger
	// path is the endpoint's. It may be a key, so it is kept out of the log.
	path string
	down atomic.Bool
}

func (l *outageLogger) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	err := l.SpanExporter.ExportSpans(ctx, spans)
	wasDown := l.down.Swap(err != nil)
	switch {
	case err != nil && !wasDown:
		l.log.Warn("cannot send traces; spans are dropped meanwhile", "error", strings.ReplaceAll(err.Error(), l.path, ""))
	case err == nil && wasDown:
		l.log.Info("traces are being sent again")
	}
	return nil // it has been logged, and the SDK would only log it again
}
