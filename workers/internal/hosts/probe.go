package hosts

import (
	"context"
	"maps"
	"time"
)

const (
	// probeEvery is the pause between two probes of a host.
	probeEvery = time.Second
	// maxTrialWait caps the wait between two trials, which doubles from probeEvery.
	maxTrialWait = 30 * time.Second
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
	for ctx.Err() == nil {
		due, done := h.nextProbe()
		if done {
			return
		}
		if due { // it may take long, and recalls must not wait for it
			h.probes.Go(func() { h.noteProbe(h.address.Probe(ctx)) })
		}
		h.recall()
		h.startTrial()
		select {
		case <-time.After(recallEvery):
		case <-ctx.Done():
		}
	}
}

// nextProbe reports whether a probe is to start, and whether there is nothing left to watch for.
func (h *host) nextProbe() (due, done bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.probing {
		return false, false
	}
	due = time.Since(h.probedAt) >= probeEvery
	if due && len(h.failed) == 0 {
		h.down = nil // nobody waits, and what is no longer probed is no longer known
	}
	wanted := h.down != nil || h.doubted
	if !wanted && len(h.recalls) == 0 {
		h.stop = nil
		return false, true
	}
	if due && wanted {
		h.probing, h.doubted = true, false
	}
	return h.probing, false
}

// noteProbe takes what a probe found.
func (h *host) noteProbe(down error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.probing, h.probedAt = false, time.Now()
	switch {
	case down == nil:
		h.overruled = false
		h.upLocked()
	case h.overruled:
	case h.down == nil:
		h.down, h.recalls = down, nil
		h.downSince, h.trialAt = h.probedAt, h.probedAt.Add(probeEvery)
	default:
		h.down = down
	}
	h.probed.Send()
}

// upLocked begins to recall the servers, if the host was down.
func (h *host) upLocked() {
	if h.down != nil {
		h.down, h.recalls = nil, maps.Clone(h.failed)
		h.batch = max(minRecalls, 1+len(h.recalls)/int(recallWithin/recallEvery))
	}
}

// recall gives the next servers their turn.
func (h *host) recall() {
	h.mu.Lock()
	defer h.mu.Unlock()
	n := h.batch
	for m := range h.recalls {
		if n == 0 {
			return
		}
		n--
		m.recallLocked()
	}
}

// startTrial has one server of a host that is down make a real try, if that is due. A host
// may serve requests and yet fail every probe, as one does that drops silent connections at once.
func (h *host) startTrial() {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	if h.down == nil || now.Before(h.trialAt) {
		return
	}
	h.trialAt = now.Add(min(now.Sub(h.downSince), maxTrialWait))
	for m := range h.failed { // in random order, so that no broken server has them all
		m.recallLocked()
		m.onTrial = true
		return
	}
}

func (m *Member) recallLocked() {
	m.clearLocked()
	m.standing.Store(int32(Recalled))
	m.wake()
}
