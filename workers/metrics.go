package workers

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/telemetry/metrics"
	"github.com/toolberth/toolberth/pool"
	"github.com/toolberth/toolberth/workers/internal/connections"
	"github.com/toolberth/toolberth/workers/internal/owned"
	"github.com/toolberth/toolberth/workers/internal/placement"
	"github.com/toolberth/toolberth/workers/internal/tasks"
)

var (
	allStates = []events.State{events.Pending, events.Ready, events.Reconnecting, events.NeedsAuth, events.Invalid, events.Disabled, events.LocalOnly}
	allCauses = []events.Cause{
		events.CauseNotFound, events.CauseExited, events.CauseDNS, events.CauseTLS, events.CauseUnreachable,
		events.CauseDestination, events.CauseAuth, events.CauseNotMCP, events.CauseHTTP, events.CauseTimeout,
		events.CauseSessionLost, events.CauseTransport, events.CauseProtocol, events.CauseListing,
		events.CauseCursorLoop, events.CausePageCap, events.CauseSizeCap, events.CauseLoop, events.CauseSandbox, events.CauseStore,
	}
	allTaskStates = []events.TaskState{
		events.TaskAwaitingApproval, events.TaskQueued, events.TaskWorking, events.TaskInputRequired, events.TaskCompleted, events.TaskFailed, events.TaskCancelled,
	}
	allReasons = []pool.Reason{pool.Failed, pool.Idle, pool.LRU, pool.Replaced, pool.Removed, pool.Shutdown}
)

// meters count what happens in a worker. What it holds is read when it is scraped.
type meters struct {
	set        metrics.Set
	unregister func()

	calls, listings            metrics.Series[metrics.Timer]
	dials, evictions, removals metrics.Series[prometheus.Counter]
	jobLag, queueWait          metrics.Timer
}

func newMeters() *meters {
	m := &meters{unregister: func() {}}
	s := &m.set
	m.calls = s.Timers("call_duration_seconds", "Calls that this worker answered, with their waits.",
		"outcome", metrics.CallOutcomes(audit.OK, audit.ToolError, audit.Cancelled)...)
	m.queueWait = s.Timer("call_queue_wait_seconds", "Waits of calls for their turn at a server.")
	m.dials = s.Counters("dials_total", "Attempts to connect to a server, through its handshake.",
		"outcome", audit.OK, audit.Failed, audit.Cancelled)
	m.listings = s.Timers("listing_duration_seconds", "Full reads of a server's catalog.",
		"outcome", audit.OK, audit.Failed, audit.Cancelled)
	m.evictions = s.Counters("evictions_total", "Evicted events: failed dials and listings, and connections that died.",
		"cause", texts(allCauses)...)
	m.removals = s.Counters("connections_removed_total", "Connections that left the pool.", "reason", texts(allReasons)...)
	m.jobLag = s.Timer("job_lag_seconds", "Time from a job's or an eviction's arrival in its stream until this worker took it.")
	return m
}

func texts[S ~string](values []S) []string {
	all := make([]string, len(values))
	for i, value := range values {
		all[i] = string(value)
	}
	return all
}

// resultOf classes the end of a dial or a listing. A deadline is a failure.
func resultOf(ctx context.Context, err error) string {
	switch {
	case err == nil:
		return audit.OK
	case errors.Is(ctx.Err(), context.Canceled):
		return audit.Cancelled
	}
	return audit.Failed
}

func (m *meters) dialed(ctx context.Context, err error) { m.dials.Of(resultOf(ctx, err)).Inc() }

func (m *meters) listed(ctx context.Context, took time.Duration, err error) {
	m.listings.Of(resultOf(ctx, err)).Observe(took)
}

func (m *meters) evicted(cause events.Cause) { m.evictions.Of(string(cause)).Inc() }

