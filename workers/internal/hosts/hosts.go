// Package hosts lets one probe speak for all of a worker's servers on a host that is down.
//
// Servers' failures only start the probe (probe.go), and it alone decides that a host is
// down. So no server or tenant can hold up another by failing. A server that connects all the
// same overrules it. The package starts no try: a server's schedule reads its [Member]'s standing.
package hosts

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/internal/wake"
)

const (
	// minFailed is how many servers must fail before their host is probed. The backoffs
	// of fewer cost less than a probe does.
	minFailed = 3
	// freeReopens is how many streams of one host are reopened in a probeEvery without asking the probe.
	freeReopens = 4
)

// Address is a host as it is dialled. It must be comparable.
type Address interface {
	// Probe returns why the host is down, or nil.
	Probe(context.Context) error
}

// Standing is what a server's host means for its next try.
type Standing int32

// The standings.
const (
	// Alone is a server that goes by its own backoff.
	Alone Standing = iota
	// Waiting is one whose host was down when it failed, and has not answered since.
	Waiting
	// Recalled is one whose turn it is, since its host has come back or for a trial of that.
	Recalled
)

// Table has the hosts of one worker's servers. The zero value is ready.
type Table struct {
	mu     sync.Mutex // also guards each host
	hosts  map[Address]*host
	probes sync.WaitGroup
}

// host is what is known of one address, for as long as it has a member.
type host struct {
	mu      *sync.Mutex
	probes  *sync.WaitGroup
	address Address
	members int

	// failed has the members whose last try got no answer, and recalls those among them
	// that are yet to be told that the host is back.
	failed, recalls map[*Member]bool
	batch           int // how many are recalled at a time

	down               error // nil unless the latest probe failed, and is believed
	downSince, trialAt time.Time
	// overruled says that a server connected while the host counted as down, and that no
	// probe has passed since. Until one does, none is believed.
	overruled bool

	doubted  bool // another probe is wanted
	probing  bool
	probedAt time.Time // when the latest ended
	probed   wake.Broadcast
	stop     context.CancelFunc // nil unless watch runs

	reopens      int // since reopensSince
	reopensSince time.Time
}

// Member is one server's place among those of its host. A nil Member is a server with no host.
type Member struct {
	host     *host
	wake     func()
	standing atomic.Int32
	onTrial  bool // its next try is made though the host is down
}

// Join adds a server, which must Leave. wake is called when it is recalled, and must not block.
func (t *Table) Join(address Address, wake func()) *Member {
	t.mu.Lock()
	defer t.mu.Unlock()
	h := t.hosts[address]
	if h == nil {
		h = &host{mu: &t.mu, probes: &t.probes, address: address}
		if t.hosts == nil {
			t.hosts = map[Address]*host{}
		}
		t.hosts[address] = h
	}
	h.members++
	return &Member{host: h, wake: wake}
}

// Leave takes a server out. Its host and the probe go with the last.
func (t *Table) Leave(m *Member) {
	if m == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	h := m.host
	m.clearLocked()
	h.members--
	if h.members > 0 {
		return
	}
	delete(t.hosts, h.address)
	if h.stop != nil {
		h.stop()
	}
}

// Wait waits for the probes to end, once every server has left.
func (t *Table) Wait() { t.probes.Wait() }

// Standing returns the server's standing.
func (m *Member) Standing() Standing {
	if m == nil {
		return Alone
	}
	return Standing(m.standing.Load())
}

// Down returns why the server should take its host for down, or nil.
func (m *Member) Down() error {
	if m == nil {
		return nil
	}
	m.host.mu.Lock()
	defer m.host.mu.Unlock()
	if m.onTrial {
		return nil
	}
	return m.host.down
}

// Connected takes the success of a try that began at that time.
func (m *Member) Connected(began time.Time) {
	if m == nil {
		return
	}
	h := m.host
	h.mu.Lock()
	defer h.mu.Unlock()
	m.clearLocked()
	if h.down != nil && began.After(h.downSince) {
		h.overruled = true
		h.upLocked()
	}
	if h.overruled { // most often the host has only come back between two probes
		h.doubtLocked()
	}
}

// Note takes the failure of a try or of a connection, and whether it had no answer.
// It returns the server's new standing.
func (m *Member) Note(unanswered bool) Standing {
	if m == nil {
		return Alone
	}
	h := m.host
	h.mu.Lock()
	defer h.mu.Unlock()
	m.clearLocked()
	if !unanswered {
		return Alone
	}
	if h.failed == nil {
		h.failed = map[*Member]bool{}
	}
	h.failed[m] = true
	if h.down != nil {
		m.standing.Store(int32(Waiting))
	} else if len(h.failed) >= minFailed {
		h.doubtLocked()
	}
	return m.Standing()
}

func (m *Member) clearLocked() {
	delete(m.host.failed, m)
	delete(m.host.recalls, m)
	m.onTrial = false
	m.standing.Store(int32(Alone))
}

// BeforeReopen returns why a broken stream should not be reopened, or nil. When many
// of a host's streams break at once, it waits for one probe in place of them all.
func (m *Member) BeforeReopen(ctx context.Context) error {
	if probed := m.host.askForReopen(); probed != nil {
		select {
		case <-probed:
		case <-ctx.Done():
		}
	}
	return m.Down()
}

// askForReopen counts a stream, and returns what it must wait for, or nil.
func (h *host) askForReopen() <-chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.reopensSince) >= probeEvery {
		h.reopens, h.reopensSince = 0, time.Now()
	}
	h.reopens++
	if h.down != nil || h.overruled || h.reopens <= freeReopens || time.Since(h.probedAt) < probeEvery || h.members < minFailed {
		return nil
	}
	h.doubtLocked()
	return h.probed.Next()
}
