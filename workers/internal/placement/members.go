package placement

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/roster"
	"github.com/toolberth/toolberth/internal/store"
)

const (
	// confirmationLasts is how long a stored beat proves that no peer has given up on
	// this worker: less than the six beats that they wait.
	confirmationLasts = 4 * store.BeatInterval
	// outageGap between two of the worker's own beats counts as an outage, and
	// for outageGrace after one no peer is judged dead: it may be reconnecting still.
	outageGap   = 3 * store.BeatInterval
	outageGrace = 5 * time.Second
	// maxUnechoed beats may be on their way back at once. Older ones count as lost.
	maxUnechoed = 3
)

// MemberOptions describe this worker to the fleet, and say whom to tell of changes.
type MemberOptions struct {
	Store *store.Store
	Log   *slog.Logger
	Self  events.Worker
	// Describe adds to a heartbeat what changes while the worker runs.
	Describe func(*events.Worker)
	// OnChange is called when the workers have changed, or this one is confirmed again.
	// OnLapse is called when its heartbeats have stopped being confirmed.
	OnChange, OnLapse func()
	OnStoreError      func(error)
}

// Members sends this worker's heartbeats and judges the others'.
type Members struct {
	opts     MemberOptions
	roster   roster.Roster
	beats    *nats.Subscription
	draining atomic.Bool

	mu             sync.Mutex
	confirmedUntil time.Time
	lapse          *time.Timer
	unechoed       int // its beats that may yet come back
	lastEcho       time.Time
	frozenUntil    time.Time
	reconnects     uint64
	cutOff         bool // an outage has been logged, and its end has not
}

// NewMembers returns the members as a worker sees them before it has joined.
func NewMembers(o MemberOptions) *Members {
	return &Members{opts: o, reconnects: o.Store.Conn.Stats().Reconnects}
}

// Join learns who is there, and announces this worker and its predecessors' end.
func (m *Members) Join(ctx context.Context, predecessors []string) (err error) {
	if m.beats, err = m.opts.Store.Beats.Hear(m.hear); err != nil {
		return err
	}
	return store.Retry(ctx, func() error {
		for _, id := range predecessors {
			gone := events.Worker{ID: id, Gone: true}
			m.roster.Hear(gone)
			if err := m.opts.Store.Beats.Send(ctx, gone); err != nil {
				return err
			}
		}
		if err := m.beat(ctx); err != nil {
			return err
		}
		return m.opts.Store.Beats.Read(ctx, func(peer events.Worker) { m.roster.Hear(peer) })
	})
}

// Run sends heartbeats until ctx ends.
func (m *Members) Run(ctx context.Context) {
	ticker := time.NewTicker(store.BeatInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			m.opts.OnStoreError(m.beat(ctx))
		}
	}
}

func (m *Members) beat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*store.BeatInterval)
	defer cancel()
	self, sent := m.opts.Self, time.Now()
	self.Draining = m.draining.Load()
	m.opts.Describe(&self)
	m.roster.SetStore(self.Store)
	m.mu.Lock()
	m.unechoed = min(m.unechoed+1, maxUnechoed)
	m.mu.Unlock()
	if err := m.opts.Store.Beats.Send(ctx, self); err != nil {
		return err
	}
	m.roster.Hear(self)

	m.mu.Lock()
	regained := m.cutOff || m.lapse != nil && sent.After(m.confirmedUntil)
	if m.cutOff { // logged under the lock, so that an outage's end follows its start
		m.opts.Log.Info("heartbeats are reaching JetStream again")
	}
	m.confirmedUntil, m.cutOff = sent.Add(confirmationLasts), false
	if m.lapse == nil {
		m.lapse = time.AfterFunc(time.Until(m.confirmedUntil), m.lapsed)
	}
	m.lapse.Reset(time.Until(m.confirmedUntil))
	m.mu.Unlock()
	if regained {
		m.opts.OnChange()
	}
	return nil
}

