package store

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/events"
)

// Jobs is the work queue.
type Jobs struct{ Stream }

// Queue stores a job and returns its sequence. A job for an eviction gets
// ErrConflict while another reconnect job for the server is queued: replacing
// that one could lose a person's request, which asks for more.
func (j Jobs) Queue(ctx context.Context, kind events.JobKind, key events.Key, job events.Job) (uint64, error) {
	job.Format = jobFormat
	body, err := json.Marshal(job)
	if err != nil {
		return 0, err
	}
	var opts []jetstream.PublishOpt
	if job.Eviction != "" {
		opts = append(opts, jetstream.WithExpectLastSequencePerSubject(0))
	}
	ack, err := j.Publish(ctx, string(kind)+"."+string(key), body, opts...)
	if err != nil {
		return 0, fmt.Errorf("queueing a %s job: %w", kind, asConflict(err))
	}
	return ack.Sequence, nil
}
