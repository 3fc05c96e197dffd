package store

import (
	"errors"
	"testing"
	"time"

	"github.com/toolberth/toolberth/internal/testkit/natstest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestALeaseHoldsUntilItIsReleasedOrRunsOut(t *testing.T) {
	t.Parallel()
	ctx, s := patient(t), provisioned(t, natstest.Start(t).Connect())
	for form, lease := range map[string]func(string, time.Duration) *Lease{
		"bare":  func(holder string, term time.Duration) *Lease { return s.State.Lease("k", holder, term, nil) },
		"dated": s.Bodies.Vectors("t", "m").Lease,
	} {
		a, b := lease("a", time.Hour), lease("b", time.Hour)
		must(t, a.Take(ctx))
		must(t, a.Take(ctx))
		b.Release(ctx)
		if err := b.Take(ctx); !errors.Is(err, ErrConflict) {
			t.Errorf("%s: taking another's lease gives %v", form, err)
		}
		a.Release(ctx)
		must(t, lease("b", time.Millisecond).Take(ctx))
		next := lease("c", time.Millisecond)
		waittest.Until(t, form+": the lease runs out", func() bool { return next.Take(ctx) == nil })
	}
}

func TestAWorkersLeaseIsItsNameAndEndsWithItsDeath(t *testing.T) {
	t.Parallel()
	ctx, s := patient(t), provisioned(t, natstest.Start(t).Connect())
	expect := func(want string) {
		t.Helper()
		if e, err := s.State.Latest(ctx, "k"); err != nil || string(e.Value) != want {
			t.Errorf("the value is %q, and not %q: %v", e.Value, want, err)
		}
	}
	must(t, s.State.Put(ctx, "k", []byte("a")))
	lease := s.State.Lease("k", "b", time.Hour, func(worker string) bool { return worker == "a" })
	must(t, lease.Take(ctx))
	expect("b")
	lease.Release(ctx)
	expect("")
}
