package hosts

import (
	"context"
	"maps"
	"time"
)

const (
	// probeEvery is the pause between two probes of a host.
	probeEvery = time.Second
	// A host that is back has minRecalls of its servers recalled in each recallEvery, or as
	// many more as it takes to reach them all in recallWithin.
	recallEvery  = 100 * time.Millisecond
	minRecalls   = 10
	recallWithin = 8 * time.Second
)

// doubtLocked asks for a probe.
func (h *host) doubtLocked() {
	h.doubted = true
	if h.stop != nil {
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	h.stop = stop
	h.probes.Go(func() {
		defer stop()
		h.watch(ctx)
	})
}

// watch probes the host while it is down or doubted, and recalls its servers when it is back.
func (h *host) watch(ctx context.Context) {
	for batch := 0; ctx.Err() == nil; {
		due, done := h.nextProbe()
		if done {
			return
		}
		if due {
			batch = max(batch, h.noteProbe(h.address.Probe(ctx)))
		}
		h.recall(batch)
		select {
		case <-time.After(recallEvery):
		case <-ctx.Done():
		}
	}
}

// nextProbe reports whether a probe is due, and whether there is nothing left to watch for.
func (h *host) nextProbe() (due, done bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	due = time.Since(h.probedAt) >= probeEvery
	if due && len(h.failed) == 0 {
		h.down = nil // nobody waits, and what is no longer probed is no longer known
	}
	wanted := h.down != nil || h.doubted
	if !wanted && len(h.recalls) == 0 {
		h.stop = nil
		return false, true
	}
	return due && wanted, false
}

// noteProbe takes what a probe found, and returns how many servers to recall at a time.
func (h *host) noteProbe(down error) (batch int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if down != nil {
		h.recalls = nil
	} else if h.down != nil {
		h.recalls = maps.Clone(h.failed)
	}
	h.down, h.doubted, h.probedAt = down, false, time.Now()
	h.probed.Send()
	return max(minRecalls, 1+len(h.recalls)/int(recallWithin/recallEvery))
}

// recall gives up to n servers their turn.
func (h *host) recall(n int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for m := range h.recalls {
		if n == 0 {
			return
		}
		n--
		m.clearLocked()
		m.standing.Store(int32(Recalled))
		m.wake()
	}
}
