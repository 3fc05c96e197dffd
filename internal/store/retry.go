package store

import (
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// Backoff paces retries of requests to NATS until ctx ends.
func Backoff(ctx context.Context) backoff.BackOffContext {
	return backoff.WithContext(backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(20*time.Millisecond),
		backoff.WithMultiplier(2),
		backoff.WithMaxInterval(500*time.Millisecond),
		backoff.WithMaxElapsedTime(0),
	), ctx)
}

// Retry calls try until it succeeds, returns a backoff.Permanent error, or ctx
// ends, when the error also names the last failure.
func Retry(ctx context.Context, try func() error) error {
	var last error
	err := backoff.RetryNotify(try, Backoff(ctx), func(err error, _ time.Duration) { last = err })
	if err != nil && ctx.Err() != nil && last != nil {
		return fmt.Errorf("%w (last failure: %w)", err, last)
	}
	return err
}

// Pause waits out the next delay of pace, and reports whether its context lives.
func Pause(pace backoff.BackOffContext) bool {
	timer := time.NewTimer(pace.NextBackOff())
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-pace.Context().Done():
	}
	return pace.Context().Err() == nil
}
