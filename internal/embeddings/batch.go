package embeddings

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/toolberth/toolberth/internal/search"
	"github.com/toolberth/toolberth/internal/telemetry/logthrottle"
)

const (
	// batchSize is the least that the usual endpoints take at once.
	batchSize    = 32
	batchTimeout = 20 * time.Second
	// refusedFor is how long a text that the endpoint refused is not sent again.
	refusedFor = time.Minute
)

// batcher sends tools' texts to the endpoint. It is for one goroutine.
type batcher struct {
	health   *health
	refused  map[search.Digest]time.Time
	refusals logthrottle.Throttle
}

// embed gives put the vector of each text that the endpoint takes. It calls before ahead of each request.
func (b *batcher) embed(ctx context.Context, all []search.Text, before func() error, put func(search.Digest, *search.Vector) error) error {
	all = slices.DeleteFunc(all, func(t search.Text) bool { return b.refuses(t.Digest) })
	maps.DeleteFunc(b.refused, func(d search.Digest, _ time.Time) bool { return !b.refuses(d) })
	slices.SortFunc(all, search.Text.Compare) // vectors that lie in this order in memory are compared three times as fast
	for due := slices.Collect(slices.Chunk(all, batchSize)); len(due) > 0; {
		batch := due[0]
		due = due[1:]
		if err := before(); err != nil {
			return err
		}
		vectors, err := b.send(ctx, batch)
		switch {
		case err == nil:
		case !b.health.works(ctx):
			return errAway
		case passing(err):
			return err
		case len(batch) > 1: // it may be too large, or have one text that the endpoint cannot take
			due = slices.Insert(due, 0, batch[:len(batch)/2], batch[len(batch)/2:])
		default:
			b.refused[batch[0].Digest] = time.Now()
			b.health.log.Log(ctx, b.refusals.Level(reviewInterval), "the embeddings endpoint refuses a tool, which is found by its words alone", "error", err)
		}
		for i, vector := range vectors {
			if err := put(batch[i].Digest, vector); err != nil {
				return err
			}
		}
	}
	return nil
}

// refuses reports whether the endpoint has refused a text lately.
func (b *batcher) refuses(d search.Digest) bool { return time.Since(b.refused[d]) < refusedFor }

func (b *batcher) send(ctx context.Context, batch []search.Text) ([]*search.Vector, error) {
	input := make([]string, len(batch))
	for i, text := range batch {
		input[i] = text.String()
	}
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	return b.health.endpoint.embed(ctx, input...)
}

// passing reports whether the endpoint said that it is busy, which is no fault of the texts.
func passing(err error) bool {
	answer, ok := errors.AsType[refusal](err)
	return ok && (answer.status == http.StatusTooManyRequests || answer.status > http.StatusInternalServerError)
}
