package workers

import (
	"context"
	"errors"
	"time"

	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/telemetry/logthrottle"
)

const storeCheckInterval = 2 * time.Second

// storeKeeper makes the store, and makes it again when it has been wiped.
type storeKeeper struct {
	w       *Worker
	id      string
	wipes   logthrottle.Throttle // each worker that notices one may rename the store
	missing signal
	failed  chan error
}

func newStoreKeeper(w *Worker) *storeKeeper {
	return &storeKeeper{w: w, missing: newSignal(), failed: make(chan error, 1)}
}

func (s *storeKeeper) provision(ctx context.Context) error {
	told, began := false, time.Now()
	fleet, err := s.w.bus.Provision(ctx, s.w.key.ID(), s.w.opts.Replicas, func(err error) {
		if !told && time.Since(began) > time.Second {
			told = true
			s.w.log.Warn("waiting for JetStream", "error", err)
		}
	})
	if err != nil {
		return err
	}
	if s.id != "" && s.id != fleet.Store {
		s.w.log.Log(ctx, s.wipes.Level(2*storeCheckInterval), "the store was wiped and has been made anew; servers from a config file return by themselves, and others must be registered again")
	}
	s.id = fleet.Store
	return nil
}

// notice has the store made again if err says that part of it is missing.
func (s *storeKeeper) notice(err error) {
	if errors.Is(err, store.ErrNoStore) {
		s.missing.raise()
	}
}

func (s *storeKeeper) run(ctx context.Context) {
	ticker := time.NewTicker(storeCheckInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.missing:
		case <-ticker.C:
			if fleet, err := s.w.bus.State.ReadFleet(ctx); !errors.Is(err, store.ErrNoStore) && (err != nil || fleet.Store == s.id) {
				continue
			}
		}
		err := s.provision(ctx)
		if errors.Is(err, store.ErrWrongKey) || errors.Is(err, store.ErrNewerFormat) {
			s.w.members.drain(ctx) // it must claim nothing
			s.failed <- err
			return
		}
	}
}
