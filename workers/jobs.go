package workers

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/store"
)

// errDropped marks a message that no retry could make sense of.
var errDropped = errors.New("dropping a job")

func (w *Worker) queues() []*queue {
	return []*queue{
		{w: w, stream: w.bus.Jobs.Name, handle: w.stampJob, config: jetstream.ConsumerConfig{Durable: "workers"}},
		{w: w, stream: w.bus.Events.Name, handle: w.queueReconnect, config: jetstream.ConsumerConfig{
			Durable: "reconnects", DeliverPolicy: jetstream.DeliverNewPolicy,
			FilterSubject: w.bus.Namespace.EventSubject("*.*", events.Evicted),
		}},
	}
}

// queueReconnect turns an evicted event into a reconnect job.
func (w *Worker) queueReconnect(ctx context.Context, msg store.Message) error {
	var e events.Event
	if json.Unmarshal(msg.Data, &e) != nil || e.ID == "" {
		return fmt.Errorf("%w: the message on %s is not an event", errDropped, msg.Subject)
	}
	key := events.Key(strings.Join(strings.Split(msg.Subject, ".")[2:4], "."))
	return store.Retry(ctx, func() error {
		_, err := w.bus.Jobs.Queue(ctx, events.Reconnect, key, events.Job{Eviction: e.ID})
		if errors.Is(err, jetstream.ErrNoStreamResponse) {
			w.store.missing.raise()
			return backoff.Permanent(err)
		}
		return err
	})
}

// stampJob writes a job into its server's record, where the owner finds it. Any
// worker can, so a job is safe as soon as it is acknowledged, whoever owns the
// server then or later.
func (w *Worker) stampJob(ctx context.Context, msg store.Message) error {
	kind, key, job, err := parseJob(msg)
	if err != nil {
		return fmt.Errorf("%w: %w", errDropped, err)
	}
	if kind == events.Discover && job.Format != 0 && job.Eviction == "" {
		return nil // a registration's: the write that it follows has started the work
	}
	stored, err := w.bus.Records.Update(ctx, key, w.awaitingJob(key, kind), func(r *events.Record) (*events.Record, error) {
		if r == nil || r.Removed || !stamp(r, kind, job, msg.Seq) {
			return nil, store.Unchanged
		}
		return r, nil
	})
	r := stored.Record
	switch {
	case errors.Is(err, store.ErrMalformed): // its repair starts the server afresh
		return fmt.Errorf("%w: %w", errDropped, err)
	case err != nil:
		return err
	case job.Eviction != "":
		// The fleet's own jobs can outlive their server.
	case r == nil || r.Removed:
		return fmt.Errorf("%w: %s names no registered server", errDropped, msg.Subject)
	default:
		w.audit.Write(audit.Record{
			Time: time.Now(), Tenant: r.Tenant, Caller: cmp.Or(job.By, access.BusName),
			Act: string(kind), Server: r.Name, Outcome: audit.OK, Worker: w.opts.ID,
		})
	}
	return nil
}

// awaitingJob returns the mirror's record if a reconnect job would change it, which
// saves a read. The swap then checks it; that there is nothing to do, only the
// stream's leader can say.
func (w *Worker) awaitingJob(key events.Key, kind events.JobKind) *store.Stored {
	known, _ := w.table.lookup(key)
	if r := known.Record; kind == events.Reconnect && r != nil && !r.Removed && r.Retry != nil && !r.Retry.Queued {
		return &known
	}
	return nil
}

func parseJob(msg store.Message) (events.JobKind, events.Key, events.Job, error) {
	var job events.Job
	tokens := strings.Split(msg.Subject, ".")
	if len(tokens) != 5 {
		return "", "", job, fmt.Errorf("%s is not <namespace>.job.<kind>.<tenant>.<server>", msg.Subject)
	}
	kind := events.JobKind(tokens[2])
	if kind != events.Discover && kind != events.Refresh && kind != events.Reconnect {
		return "", "", job, fmt.Errorf("the kind in %s is not discover, refresh or reconnect", msg.Subject)
	}
	if _, err := events.ParseToken(tokens[4]); err != nil || strings.ContainsAny(tokens[3], "*>") {
		return "", "", job, fmt.Errorf("%s names no server", msg.Subject)
	}
	if body := bytes.TrimSpace(msg.Data); len(body) > 0 && json.Unmarshal(body, &job) != nil {
		return "", "", job, fmt.Errorf("the body on %s is neither empty nor a job's JSON object", msg.Subject)
	}
	return kind, events.Key(tokens[3] + "." + tokens[4]), job, nil
}

// stamp notes a job with the given stream sequence in r, and reports whether that
// changed anything.
func stamp(r *events.Record, kind events.JobKind, job events.Job, seq uint64) bool {
	switch {
	case kind == events.Refresh:
		r.Refresh.Asked = max(r.Refresh.Asked+1, seq)
	case kind == events.Reconnect && job.Eviction == "":
		r.Reconnect.Asked = max(r.Reconnect.Asked+1, seq)
	case r.Retry == nil:
		return false // it is ready, or about to be tried
	case kind == events.Reconnect && !r.Retry.Queued:
		r.Retry.Queued = true
	case kind == events.Discover && r.Catalog == nil && r.State != events.NeedsAuth && job.Format == 0:
		r.Retry.NextTry = time.Time{}
	default:
		return false
	}
	return true
}
