package pool

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

const modelCap = 2

// modelled is what the model believes of one connection.
type modelled struct {
	key      Key
	conn     *conn
	onDemand bool
	lastUsed time.Time
	left     time.Time // zero while pooled
	closed   bool
}

type held struct {
	lease *Lease[*conn]
	of    *modelled
}

// model is the pool's rules without its timers, goroutines or counters.
type model struct {
	*rig
	all     []*modelled // least recently used first
	leases  []held
	dialled int
	removed []string
}

func (m *model) pooled(key Key) *modelled {
	for _, e := range m.all {
		if e.key == key && e.left.IsZero() {
			return e
		}
	}
	return nil
}

func (m *model) holds(e *modelled) bool {
	return slices.ContainsFunc(m.leases, func(h held) bool { return h.of == e })
}

func (m *model) touch(e *modelled) {
	e.lastUsed = time.Now()
	m.all = append(slices.DeleteFunc(m.all, func(other *modelled) bool { return other == e }), e)
}

func (m *model) leave(e *modelled, reason Reason, at time.Time) {
	if e != nil && e.left.IsZero() {
		e.left, m.removed = at, append(m.removed, e.key.Server+" "+string(reason))
	}
}

func (m *model) take(lease *Lease[*conn], e *modelled) {
	equal(m.t, "leased connection", lease.Conn(), e.conn)
	m.leases = append(m.leases, held{lease, e})
	m.touch(e)
}

// settle applies the eviction rules, and compares the result with the pool.
func (m *model) settle(*rapid.T) {
	var evictable []*modelled
	excess := -modelCap
	for _, e := range m.all {
		switch {
		case !e.onDemand || !e.left.IsZero():
		case m.holds(e):
			excess++
		case time.Since(e.lastUsed) >= idle:
			m.leave(e, Idle, e.lastUsed.Add(idle))
		default:
			excess++
			evictable = append(evictable, e)
		}
	}
	for _, e := range evictable[:min(max(excess, 0), len(evictable))] {
		m.leave(e, LRU, time.Now())
	}
	synctest.Wait()
	closes := 0
	for _, e := range m.all {
		e.closed = e.closed || !e.left.IsZero() && (!m.holds(e) || time.Since(e.left) >= drain)
		equal(m.t, "closed", e.conn.closes.Load() > 0, e.closed)
		equal(m.t, "pooled", m.current(e.key) == e.conn, e.left.IsZero())
		if e.closed {
			closes++
		}
	}
	m.expect(m.dialled, closes, m.removed...)
}

func drawKey(t *rapid.T) Key {
	return Key{Server: rapid.SampledFrom([]string{"a", "b", "c", "d", "e"}).Draw(t, "server")}
}

func (m *model) drawLease(t *rapid.T) int {
	if len(m.leases) == 0 {
		t.Skip("no lease")
	}
	return rapid.IntRange(0, len(m.leases)-1).Draw(t, "lease")
}

func (m *model) open(t *rapid.T) {
	key, onDemand := drawKey(t), rapid.IntRange(0, 4).Draw(t, "kind") < 4
	lease, e := m.get(key, m.source(onDemand, nil)), m.pooled(key)
	if e == nil {
		m.dialled++
		e = &modelled{key: key, conn: lease.Conn(), onDemand: onDemand}
	}
	m.take(lease, e)
	if rapid.Bool().Draw(t, "brief") {
		m.settle(t)
		m.release(len(m.leases) - 1)
	}
}

func (m *model) release(i int) {
	h := m.leases[i]
	h.lease.Release()
	m.leases = slices.Delete(m.leases, i, i+1)
	m.touch(h.of)
}

func (m *model) swap(t *rapid.T) {
	old := m.pooled(drawKey(t))
	if old == nil {
		t.Skip("nothing to replace")
	}
	m.dialled++
	if rapid.Bool().Draw(t, "fails") {
		_, err := m.Replace(context.Background(), old.key, m.taking(0, errListing))
		is(t, err, errListing)
		return
	}
	lease := m.replace(old.key, m.source(old.onDemand, nil))
	lease.Release()
	e := &modelled{key: old.key, conn: lease.Conn(), onDemand: old.onDemand, lastUsed: old.lastUsed}
	m.all = slices.Insert(m.all, slices.Index(m.all, old), e)
	if m.holds(old) {
		m.touch(e)
	}
	m.leave(old, Replaced, time.Now())
}

// P3, P4, P5, P6
func TestThePoolAgreesWithItsModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			m := &model{rig: newRig(t, Options{MaxOnDemand: modelCap})}
			defer m.Close(ended())
			t.Repeat(map[string]func(*rapid.T){
				"":        m.settle,
				"get":     m.open,
				"get too": m.open,
				"replace": m.swap,
				"release": func(t *rapid.T) { m.release(m.drawLease(t)) },
				"acquire": func(t *rapid.T) {
					key := drawKey(t)
					lease, ok := m.Acquire(key)
					equal(t, "found", ok, m.pooled(key) != nil)
					if ok {
						m.take(lease, m.pooled(key))
					}
				},
				"evict": func(t *rapid.T) {
					h := m.leases[m.drawLease(t)]
					h.lease.Evict()
					m.leave(h.of, Failed, time.Now())
				},
				"remove": func(t *rapid.T) {
					key := drawKey(t)
					_ = m.Remove(ended(), key)
					m.leave(m.pooled(key), Removed, time.Now())
					for _, e := range m.all {
						e.closed = e.closed || e.key == key
					}
				},
				"wait": func(t *rapid.T) {
					pass(rapid.SampledFrom([]time.Duration{1, drain - 1, time.Minute, idle - drain, idle}).Draw(t, "time"))
				},
			})
			m.finish()
		})
	})
}

// P4: everything at once, with short timers, so that dials, evictions and removals collide.
func TestConcurrentUseLeaksNothing(t *testing.T) {
	bubble(t, Options{MaxOnDemand: 1, IdleTimeout: 2, Drain: time.Hour}, func(t *testing.T, r *rig) {
		var callers sync.WaitGroup
		for seed := range uint64(16) {
			callers.Go(func() {
				random := rand.New(rand.NewPCG(seed, 0))
				for range 500 {
					jostle(t, r, random)
				}
			})
		}
		callers.Wait()
		// With no lease left behind, there is nothing to close by force.
		pass(time.Second)
		is(t, r.Close(ended()), nil)
	})
}

func jostle(t *testing.T, r *rig, random *rand.Rand) {
	moment := func() time.Duration { return time.Duration(random.IntN(4)) }
	ctx, cancel := context.WithTimeout(t.Context(), moment())
	defer cancel()
	key := []Key{a, b, c}[random.IntN(3)]
	source := []Source[*conn]{r.deaf(moment()), r.taking(moment(), nil), r.taking(moment(), errListing)}[random.IntN(3)]
	source.OnDemand = true
	var lease *Lease[*conn]
	switch random.IntN(10) {
	case 0:
		if err := r.Remove(t.Context(), key); err != nil {
			t.Error(err)
		}
	case 1, 2:
		lease, _ = r.Replace(ctx, key, source)
	case 3:
		lease, _ = r.Acquire(key)
	default:
		lease, _ = r.Get(ctx, key, source)
	}
	if s := r.Stats(); s.Opened-s.Closed != s.Size+s.Draining {
		t.Errorf("stats %+v do not add up", s)
	}
	if lease == nil {
		return
	}
	defer lease.Release()
	if random.IntN(5) == 0 {
		lease.Evict()
	}
	time.Sleep(moment())
	if lease.Conn().closes.Load() != 0 {
		t.Error("a leased connection was closed before its drain was over")
	}
}
