// Package export sends spans to an OpenTelemetry collector, as the standard OTEL_*
// variables say. It is the only package that links the SDK.
package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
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
	on, err := wanted(os.Getenv)
	var exporter sdk.SpanExporter
	if on {
		// The SDK's own handler would print a plain line for each failed batch.
		otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Debug("tracing", "error", withoutURL(err)) }))
		exporter, err = otlptracehttp.New(ctx)
	}
	if err != nil {
		log.Warn("traces are off", "error", err)
	}
	if err != nil || !on {
		return nil, func() {}
	}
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

// wanted reports whether the variables ask for traces, or why they cannot be had.
func wanted(getenv func(string) string) (bool, error) {
	get := func(name string) string { return strings.TrimSpace(getenv(name)) }
	setting := func(name string) string {
		return cmp.Or(get("OTEL_EXPORTER_OTLP_TRACES_"+name), get("OTEL_EXPORTER_OTLP_"+name))
	}
	exporter, endpoint, protocol := strings.ToLower(get("OTEL_TRACES_EXPORTER")), setting("ENDPOINT"), setting("PROTOCOL")
	switch {
	case strings.EqualFold(get("OTEL_SDK_DISABLED"), "true"), exporter == "none", exporter == "" && endpoint == "":
		return false, nil
	case exporter != "" && exporter != "otlp":
		return false, fmt.Errorf("OTEL_TRACES_EXPORTER is %q; only otlp is supported", exporter)
	case protocol != "" && protocol != "http/protobuf":
		return false, fmt.Errorf("the OTLP protocol is %q; set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf, with the collector's HTTP port (usually 4318)", protocol)
	}
	// The exporter would fall back to localhost. The URL may hold a password, so it is not quoted.
	if u, err := url.Parse(endpoint); endpoint != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return false, errors.New("the OTLP endpoint is not a URL such as http://collector:4318")
	}
	return true, nil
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
		w.log.Warn("cannot send traces; spans are dropped meanwhile", "error", withoutURL(err))
	case err == nil && was:
		w.log.Info("traces are being sent again")
	}
	return err
}

// withoutURL drops the collector's URL from an error, since its path may be a key.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}
