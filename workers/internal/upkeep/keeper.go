// Package upkeep looks after the store itself: it makes it, and collects its garbage.
package upkeep

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/internal/keyring"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/telemetry/logthrottle"
	"github.com/toolberth/toolberth/internal/wake"
)

const checkInterval = 2 * time.Second

// Keeper makes the store, and makes it again when it has been wiped.
type Keeper struct {
	store    *store.Store
	keys     *keyring.Holder
	replicas int
	log      *slog.Logger

	id      atomic.Pointer[string]
	wipes   logthrottle.Throttle // each worker that notices one may rename the store
	missing wake.Signal
}

// NewKeeper returns a keeper that has not looked at the store yet.
func NewKeeper(s *store.Store, keys *keyring.Holder, replicas int, log *slog.Logger) *Keeper {
	return &Keeper{store: s, keys: keys, replicas: replicas, log: log, missing: wake.NewSignal()}
}

// Provision makes what is missing of the store.
func (k *Keeper) Provision(ctx context.Context) error {
	told, began := false, time.Now()
	fleet, err := k.keys.Provision(ctx, k.store, k.replicas, func(err error) {
		if !told && time.Since(began) > time.Second {
			told = true
			k.log.Warn("waiting for JetStream", "error", err)
		}
	})
	if err != nil {
		return err
	}
	if old := k.id.Swap(&fleet.Store); old != nil && *old != fleet.Store {
		k.log.Log(ctx, k.wipes.Level(2*checkInterval), "the store was wiped and has been made anew; servers from a config file return by themselves, and others must be registered again")
	}
	return nil
}

// StoreID returns the ID that the store had at the last Provision that succeeded.
func (k *Keeper) StoreID() string { return *k.id.Load() }

// Notice has the store made again if err, which may be nil, says that part of it is missing.
func (k *Keeper) Notice(err error) {
	if errors.Is(err, store.ErrNoStore) || errors.Is(err, jetstream.ErrNoStreamResponse) || errors.Is(err, jetstream.ErrStreamNotFound) {
		k.missing.Raise()
	}
}

// Run keeps the store there until ctx ends. It returns an error if this worker can
// never use the store again.
func (k *Keeper) Run(ctx context.Context) error {
	ticker := time.NewTicker(checkInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-k.missing:
		case <-ticker.C:
			fleet, err := k.store.State.ReadFleet(ctx)
			same := fleet.Store == k.StoreID() && !fleet.Had(k.keys.Key.ID())
			if !errors.Is(err, store.ErrNoStore) && (err != nil || same) {
				continue
			}
		}
		if err := k.Provision(ctx); errors.Is(err, store.ErrWrongKey) || errors.Is(err, store.ErrNewerFormat) {
			return err
		}
	}
}
