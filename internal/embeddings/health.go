package embeddings

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/toolberth/toolberth/internal/search"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/wake"
)

const (
	// queryTimeout is the most that the endpoint can delay a search.
	queryTimeout = 1500 * time.Millisecond
	// probeTimeout is longer, since an endpoint may stop loading its model when its client leaves.
	probeTimeout = 15 * time.Second
	// wakeTimeout is for a command, which has no later search to gain from a probe.
	wakeTimeout   = 5 * time.Second
	probeText     = "ping"
	queriesAtOnce = 16
)

// health asks the endpoint while that works. No search waits for one that has failed.
type health struct {
	endpoint *Endpoint
	log      *slog.Logger
	away     atomic.Bool
	// failed has a value after the endpoint has gone away.
	failed wake.Signal
	asking chan struct{} // a value for each query under way
}

func newHealth(e *Endpoint, log *slog.Logger) *health {
	return &health{endpoint: e, log: log, failed: wake.NewSignal(), asking: make(chan struct{}, queriesAtOnce)}
}

// embedQuery returns a text's vector, or nil.
func (h *health) embedQuery(ctx context.Context, text string) *search.Vector {
	if h.away.Load() {
		return nil
	}
	select {
	case h.asking <- struct{}{}:
		defer func() { <-h.asking }()
	default:
		return nil
	}
	deadline := time.Now().Add(queryTimeout)
	vector, err := h.ask(ctx, text, queryTimeout)
	if err != nil && !passing(err) && text != probeText && time.Now().Before(deadline) {
		// It may refuse only this text, and one caller's query must not cost the others their meaning.
		_, err = h.ask(ctx, probeText, time.Until(deadline))
	}
	h.note(ctx, err)
	return vector
}

// wake gives the endpoint time to load its model, and reports whether it then works.
func (h *health) wake(ctx context.Context) bool {
	attempt, cancel := context.WithTimeoutCause(ctx, wakeTimeout, fmt.Errorf("it took more than %v", wakeTimeout))
	defer cancel()
	_, err := h.endpoint.embed(attempt, probeText)
	h.note(ctx, err)
	return h.works(ctx)
}

// note takes the endpoint for away after an error, unless the asker has left.
func (h *health) note(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && !h.away.Swap(true) {
		h.log.Warn("the embeddings endpoint fails, so search goes by words alone until it is back", "url", h.endpoint.String(), "error", err)
		h.failed.Raise()
	}
}

// ask fails if the answer is too slow for a search, though it waits for timeout.
func (h *health) ask(ctx context.Context, text string, timeout time.Duration) (*search.Vector, error) {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	vectors, err := h.endpoint.embed(ctx, text)
	if time.Since(began) >= queryTimeout {
		return nil, fmt.Errorf("it took more than %v", queryTimeout)
	} else if err != nil {
		return nil, err
	}
	return vectors[0], nil
}

// works asks the endpoint whether it does.
func (h *health) works(ctx context.Context) bool { return h.embedQuery(ctx, probeText) != nil }

// run probes the endpoint whenever it is away, until ctx ends.
func (h *health) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-h.failed:
		}
		for pace := retries(ctx); store.Pause(pace); {
			if _, err := h.ask(ctx, probeText, probeTimeout); err == nil {
				h.log.Info("the embeddings endpoint is back", "url", h.endpoint.String())
				h.away.Store(false)
				break
			}
		}
	}
}

func retries(ctx context.Context) backoff.BackOffContext {
	return backoff.WithContext(backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(100*time.Millisecond), backoff.WithMaxInterval(5*time.Second), backoff.WithMaxElapsedTime(0),
	), ctx)
}
