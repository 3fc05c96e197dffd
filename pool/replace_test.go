package pool

import (
	"context"
	"testing"
	"time"
)

// P6
func TestAReplacementIsSwappedInOnlyAfterItsDial(t *testing.T) {
	bubble(t, Options{}, func(t *testing.T, r *rig) {
		old := r.get(a, r.static())
		replacing := begin(t.Context(), r.Replace, a, r.taking(time.Second, nil))
		equal(t, "connection meanwhile", r.use(a, r.static()), old.Conn())
		got := <-replacing
		is(t, got.err, nil)
		equal(t, "connection", r.current(a), got.lease.Conn())
		r.expect(2, 0, "a replaced")
		old.Release()
		r.expect(2, 1, "a replaced")
		equal(t, "closes of the old one", old.Conn().closes.Load(), 1)
	})
}

// P6
func TestAFailedReplacementLeavesTheOldConnection(t *testing.T) {
	bubble(t, Options{}, func(t *testing.T, r *rig) {
		old := r.use(a, r.static())
		fails := func(source Source[*conn], want error) {
			t.Helper()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			_, err := r.Replace(ctx, a, source)
			is(t, err, want)
			equal(t, "draining on return", r.Stats().Draining, 0)
			equal(t, "connection", r.current(a), old)
		}
		fails(r.taking(time.Second, errListing), errListing)
		fails(r.taking(time.Hour, nil), context.DeadlineExceeded)
		fails(r.deaf(time.Hour), context.DeadlineExceeded)
		r.expect(4, 1)
		equal(t, "closes of the old one", old.closes.Load(), 0)
	})
}

func TestACancelledReplacementKeepsItsDialsError(t *testing.T) {
	bubble(t, Options{}, func(t *testing.T, r *rig) {
		ctx, cancel := context.WithCancel(t.Context())
		_, err := r.Replace(ctx, a, r.source(false, func(context.Context) error { cancel(); return errListing }))
		is(t, err, context.Canceled)
		is(t, err, errListing)
	})
}

func TestAReplacementKeepsTheLastUsedTime(t *testing.T) {
	bubble(t, Options{MaxOnDemand: 2}, func(t *testing.T, r *rig) {
		r.use(a, r.onDemand())
		r.use(b, r.onDemand())
		pass(time.Minute)
		r.replace(a, r.onDemand()).Release()
		r.use(c, r.onDemand())
		r.expect(4, 2, "a replaced", "a lru")

		r.replace(b, r.onDemand()).Release()
		pass(idle - time.Minute)
		r.expect(5, 4, "a replaced", "a lru", "b replaced", "b idle")
	})
}

// P3
func TestGetSharesTheDialOfAReplacement(t *testing.T) {
	bubble(t, Options{}, func(t *testing.T, r *rig) {
		replacing := begin(t.Context(), r.Replace, a, r.taking(time.Second, nil))
		equal(t, "connection", r.use(a, r.static()), (<-replacing).lease.Conn())
		r.expect(1, 0)
	})
}

// P3
func TestGetDialsItselfWhenTheReplacementItSharedIsCancelled(t *testing.T) {
	bubble(t, Options{}, func(t *testing.T, r *rig) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		begin(ctx, r.Replace, a, r.taking(time.Hour, nil))
		r.use(a, r.static())
		r.expect(2, 0)
	})
}

func TestReplaceTakesItsTurnAfterADial(t *testing.T) {
	bubble(t, Options{}, func(t *testing.T, r *rig) {
		getting := begin(t.Context(), r.Get, a, r.taking(time.Second, nil))
		replacing := begin(t.Context(), r.Replace, a, r.static())
		r.expect(1, 0)
		(<-getting).lease.Release()
		newest := (<-replacing).lease.Conn()
		equal(t, "connection", r.current(a), newest)
		r.expect(2, 1, "a replaced")
	})
}
