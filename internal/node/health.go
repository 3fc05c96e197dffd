package node

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/internal/store"
)

const (
	// How often a node looks at a store in its own process, and at one outside it.
	embeddedInterval = 100 * time.Millisecond
	outsideInterval  = time.Second
	// maxUnconfirmed looks in a row with no heartbeat stored last longer than an election.
	maxUnconfirmed = 10
)

// storeHealth knows whether the store takes writes. A node with a worker finds out for
// itself and tells the fleet, and any other asks.
type storeHealth struct {
	fleet *Fleet
	// workerReady is nil for a node with no worker.
	workerReady func() error
	failure     atomic.Pointer[store.WriteFailure]
	unconfirmed int
}

// watchStore starts to look at the store, until ctx ends or stop is called.
func watchStore(ctx context.Context, fleet *Fleet, work *worker) (_ *storeHealth, stop func()) {
	h := &storeHealth{fleet: fleet}
	if work != nil {
		h.workerReady = work.ready
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { h.run(ctx) })
	return h, func() {
		cancel()
		running.Wait()
	}
}

// err returns why the store takes no writes, or nil.
func (h *storeHealth) err() error {
	if failure := h.failure.Load(); failure != nil {
		return failure
	}
	return nil
}

// stuck reports whether only a restart of the process might mend the store.
func (h *storeHealth) stuck() bool {
	if h.fleet.embedded == nil {
		return false
	}
	failure := h.fleet.embedded.Failure()
	return failure != nil && failure.Stuck
}

func (h *storeHealth) run(ctx context.Context) {
	interval := outsideInterval
	if h.fleet.embedded != nil {
		interval = embeddedInterval
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	var announced *nats.Subscription
	withdraw := func() {
		if announced != nil {
			_ = announced.Unsubscribe() // fails only once the connection is closed
			announced = nil
			_ = h.fleet.Store.Conn.FlushTimeout(outsideInterval) // so that no probe is ahead of the commands
		}
	}
	defer withdraw()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		was, now := h.failure.Load(), h.look(ctx)
		if was == now || was != nil && now != nil && *was == *now {
			continue
		}
		withdraw()
		if now != nil && h.workerReady != nil {
			announced, _ = h.fleet.Store.AnnounceFailure(now.Cause) // likewise
		}
		h.failure.Store(now)
		h.log(ctx, now)
	}
}

func (h *storeHealth) look(ctx context.Context) *store.WriteFailure {
	s := h.fleet.Store
	switch {
	case h.fleet.embedded != nil:
		if failure := h.fleet.embedded.Failure(); failure != nil {
			return &store.WriteFailure{Cause: failure.Cause}
		}
		return nil
	case h.workerReady == nil:
		return s.AskFailure(ctx, h.fleet.options.Tenant)
	}
	h.unconfirmed++
	if !s.Conn.IsConnected() || h.workerReady() == nil {
		h.unconfirmed = 0
	}
	failure := s.FindFailure(ctx)
	if failure == nil && h.unconfirmed >= maxUnconfirmed {
		failure = &store.WriteFailure{Cause: "JetStream stores no heartbeat; see the NATS servers' logs"}
	}
	return failure
}

func (h *storeHealth) log(ctx context.Context, now *store.WriteFailure) {
	switch log := h.fleet.options.Logger; {
	case h.fleet.embedded != nil || ctx.Err() != nil: // the embedded server tells of its own
	case now != nil:
		log.Error("the store cannot write; once the cause has ended, serve comes back by itself and nats-server needs a restart", "cause", now.Cause)
	case h.fleet.Store.Conn.IsConnected():
		log.Info("the store writes again")
	}
}
