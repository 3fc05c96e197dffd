package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
)

// reconnect asks the owner to replace the server's connection: at once if a person
// sent the job, and after the backoff if an eviction did.
func reconnect(r *events.Record, j job) bool {
	if j.Eviction == "" {
		return j.ask(&r.Reconnect)
	}
	if r.Retry == nil || r.Retry.Queued { // it is ready, or about to be tried
		return false
	}
	r.Retry.Queued = true
	return true
}

// evictions turns each evicted event into a reconnect job.
type evictions struct{ jobs store.Jobs }

func (e evictions) handle(ctx context.Context, msg store.Message) error {
	var event events.Event
	if json.Unmarshal(msg.Data, &event) != nil || event.ID == "" {
		return fmt.Errorf("%w: the message on %s is not an event", errDropped, msg.Subject)
	}
	key := events.Key(strings.Join(strings.Split(msg.Subject, ".")[2:4], "."))
	return store.Retry(ctx, func() error {
		_, err := e.jobs.Queue(ctx, events.Reconnect, key, events.Job{Eviction: event.ID})
		if errors.Is(err, jetstream.ErrNoStreamResponse) {
			return backoff.Permanent(err)
		}
		return err
	})
}
