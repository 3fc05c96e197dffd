package pool

import (
	"context"
	"testing"
	"time"
)

// P1
func TestAConnectionEntersOnlyAfterItsDialSucceeded(t *testing.T) {
	bubble(t, Options{}, func(t *testing.T, r *rig) {
		first := begin(t.Context(), r.Get, a, r.taking(time.Second, errListing))
		second := begin(t.Context(), r.Get, a, r.static())
		_, ok := r.Acquire(a)
		equal(t, "acquired while dialling", ok, false)
		is(t, (<-first).err, errListing)
		is(t, (<-second).err, errListing)
		equal(t, "stats", r.Stats(), Stats{})
		r.expect(1, 0)

		r.use(a, r.static())
		r.expect(2, 0)
	})
}

// P2
func TestKeysThatDifferInAnyFieldShareNothing(t *testing.T) {
	bubble(t, Options{}, func(t *testing.T, r *rig) {
		key := Key{"t", "s", "i", "x"}
		others := map[Key]*conn{}
		for _, other := range []Key{{"u", "s", "i", "x"}, {"t", "u", "i", "x"}, {"t", "s", "u", "x"}, {"t", "s", "i", "u"}, {"ts", "", "i", "x"}} {
			others[other] = r.use(other, r.static())
		}
		lease := r.get(key, r.static())
		lease.Evict()
		lease.Release()
		r.use(key, r.static())
		r.replace(key, r.static()).Release()
		is(t, r.Remove(t.Context(), key), nil)
		for other, want := range others {
			equal(t, "connection", r.use(other, r.static()), want)
		}
		r.expect(8, 3, "s failed", "s replaced", "s removed")
	})
}

// P3
func TestConcurrentCallersShareOneDial(t *testing.T) {
	bubble(t, Options{}, func(t *testing.T, r *rig) {
		var calls []<-chan outcome
		for range 200 {
			calls = append(calls, begin(t.Context(), r.Get, a, r.taking(time.Second, nil)))
		}
		pass(time.Second)
		shared := r.current(a)
		for i, call := range calls {
			got := <-call
			is(t, got.err, nil)
			equal(t, "connection", got.lease.Conn(), shared)
			if i == 0 {
				got.lease.Evict()
			}
			r.expect(1, 0, "a failed") // each caller has a lease of its own
			got.lease.Release()
		}
		r.expect(1, 1, "a failed")
	})
}

// P3
func TestACallerThatGivesUpDoesNotCancelTheDial(t *testing.T) {
	bubble(t, Options{}, func(t *testing.T, r *rig) {
		ctx, cancel := context.WithCancel(t.Context())
		impatient := begin(ctx, r.Get, a, r.taking(time.Second, nil))
		patient := begin(t.Context(), r.Get, a, r.static())
		alone := begin(ctx, r.Get, b, r.taking(time.Second, nil))
		cancel()
		is(t, (<-impatient).err, context.Canceled)
		is(t, (<-alone).err, context.Canceled)
		pass(time.Second)
		got := <-patient
		is(t, got.err, nil)
		got.lease.Release()
		equal(t, "size", r.Stats().Size, 2)

		// Those who gave up left no lease behind.
		is(t, r.Close(ended()), nil)
		r.expect(2, 2, "a shutdown", "b shutdown")
	})
}

// P3
func TestALateFailureEvictsOnlyItsOwnConnection(t *testing.T) {
	bubble(t, Options{}, func(t *testing.T, r *rig) {
		early, late := r.get(a, r.static()), r.get(a, r.static())
		early.Evict()
		early.Release()
		successor := r.use(a, r.static())
		late.Evict()
		late.Release()
		late.Evict()
		equal(t, "connection", r.current(a), successor)
		r.expect(2, 1, "a failed")
	})
}

func TestASlowDialDelaysNoOtherKey(t *testing.T) {
	bubble(t, Options{}, func(t *testing.T, r *rig) {
		slow := begin(t.Context(), r.Get, a, r.taking(time.Hour, nil))
		r.use(b, r.static())
		equal(t, "slow calls done", len(slow), 0)
		r.expect(2, 0)
	})
}

func TestADialSeesItsCallersValues(t *testing.T) {
	bubble(t, Options{}, func(t *testing.T, r *rig) {
		type traceKey struct{}
		var seen any
		_, err := r.Get(context.WithValue(t.Context(), traceKey{}, 7), a, r.source(false, func(ctx context.Context) error {
			seen = ctx.Value(traceKey{})
			return nil
		}))
		is(t, err, nil)
		equal(t, "value", seen, 7)
	})
}

func TestHopelessCallsFailWithoutDialling(t *testing.T) {
	bubble(t, Options{}, func(t *testing.T, r *rig) {
		for _, open := range []opener{r.Get, r.Replace} {
			is(t, (<-begin(ended(), open, a, r.static())).err, context.Canceled)
			is(t, (<-begin(t.Context(), open, a, Source[*conn]{})).err, errNoDial)
		}
		is(t, r.Close(t.Context()), nil)
		for _, open := range []opener{r.Get, r.Replace} {
			is(t, (<-begin(t.Context(), open, a, r.static())).err, ErrClosed)
		}
		r.expect(0, 0)
	})
}

func BenchmarkAcquire(bench *testing.B) {
	for name, onDemand := range map[string]bool{"registered": false, "on-demand": true} {
		bench.Run(name, func(bench *testing.B) {
			r := newRig(bench, Options{})
			defer r.Close(ended())
			key := Key{Tenant: "default", Server: "github", Identity: "0123456789abcdef0123456789abcdef"}
			r.use(key, r.source(onDemand, nil))
			bench.ReportAllocs()
			for bench.Loop() {
				lease, _ := r.Acquire(key)
				lease.Release()
			}
		})
	}
}
