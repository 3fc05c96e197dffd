package pool

import (
	"context"
	"errors"
	"testing"
	"time"
)

// bothRemovals runs a test with Remove of key a, and with Close.
func bothRemovals(t *testing.T, test func(t *testing.T, r *rig, remove func(context.Context) error, interrupted error)) {
	t.Run("Remove", func(t *testing.T) {
		bubble(t, Options{}, func(t *testing.T, r *rig) {
			test(t, r, func(ctx context.Context) error { return r.Remove(ctx, a) }, ErrRemoved)
		})
	})
	t.Run("Close", func(t *testing.T) {
		bubble(t, Options{}, func(t *testing.T, r *rig) { test(t, r, r.Close, ErrClosed) })
	})
}

// P7
func TestRemovalCancelsDialsAndThoseQueued(t *testing.T) {
	bothRemovals(t, func(t *testing.T, r *rig, remove func(context.Context) error, interrupted error) {
		start := time.Now()
		getting := begin(t.Context(), r.Get, a, r.taking(time.Hour, nil))
		queued := begin(t.Context(), r.Replace, a, r.static())
		is(t, remove(t.Context()), nil)
		is(t, (<-getting).err, interrupted)
		is(t, (<-queued).err, interrupted)
		equal(t, "time taken", time.Since(start), 0)
		r.expect(1, 0)
	})
}

// P7
func TestADialThatSucceedsAfterRemovalIsClosedNotStored(t *testing.T) {
	for name, open := range map[string]func(*rig) opener{
		"Get":     func(r *rig) opener { return r.Get },
		"Replace": func(r *rig) opener { return r.Replace },
	} {
		t.Run(name, func(t *testing.T) {
			bothRemovals(t, func(t *testing.T, r *rig, remove func(context.Context) error, interrupted error) {
				opening := begin(t.Context(), open(r), a, r.deaf(time.Second))
				is(t, remove(ended()), nil)
				equal(t, "stats on return", r.Stats(), Stats{Opened: 1, Closed: 1})
				is(t, (<-opening).err, interrupted)
				r.expect(1, 1)
			})
		})
	}
}

// P7
func TestAKeyAddedAgainIsNotDisturbedByItsCancelledDial(t *testing.T) {
	bubble(t, Options{}, func(t *testing.T, r *rig) {
		begin(t.Context(), r.Get, a, r.deaf(time.Minute))
		removed := make(chan error)
		go func() { removed <- r.Remove(t.Context(), a) }()
		pass(time.Second)
		fresh := r.use(a, r.static())
		r.expect(2, 0)
		is(t, <-removed, nil)
		equal(t, "connection", r.current(a), fresh)
		r.expect(2, 1)
	})
}

func TestRemovalWaitsForLeasesOnDrainingConnectionsToo(t *testing.T) {
	bothRemovals(t, func(t *testing.T, r *rig, remove func(context.Context) error, _ error) {
		older, newer := r.get(a, r.static()), r.replace(a, r.static())
		removed := make(chan error, 1)
		go func() { removed <- remove(t.Context()) }()
		pass(time.Second)
		equal(t, "connection", r.current(a), nil)
		newer.Release()
		pass(time.Second)
		equal(t, "returned early", len(removed), 0)
		older.Release()
		is(t, <-removed, nil)
		equal(t, "stats on return", r.Stats(), Stats{Opened: 2, Closed: 2})
	})
}

func TestRemovalClosesByForceWhenItsContextEnds(t *testing.T) {
	bothRemovals(t, func(t *testing.T, r *rig, remove func(context.Context) error, _ error) {
		errClose, start := errors.New("would not stop"), time.Now()
		for range 2 {
			r.replace(a, r.static()).Conn().onClose = func() error { time.Sleep(2 * time.Second); return errClose }
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err := remove(ctx)
		is(t, err, context.DeadlineExceeded)
		is(t, err, errClose)
		equal(t, "time taken", time.Since(start), 3*time.Second)
		equal(t, "stats on return", r.Stats(), Stats{Opened: 2, Closed: 2})
	})
}

func TestCloseWaitsForTheCallback(t *testing.T) {
	bubble(t, Options{OnRemove: func(Key, Reason) { time.Sleep(time.Minute) }}, func(t *testing.T, r *rig) {
		start := time.Now()
		r.use(a, r.onDemand())
		is(t, r.Close(t.Context()), nil)
		equal(t, "time taken", time.Since(start), time.Minute)
	})
}
