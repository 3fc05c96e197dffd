package node

import (
	"log/slog"
	"net/http"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/telemetry/metrics"
)

// metricsHandler serves /metrics to a known caller. Its figures name nobody, but they
// sum up every tenant, so they are for the tenant that the process was started with.
func metricsHandler(s *services, ready func() error) http.Handler {
	s.metrics.MustRegister(
		processMetrics(s.fleet.Store.Conn, s.role, s.version, ready), budgetMetrics(s.budget),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	scrape := promhttp.HandlerFor(s.metrics, promhttp.HandlerOpts{
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn), MaxRequestsInFlight: 8,
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if access.From(r.Context()).Tenant != s.fleet.options.Tenant {
			http.Error(w, "Metrics cover every tenant, so they need a token of the tenant that this process was started with.", http.StatusForbidden)
			return
		}
		scrape.ServeHTTP(w, r)
	})
}

func processMetrics(conn *nats.Conn, role, version string, whyNotReady func() error) *metrics.Set {
	set := new(metrics.Set)
	var (
		info       = set.Reading("build_info", "Always 1.", "role", "version")
		ready      = set.Reading("ready", "1 while /readyz answers 200.")
		connected  = set.Reading("nats_connected", "1 while connected to NATS.")
		reconnects = set.Reading("nats_reconnects_total", "Times that the connection to NATS was made again.")
	)
	// The connection's own count takes in every handshake that failed.
	var reconnected atomic.Uint64
	logReconnect := conn.ReconnectHandler()
	conn.SetReconnectHandler(func(nc *nats.Conn) {
		reconnected.Add(1)
		if logReconnect != nil {
			logReconnect(nc)
		}
	})
	one := map[bool]float64{true: 1}
	set.Read = func(report metrics.Report) {
		report.Gauge(info, 1, role, version)
		report.Gauge(ready, one[whyNotReady() == nil])
		report.Gauge(connected, one[conn.IsConnected()])
		report.Total(reconnects, reconnected.Load())
	}
	return set
}

func budgetMetrics(b *budget.Budget) *metrics.Set {
	set := new(metrics.Set)
	var (
		used    = set.Reading("in_flight_bytes", "Bytes of arguments and results that count against --max-in-flight.")
		limit   = set.Reading("in_flight_limit_bytes", "The value of --max-in-flight.")
		waiting = set.Reading("in_flight_waiting", "Calls that wait for room in that budget.")
		refused = set.Reading("in_flight_refused_total", "Arguments and results that found no room in that budget.")
	)
	set.Read = func(report metrics.Report) {
		stats := b.Stats()
		report.Gauge(used, float64(stats.Used))
		report.Gauge(limit, float64(stats.Limit))
		report.Gauge(waiting, float64(stats.Waiting))
		report.Total(refused, stats.Refused)
	}
	return set
}
