// Package jobs consumes a fleet's jobs. Any worker takes any job, and records it in the
// server's record, where the owner finds it. So a job is safe as soon as it is
// acknowledged, whoever owns the server then or later.
package jobs

import (
	"log/slog"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/telemetry/metrics"
)

// kinds has the handler of each kind of job. A new kind is a new file, and a line here.
var kinds = map[events.JobKind]handler{
	events.Discover:  discover,
	events.Refresh:   refresh,
	events.Reconnect: reconnect,
}

// handler records a job in its server's record, and reports whether that changed
// anything. A job can be delivered more than once, and must then change nothing more.
type handler func(r *events.Record, j job) bool

// job is one message of the jobs stream.
type job struct {
	events.Job
	kind events.JobKind
	key  events.Key
	seq  uint64
	// id tells it from any other job, also one with the same sequence in a stream
	// that was made anew.
	id string
}

// byFleet reports whether an eviction or a registration sent the job, and not a person.
func (j job) byFleet() bool { return j.Eviction != "" || j.kind == events.Discover && j.Format != 0 }

// ask raises a counter of explicit work, unless this very job already has.
func (j job) ask(w *events.Work) bool {
	if w.Job == j.id {
		return false
	}
	w.Asked, w.Job = max(w.Asked+1, j.seq), j.id
	return true
}

// Options are what the consumers need of a worker.
type Options struct {
	Worker string // its ID
	Store  *store.Store
	Log    *slog.Logger
	Audit  *audit.Writer
	// Mirrored returns a record as the worker last saw it.
	Mirrored     func(events.Key) store.Stored
	OnStoreError func(error)
	// Lag times the wait of messages in their streams.
	Lag metrics.Timer
}

// Consumers returns a worker's two consumers: of jobs, and of evicted events.
func Consumers(o Options) []*Consumer {
	return []*Consumer{
		newConsumer(o, o.Store.Jobs.Name, jetstream.ConsumerConfig{Durable: "workers"}, recorder{o}.handle),
		newConsumer(o, o.Store.Events.Name, jetstream.ConsumerConfig{
			Durable: "reconnects", DeliverPolicy: jetstream.DeliverNewPolicy,
			FilterSubject: o.Store.Namespace.EventSubject("*.*", events.Evicted),
		}, evictions{o.Store.Jobs}.handle),
	}
}
