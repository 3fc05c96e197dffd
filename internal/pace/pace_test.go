package pace

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestALoopGetsAFifthOfTheTimeAndHoldsUpNoOtherToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const piece = 10 * time.Millisecond
		var p Pacer
		var running, done atomic.Int64
		work := func() int {
			if running.Add(1) > 1 {
				t.Error("two pieces ran at once")
			}
			time.Sleep(piece)
			running.Add(-1)
			done.Add(1)
			return 0
		}
		ctx, stop := context.WithCancel(t.Context())
		var loops sync.WaitGroup
		for range 32 {
			loops.Go(func() {
				for p.Do(ctx, "greedy", work) == nil {
					continue
				}
			})
		}
		time.Sleep(2 * time.Second)
		if n := done.Load(); n < 199 {
			t.Errorf("the burst had %d pieces, want 200", n)
		}
		time.Sleep(8 * time.Second)
		before := done.Load()
		time.Sleep(10 * time.Second)
		if n := done.Load() - before; n < 199 || n > 201 {
			t.Errorf("%d pieces in 10 s, want 200", n)
		}
		began := time.Now()
		if err := p.Do(ctx, "modest", work); err != nil || time.Since(began) > 2*share*piece {
			t.Errorf("another token's piece took %v (%v)", time.Since(began), err)
		}
		stop()
		loops.Wait()
		if len(p.lines) != 0 {
			t.Errorf("lines are left: %v", p.lines)
		}
	})
}

func TestLargeAnswersArePacedByTheirSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Pacer
		began := time.Now()
		for range 801 {
			_ = p.Do(t.Context(), "t", func() int { return 10 << 20 })
		}
		if took := time.Since(began); took != 10*time.Second {
			t.Errorf("8,000 MiB took %v, want 10 s: half of it at once, and half at 400 MiB a second", took)
		}
	})
}
