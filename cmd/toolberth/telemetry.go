package main

import (
	"context"
	"log/slog"
	"net/http"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/trace"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/telemetry/export"
	"github.com/toolberth/toolberth/internal/telemetry/metrics"
)

// telemetry is where a process's metrics and spans go.
type telemetry struct {
	role     string
	registry *prometheus.Registry
	// traces is nil unless the OTEL_* variables ask for them.
	traces trace.TracerProvider
}

// observe starts a role's telemetry. Stop sends its last spans.
func (f *fleet) observe(ctx context.Context, role string) (stop func()) {
	f.role, f.registry = role, prometheus.NewRegistry()
	f.traces, stop = export.Start(ctx, "toolberth-"+role, buildVersion(), f.log)
	return stop
}

// mountMetrics adds /metrics. Its figures name nobody, but they sum up every
// tenant, so they are for tokens of the tenant that the process was started with.
func (s *site) mountMetrics(mux *http.ServeMux) {
	s.registry.MustRegister(s.processMetrics(), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scrape := promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn), MaxRequestsInFlight: 8,
	})
	mux.Handle("GET /metrics", s.protect(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if access.From(r.Context()).Tenant != s.tenant {
			http.Error(w, "Metrics cover every tenant, so they need a token of the tenant that this process was started with.", http.StatusForbidden)
			return
		}
		scrape.ServeHTTP(w, r)
	})))
}

func (s *site) processMetrics() *metrics.Set {
	set := new(metrics.Set)
	var (
		info       = set.Reading("build_info", "Always 1.", "role", "version")
		ready      = set.Reading("ready", "1 while /readyz answers 200.")
		connected  = set.Reading("nats_connected", "1 while connected to NATS.")
		reconnects = set.Reading("nats_reconnects_total", "Times that the connection to NATS was made again.")
	)
	// The connection's own count takes in every handshake that failed.
	var reconnected atomic.Uint64
	logReconnect := s.conn.ReconnectHandler()
	s.conn.SetReconnectHandler(func(nc *nats.Conn) {
		if reconnected.Add(1); logReconnect != nil {
			logReconnect(nc)
		}
	})
	one := map[bool]float64{true: 1}
	set.Read = func(report metrics.Report) {
		report.Gauge(info, 1, s.role, buildVersion())
		report.Gauge(ready, one[s.ready() == nil])
		report.Gauge(connected, one[s.conn.IsConnected()])
		report.Total(reconnects, reconnected.Load())
	}
	return set
}