// readings returns what reports a worker's gauges when it is scraped.
func readings(s *metrics.Set, t *table, members *placement.Members, conns *connections.Pool, log *audit.Writer, fleetTasks *tasks.Service) func(metrics.Report) {
	var (
		servers = s.Reading("servers", "Registered servers that this worker owns.", "state")
		private = s.Reading("private_servers", "On-demand servers and private instances that this worker owns.", "kind")
		asleep  = s.Reading("servers_asleep", "Registered servers of this worker that start on use and are stopped.")
		failing = s.Reading("servers_failing_calls", "Registered servers of this worker whose latest calls all failed.")
		unowned = s.Reading("fleet_unowned_servers", "Servers of the whole fleet that should run and have no live owner.")
		workers = s.Reading("fleet_workers", "Live workers, as this one sees them.")
		held    = s.Reading("held_changes", "Changes of this worker's servers that await approval.")
		stale   = s.Reading("stale_catalogs", "Registered servers of this worker whose catalogs are marked stale.")
		age     = s.Reading("oldest_catalog_age_seconds", "Time since the last good listing of the registered server that has gone longest without.")
		open    = s.Reading("connections", "Open connections to servers.", "state")
		running = s.Reading("calls_running", "Calls in hand that are not queued.")
		queued  = s.Reading("calls_queued", "Calls that wait for their turn at a server.")
		dropped = s.Reading("audit_dropped_total", "Audit records that could not be stored.")

		taskCount = s.Reading("fleet_tasks", "Tasks of the whole fleet that are in the store.", "state")
		taskBytes = s.Reading("fleet_task_bytes", "What those tasks take of the store.")
		taskLimit = s.Reading("fleet_task_limit_bytes", "The bytes of tasks at which new ones are refused.")
	)
	return func(report metrics.Report) {
		c, stats := takeCensus(t, time.Now()), conns.Stats()
		for _, state := range allStates {
			report.Gauge(servers, c.states[state], string(state))
		}
		report.Gauge(private, c.onDemand, "on-demand")
		report.Gauge(private, c.instances, "instance")
		report.Gauge(asleep, c.asleep)
		report.Gauge(failing, c.failing)
		report.Gauge(unowned, float64(t.Unowned()))
		report.Gauge(workers, float64(len(members.Live())))
		report.Gauge(held, c.held)
		report.Gauge(stale, c.stale)
		report.Gauge(age, c.oldest.Seconds())
		report.Gauge(open, float64(stats.Size), "pooled")
		report.Gauge(open, float64(stats.Draining), "draining")
		report.Gauge(running, c.running)
		report.Gauge(queued, c.queued)
		report.Total(dropped, log.Dropped())

		all := fleetTasks.Census()
		for _, state := range allTaskStates {
			report.Gauge(taskCount, all.States[state], string(state))
		}
		report.Gauge(taskBytes, float64(all.Bytes))
		report.Gauge(taskLimit, float64(all.Limit))
	}
}

// census sums up a worker's servers.
type census struct {
	states                                    map[events.State]float64
	onDemand, instances, failing, held, stale float64
	running, queued, asleep                   float64
	oldest                                    time.Duration
}

func takeCensus(t *table, now time.Time) census {
	c := census{states: map[events.State]float64{}}
	for s := range t.Servers() {
		a := s.calls.Activity()
		c.running, c.queued = c.running+float64(a.Running), c.queued+float64(a.Queued)
		// A private server that is down is its caller's affair, and pages nobody.
		switch r, _ := s.State().Record.Current(); {
		case r.Removed, registry.IsReplica(r):
		case owned.OnDemand(r):
			c.onDemand++
		case r.Private != nil:
			c.instances++
		default:
			c.addRegistered(r, a, now)
		}
	}
	return c
}

func (c *census) addRegistered(r *events.Record, a events.Activity, now time.Time) {
	c.states[r.State]++
	c.held += float64(len(r.Held))
	if a.Failing() {
		c.failing++
	}
	if r.Stale() {
		c.stale++
	}
	if r.Asleep { // nothing is meant to list it
		c.asleep++
		return
	}
	listed := a.Listed
	if listed.IsZero() {
		listed = r.StaleSince // only an earlier owner has listed it
	}
	if r.Catalog != nil && r.Runs() && !listed.IsZero() {
		c.oldest = max(c.oldest, now.Sub(listed))
	}
}