// HeartbeatConfirmed reports whether the worker can be sure that it still owns its servers.
func (m *Members) HeartbeatConfirmed() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return time.Now().Before(m.confirmedUntil)
}

func (m *Members) lapsed() {
	m.mu.Lock()
	if !m.cutOff {
		m.opts.Log.Warn("heartbeats are not reaching JetStream; exclusive servers stop, and the others stay connected")
	}
	m.cutOff = true
	m.mu.Unlock()
	m.opts.OnLapse()
}

func (m *Members) hear(peer events.Worker) {
	var changed bool
	if peer.ID == m.opts.Self.ID {
		if m.repeatedEcho() {
			return
		}
		before := m.roster.Live()
		changed = m.roster.Tick(m.frozen(time.Now(), m.opts.Store.Conn.Stats().Reconnects))
		if changed {
			m.logSilent(before)
		}
	} else {
		changed = m.roster.Hear(peer)
		if m.roster.Estranged(peer.ID) {
			m.opts.Log.Error("a worker of this namespace uses another store, so neither is given the other's servers; "+
				"if one is behind a leaf node, delete the streams that it made there and start it with --js-domain",
				"peer", peer.ID, "host", peer.Host)
		}
	}
	if changed {
		m.opts.OnChange()
	}
}

// repeatedEcho reports whether the worker's own beat has come back twice, as it does
// when a second store takes the beats too. Counting both would halve the peers' time.
func (m *Members) repeatedEcho() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.unechoed == 0 {
		return true
	}
	m.unechoed--
	return false
}

// logSilent tells of those of the workers that have just been given up.
func (m *Members) logSilent(workers []events.Worker) {
	for _, peer := range workers {
		if peer.ID != m.opts.Self.ID && !m.roster.Beating(peer.ID) && !m.roster.Left(peer.ID) {
			m.opts.Log.Warn("a worker has gone silent; its servers go to the others", "peer", peer.ID, "host", peer.Host, "servers", peer.Servers)
		}
	}
}

// frozen takes the return of one of the worker's own beats, and reports whether
// an outage ended too recently for anyone to be judged.
func (m *Members) frozen(now time.Time, reconnects uint64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if reconnects != m.reconnects || !m.lastEcho.IsZero() && now.Sub(m.lastEcho) > outageGap {
		m.frozenUntil = now.Add(outageGrace)
	}
	m.lastEcho, m.reconnects = now, reconnects
	return now.Before(m.frozenUntil)
}

// Drain tells the others to hand this worker nothing more.
func (m *Members) Drain(ctx context.Context) {
	m.draining.Store(true)
	if m.beats != nil {
		_ = m.beat(ctx) // the next beat says so too
	}
}

// Leave spares the others the wait for missed beats.
func (m *Members) Leave() {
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
	_ = m.opts.Store.Beats.Send(ctx, events.Worker{ID: m.opts.Self.ID, Gone: true})
}

// Choose returns the worker that should own a record, or "" if none may.
func (m *Members) Choose(r *events.Record) string {
	return choose(r, m.roster.Live(), func(id string) bool { return id == m.opts.Self.ID && m.draining.Load() })
}

// orphaned reports whether a record has no live owner.
func (m *Members) orphaned(r *events.Record) bool {
	return r.Owner == "" || r.Owner != m.opts.Self.ID && m.roster.Dead(r.Owner)
}

// Draining reports whether Drain has been called.
func (m *Members) Draining() bool { return m.draining.Load() }

// Live returns the live workers by ID. The caller must not change them.
func (m *Members) Live() []events.Worker { return m.roster.Live() }

// Dead reports whether a worker has been given up.
func (m *Members) Dead(id string) bool { return m.roster.Dead(id) }

// MayRun reports whether this worker may own a server. Its spec may be nil.
func (m *Members) MayRun(r *events.Record, spec *events.Spec) bool {
	return registry.MayOwn(&m.opts.Self, r) && (m.opts.Self.AllowStdio || spec == nil || spec.Endpoint.Command == "")
}

func (m *Members) id() string { return m.opts.Self.ID }
