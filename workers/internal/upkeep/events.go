package upkeep

import (
	"context"
	"log/slog"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
)

// privateShare divides the time that a removed server's events stay into that of a private
// record's, which no tenant can read. It is also the time between two sweeps.
const privateShare = 24

// EventSweeper drops the events of removed servers. NATS has an index in memory of every
// subject with events, which would otherwise grow with each name used in a week.
type EventSweeper struct {
	Store *store.Store
	Log   *slog.Logger
	// Keep is how long a registered server's events stay after its removal.
	Keep time.Duration
	// Mirrored and OnDuty are as in [Sweeper].
	Mirrored func(events.Key) store.Stored
	OnDuty   func() bool
}

// Run sweeps now and then, until ctx ends. The first is early, as a worker may not live for long.
func (s *EventSweeper) Run(ctx context.Context) {
	interval := max(s.Keep/privateShare, store.BeatInterval)
	for wait := min(interval, sweepInterval); ; wait = interval {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		if !s.OnDuty() {
			continue
		}
		// The last heartbeat has the store's own time, so a worker's wrong clock drops nothing early.
		beat, err := s.Store.Beats.Last(ctx, "*")
		if err == nil && beat.Seq != 0 {
			err = s.Sweep(ctx, beat.Time)
		}
		if err != nil && ctx.Err() == nil {
			s.Log.Warn("the events of removed servers stay until the next sweep", "error", err)
		}
	}
}

// Sweep drops the events that are due at that time of the store.
func (s *EventSweeper) Sweep(ctx context.Context, now time.Time) error {
	keys, err := s.Store.KeysWithEvents(ctx)
	if err != nil {
		return err
	}
	for _, key := range keys {
		if s.Mirrored(key).Record != nil {
			continue
		}
		keep := s.Keep
		if key.Private() {
			keep /= privateShare
		}
		if err := s.Store.DropEvents(ctx, key, now.Add(-keep)); err != nil {
			return err
		}
	}
	return nil
}
