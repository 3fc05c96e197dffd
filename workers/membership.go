package workers

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
)

const (
	// proofLasts is how long a stored beat proves that no peer has given up on
	// this worker: less than the six beats that they wait.
	proofLasts = 4 * store.BeatInterval
	// outageGap between two of the worker's own beats counts as an outage, and
	// for thaw after one no peer is judged dead: it may be reconnecting still.
	outageGap = 3 * store.BeatInterval
	thaw      = 5 * time.Second
)

// membership sends this worker's heartbeats and judges the others'.
type membership struct {
	w        *Worker
	self     events.Worker
	roster   store.Roster
	beats    *nats.Subscription
	draining atomic.Bool

	mu          sync.Mutex
	provenUntil time.Time
	lapse       *time.Timer
	lastEcho    time.Time
	frozenUntil time.Time
	reconnects  uint64
	cutOff      bool // an outage has been logged, and its end has not
}

func newMembership(w *Worker) *membership {
	host, _ := os.Hostname()
	return &membership{w: w, reconnects: w.bus.Conn.Stats().Reconnects, self: events.Worker{
		ID: w.opts.ID, Host: host, Version: w.opts.Version, Started: time.Now().UTC(),
		Labels: w.opts.Labels, AllowStdio: w.opts.AllowStdio,
	}}
}

// join learns who is there, and announces this worker and its predecessors' end.
func (m *membership) join(ctx context.Context) (err error) {
	if m.beats, err = m.w.bus.Beats.Hear(m.hear); err != nil {
		return err
	}
	return store.Retry(ctx, func() error {
		for _, id := range m.w.opts.Predecessors {
			gone := events.Worker{ID: id, Gone: true}
			m.roster.Hear(gone)
			if err := m.w.bus.Beats.Send(ctx, gone); err != nil {
				return err
			}
		}
		if err := m.beat(ctx); err != nil {
			return err
		}
		return m.w.bus.Beats.Read(ctx, func(peer events.Worker) { m.roster.Hear(peer) })
	})
}

func (m *membership) run(ctx context.Context) {
	ticker := time.NewTicker(store.BeatInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if err := m.beat(ctx); errors.Is(err, jetstream.ErrNoStreamResponse) {
				m.w.store.missing.raise()
			}
		}
	}
}

func (m *membership) beat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*store.BeatInterval)
	defer cancel()
	self, sent := m.self, time.Now()
	self.Draining = m.draining.Load()
	self.Servers, self.Connections, self.Calls = m.w.table.owned(), m.w.pool.Stats().Size, int(m.w.calls.Load())
	if err := m.w.bus.Beats.Send(ctx, self); err != nil {
		return err
	}
	m.roster.Hear(self)

	m.mu.Lock()
	regained := m.cutOff || m.lapse != nil && sent.After(m.provenUntil)
	if m.cutOff { // logged under the lock, so that an outage's end follows its start
		m.w.log.Info("heartbeats are reaching JetStream again")
	}
	m.provenUntil, m.cutOff = sent.Add(proofLasts), false
	if m.lapse == nil {
		m.lapse = time.AfterFunc(time.Until(m.provenUntil), m.lapsed)
	}
	m.lapse.Reset(time.Until(m.provenUntil))
	m.mu.Unlock()
	if regained {
		m.w.table.review.raise()
	}
	return nil
}

// proven reports whether the worker can be sure that it still owns its servers.
func (m *membership) proven() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return time.Now().Before(m.provenUntil)
}

func (m *membership) lapsed() {
	m.mu.Lock()
	if !m.cutOff {
		m.w.log.Warn("heartbeats are not reaching JetStream; exclusive servers stop, and the others stay connected")
	}
	m.cutOff = true
	m.mu.Unlock()
	m.w.table.stopExclusive()
}

func (m *membership) hear(peer events.Worker) {
	var changed bool
	if peer.ID == m.self.ID {
		before := m.roster.Live()
		if changed = m.roster.Tick(m.frozen(time.Now(), m.w.bus.Conn.Stats().Reconnects)); changed {
			m.logSilent(before)
		}
	} else {
		changed = m.roster.Hear(peer)
	}
	if changed {
		m.w.table.review.raise()
	}
}

// logSilent tells of those of the workers that have just been given up.
func (m *membership) logSilent(workers []events.Worker) {
	for _, peer := range workers {
		if peer.ID != m.self.ID && !m.roster.Beating(peer.ID) && !m.roster.Left(peer.ID) {
			m.w.log.Warn("a worker has gone silent; its servers go to the others", "peer", peer.ID, "host", peer.Host, "servers", peer.Servers)
		}
	}
}

// frozen takes the return of one of the worker's own beats, and reports whether
// an outage ended too recently for anyone to be judged.
func (m *membership) frozen(now time.Time, reconnects uint64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if reconnects != m.reconnects || !m.lastEcho.IsZero() && now.Sub(m.lastEcho) > outageGap {
		m.frozenUntil = now.Add(thaw)
	}
	m.lastEcho, m.reconnects = now, reconnects
	return now.Before(m.frozenUntil)
}

// drain tells the others to hand this worker nothing more.
func (m *membership) drain(ctx context.Context) {
	m.draining.Store(true)
	if m.beats != nil {
		_ = m.beat(ctx) // the next beat says so too
	}
}

// leave spares the others the wait for missed beats.
func (m *membership) leave() {
	if m.beats == nil {
		return
	}
	_ = m.beats.Unsubscribe()
	m.mu.Lock()
	if m.lapse != nil {
		m.lapse.Stop()
	}
	m.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), store.BeatInterval)
	defer cancel()
	_ = m.w.bus.Beats.Send(ctx, events.Worker{ID: m.self.ID, Gone: true})
}

// choose returns the worker that should own a record, or "" if none may.
func (m *membership) choose(r *events.Record) string {
	return choose(r, m.roster.Live(), func(id string) bool { return id == m.self.ID && m.draining.Load() })
}

// orphaned reports whether a record has no live owner.
func (m *membership) orphaned(r *events.Record) bool {
	return r.Owner == "" || r.Owner != m.self.ID && m.roster.Dead(r.Owner)
}
