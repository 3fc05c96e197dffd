package pool

import (
	"context"
	"runtime"
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

// P4
func TestEveryRemovalIsReportedOnce(t *testing.T) {
	bubble(t, Options{MaxOnDemand: 1}, func(t *testing.T, r *rig) {
		r.use(a, r.onDemand())
		r.use(a, r.onDemand())
		equal(t, "stats after a hit", r.Stats(), Stats{Opened: 1, Size: 1})
		r.use(b, r.onDemand())
		pass(idle)
		r.expect(2, 2, "a lru", "b idle")

		lease := r.get(c, r.static())
		lease.Evict()
		lease.Evict()
		r.use(c, r.static())
		equal(t, "stats while draining", r.Stats(), Stats{Opened: 4, Closed: 2, Size: 1, Draining: 1})
		lease.Release()
		r.replace(c, r.static()).Release()
		r.use(a, r.static())
		for range 2 {
			is(t, r.Remove(t.Context(), c), nil)
		}
		for range 2 {
			is(t, r.Close(t.Context()), nil)
		}
		r.expect(6, 6, "a lru", "b idle", "c failed", "c replaced", "c removed", "a shutdown")
	})
}

// P4
func TestTheCallbackMayCallBackIntoThePool(t *testing.T) {
	var r *rig
	var errs [3]error
	again := func(key Key, reason Reason) {
		if reason == Failed {
			errs[0] = r.Remove(context.Background(), key) // waits for the lease of Evict's caller
			_, errs[1] = r.Get(context.Background(), key, r.static())
			_, errs[2] = r.Replace(context.Background(), b, r.static())
		}
	}
	bubble(t, Options{OnRemove: again}, func(t *testing.T, made *rig) {
		r = made
		lease := r.get(a, r.static())
		lease.Evict()
		lease.Release()
		r.expect(3, 1, "a failed")
		equal(t, "errors", errs, [3]error{})
	})
}

// P5
func TestIdleEvictionTakesOnlyUnusedOnDemandConnections(t *testing.T) {
	bubble(t, Options{}, func(t *testing.T, r *rig) {
		r.use(a, r.static())
		r.use(b, r.onDemand())
		r.use(c, r.onDemand())
		busy, _ := r.Acquire(c)
		pass(idle - 1)
		r.use(b, r.onDemand())
		pass(idle - 1)
		r.expect(3, 0)
		pass(1)
		r.expect(3, 1, "b idle")

		pass(time.Hour)
		busy.Release()
		pass(idle - 1)
		r.expect(3, 1, "b idle")
		pass(1)
		r.expect(3, 2, "b idle", "c idle")
	})
}

// P5
func TestLRUEvictionTakesOnlyUnusedOnDemandConnections(t *testing.T) {
	bubble(t, Options{MaxOnDemand: 2}, func(t *testing.T, r *rig) {
		r.use(Key{Server: "registered"}, r.static())
		r.use(a, r.onDemand())
		r.use(b, r.onDemand())
		r.use(a, r.onDemand())
		r.use(c, r.onDemand())
		r.expect(4, 1, "b lru")

		r.get(a, r.onDemand())
		second := r.get(c, r.onDemand())
		r.get(b, r.onDemand())
		r.expect(5, 1, "b lru")
		second.Release()
		r.expect(5, 2, "b lru", "c lru")
	})
}

func TestASourceSetsItsOwnIdleTimeout(t *testing.T) {
	bubble(t, Options{IdleTimeout: time.Hour}, func(t *testing.T, r *rig) {
		brief := r.onDemand()
		brief.IdleTimeout = time.Second
		r.use(a, r.onDemand())
		r.use(b, brief)
		pass(time.Hour - 1)
		r.expect(2, 1, "b idle")
		pass(1)
		r.expect(2, 2, "a idle", "b idle")
	})
}

func TestAConnectionNobodyWaitedForGoesIdle(t *testing.T) {
	bubble(t, Options{}, func(t *testing.T, r *rig) {
		ctx, cancel := context.WithCancel(t.Context())
		slow := r.taking(time.Second, nil)
		slow.OnDemand = true
		begin(ctx, r.Get, a, slow)
		cancel()
		pass(time.Second + idle)
		r.expect(1, 1, "a idle")
	})
}

func TestIdleConnectionsCostNoGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, before := newRig(t, Options{}), runtime.NumGoroutine()
		for i := range 1001 {
			r.use(Key{Server: strconv.Itoa(i)}, r.onDemand())
		}
		r.expect(1001, 1, "0 lru")
		if added := runtime.NumGoroutine() - before; added > 10 {
			t.Errorf("1,000 idle connections added %d goroutines", added)
		}
		r.finish()
	})
}

func TestDrainingEndsWithTheLastLeaseOrTheDeadline(t *testing.T) {
	bubble(t, Options{}, func(t *testing.T, r *rig) {
		twice, stuck := r.get(a, r.static()), r.get(a, r.static())
		twice.Evict()
		twice.Release()
		twice.Release()
		pass(drain - 1)
		r.expect(1, 0, "a failed")
		pass(1)
		r.expect(1, 1, "a failed")
		stuck.Release()
		r.expect(1, 1, "a failed")
	})
}

func TestASlowCloseDelaysNeitherReleaseNorOtherCloses(t *testing.T) {
	bubble(t, Options{}, func(t *testing.T, r *rig) {
		start := time.Now()
		for _, key := range []Key{a, b, c} {
			lease := r.get(key, r.static())
			lease.Conn().onClose = func() error { time.Sleep(time.Minute); return nil }
			if key == a {
				lease.Evict()
			}
			lease.Release()
		}
		equal(t, "time in Release", time.Since(start), 0)
		is(t, r.Close(t.Context()), nil)
		equal(t, "time to close three", time.Since(start), time.Minute)
	})
}
