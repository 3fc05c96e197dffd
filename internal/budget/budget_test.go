package budget

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolberth/toolberth/events"
)

const mib = 1 << 20

func caller(name string) Owner { return Owner{Tenant: "acme", Caller: name} }

// fill has a caller take all that it can in calls of one size, as arguments and as results.
func fill(t *testing.T, b *Budget, name string, size int) (held []*Reservation) {
	for _, p := range []part{arguments, result} {
		for {
			r := new(b.Reserve(caller(name)))
			if new(Meter{t.Context(), r, p}).TryGrow(size) != nil {
				break
			}
			held = append(held, r)
		}
	}
	return held
}

func wantEmpty(t *testing.T, b *Budget) {
	t.Helper()
	if b.used != 0 || len(b.accounts) != 0 || len(b.waiters) != 0 || b.ahead != [2]*Reservation{} {
		t.Errorf("at the end the budget has %d bytes, %d accounts, %d waiters, and %v ahead", b.used, len(b.accounts), len(b.waiters), b.ahead)
	}
}

func TestOneCallerLeavesRoomForOthersAndForSmallCalls(t *testing.T) {
	for _, size := range []int{100 << 10, mib, 5 * mib, 20 * mib, 32 * mib} {
		b := New(Default, 0)
		held := fill(t, b, "greedy", size)
		other, tiny := b.Reserve(caller("other")), b.Reserve(caller("greedy"))
		in, out, own := other.Arguments(t.Context()), other.Result(t.Context()), tiny.Arguments(t.Context())
		if err := errors.Join(in.TryGrow(32*mib), out.TryGrow(32*mib), own.TryGrow(Uncounted)); err != nil {
			t.Errorf("beside calls of %d bytes: %v", size, err)
		}
		if size > mib && own.TryGrow(mib/2) != nil {
			t.Errorf("a caller's calls of %d bytes left no room for a small one of its own", size)
		}
		for _, r := range append(held, &other, &tiny) {
			r.Release()
			r.Release()
		}
		wantEmpty(t, b)
	}
}

func TestOnlyArgumentsAreRefusedAsNotRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(64*mib, 0)
		fill(t, b, "a", 8*mib)
		r, began := b.Reserve(caller("a")), time.Now()
		e, _ := errors.AsType[*events.Error](new(r.Arguments(t.Context())).Grow(8 * mib))
		if e == nil || e.Code != events.Busy || !e.NotRun() || e.RetryAfter <= 0 || time.Since(began) != DefaultWait {
			t.Errorf("after %v, arguments got %+v", time.Since(began), e)
		}
		e, _ = errors.AsType[*events.Error](new(r.Result(t.Context())).Grow(8 * mib))
		if e == nil || e.NotRun() || time.Since(began) != DefaultWait {
			t.Errorf("after %v, a result of a caller that was already waiting in vain got %+v", time.Since(began), e)
		}
		never := b.Reserve(caller("b"))
		if err := new(never.Arguments(t.Context())).Expect(64 * mib); !errors.Is(err, events.TooLarge) {
			t.Errorf("arguments the size of the budget got %v", err)
		}
	})
}

// Between them the calls want many times the budget, and each holds some while it asks for more.
func TestCallsThatGrowTogetherAllFinishWithinTheLimit(t *testing.T) {
	for _, callers := range []int{1, 3, 100} {
		synctest.Test(t, func(t *testing.T) {
			b := New(64*mib, time.Hour)
			var calls sync.WaitGroup
			for i := range 100 {
				calls.Go(func() {
					random := rand.New(rand.NewPCG(uint64(callers), uint64(i)))
					r := b.Reserve(caller(fmt.Sprint(i % callers)))
					defer r.Release()
					for _, m := range []Meter{r.Arguments(t.Context()), r.Result(t.Context())} {
						steps := 1 + random.IntN(8)
						_ = m.Expect(2 * mib)
						for range steps {
							time.Sleep(time.Duration(random.IntN(10)) * time.Millisecond)
							if err := m.Grow(mib / 2); err != nil {
								t.Errorf("with %d callers: %v", callers, err)
								return
							}
						}
					}
				})
			}
			calls.Wait()
			if peak := b.TakePeak(); peak > 64*mib || peak < 16*mib {
				t.Errorf("with %d callers the peak was %d bytes", callers, peak)
			}
			wantEmpty(t, b)
		})
	}
}

func TestAReleasedReservationTakesNothingMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(64*mib, 0)
		held := fill(t, b, "a", 8*mib)
		r, waited := b.Reserve(caller("a")), make(chan error)
		go func() { waited <- new(r.Result(t.Context())).Grow(8 * mib) }()
		synctest.Wait()
		r.Release()
		r.TakeOver(held[0])
		for _, r := range held[1:] {
			r.Release()
		}
		if <-waited == nil {
			t.Error("it grew")
		}
		wantEmpty(t, b)
	})
}

func TestOneClaimantCannotTakeEveryPlace(t *testing.T) {
	p, greedy, taken := NewPlaces(100), Claimant{"acme", "greedy"}, 0
	for p.Take(greedy) {
		taken++
	}
	if taken != 75 || !p.Take(Claimant{"acme", "other"}) {
		t.Fatalf("one claimant took %d of 100 places, or another got none", taken)
	}
	for range taken {
		p.Leave(greedy)
	}
	if p.free != 99 || len(p.held) != 1 {
		t.Errorf("%d places are free, and %d claimants are known", p.free, len(p.held))
	}
}

// crowded returns a budget in which two callers' calls hold all the arguments that they may.
func crowded(t *testing.T) (b *Budget, calls []*Reservation) {
	b = New(Default, 0)
	for _, name := range []string{"a", "b"} {
		for range 6 {
			r := new(b.Reserve(caller(name)))
			if err := new(r.Arguments(t.Context())).TryGrow(30 * mib); err != nil {
				t.Fatal(err)
			}
			calls = append(calls, r)
		}
	}
	return b, calls
}

func TestHeartbeatsAndShortAnswersOfLargeCallsAlwaysHaveRoom(t *testing.T) {
	b, calls := crowded(t)
	for _, size := range []int{0, 100} {
		for i, r := range calls {
			if err := new(r.Result(t.Context())).TryGrow(size); err != nil {
				t.Errorf("%d bytes for call %d: %v", size, i, err)
			}
		}
	}
	for _, r := range calls {
		r.Release()
	}
	wantEmpty(t, b)
}

func TestANotificationThatHasGoneHoldsUpNoResult(t *testing.T) {
	_, calls := crowded(t)
	long, done := calls[0].Result(t.Context()), calls[1].Result(t.Context())
	if err := long.TryGrow(mib); err != nil {
		t.Fatal(err)
	}
	long.Shrink(mib)
	if err := done.TryGrow(mib); err != nil {
		t.Error(err)
	}
}
