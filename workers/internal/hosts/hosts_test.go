package hosts

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

type fakeAddress struct {
	down   atomic.Bool
	probes atomic.Int32
	slow   atomic.Bool
}

func (a *fakeAddress) Probe(context.Context) error {
	a.probes.Add(1)
	time.Sleep(time.Millisecond)
	if a.slow.Load() {
		time.Sleep(3 * time.Second)
	}
	if a.down.Load() {
		return errors.New("refused")
	}
	return nil
}

// join adds n servers. When they have left, nothing of their host may remain.
func join(t *testing.T, n int, down bool) (*fakeAddress, []*Member) {
	table, address := new(Table), new(fakeAddress)
	address.down.Store(down)
	members := make([]*Member, n)
	for i := range members {
		members[i] = table.Join(address, func() {})
	}
	t.Cleanup(func() {
		for _, m := range members {
			table.Leave(m)
		}
		table.Wait()
		if len(table.hosts) > 0 {
			t.Error("the host outlived its servers")
		}
	})
	return address, members
}

// failAll has the servers fail, and returns after so long how many have each standing.
func failAll(members []*Member, pause time.Duration) map[Standing]int {
	for _, m := range members {
		m.Note(true)
	}
	return standingsAfter(members, pause)
}

func standingsAfter(members []*Member, pause time.Duration) map[Standing]int {
	time.Sleep(pause)
	synctest.Wait()
	count := map[Standing]int{}
	for _, m := range members {
		count[m.Standing()]++
	}
	return count
}

func TestOneProbeSpeaksForAllAndTheyReturnAtAPace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		address, members := join(t, 2000, true)
		failAll(members, time.Second/2)
		const trials = 6 // after 1, 2, 4, 8, 16 and 32 s
		if got := failAll(members, time.Minute); got[Waiting] != 2000-trials || got[Recalled] != trials || address.probes.Load() > 61 {
			t.Fatalf("standings = %v after %d probes", got, address.probes.Load())
		}
		address.down.Store(false)
		if got := standingsAfter(members, 1500*time.Millisecond); got[Recalled] <= trials+1 || got[Recalled] > 400 {
			t.Fatalf("standings = %v soon after the return", got)
		}
		if got := standingsAfter(members, recallWithin); got[Recalled] != 2000 {
			t.Fatalf("standings = %v in the end", got)
		}
		probes := address.probes.Swap(0)
		if standingsAfter(members, time.Minute); address.probes.Load() > 0 {
			t.Fatalf("the probe went on after its %d tries", probes)
		}
	})
}

func TestAHostThatFailsAgainKeepsTheRestWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		address, members := join(t, 2000, true)
		failAll(members, time.Second/2)
		failAll(members, time.Second)
		address.down.Store(false)
		standingsAfter(members, 2*time.Second)
		address.down.Store(true)
		members[0].Note(true)
		if got := standingsAfter(members, time.Minute); got[Waiting] < 1000 {
			t.Fatalf("standings = %v", got)
		}
	})
}

func TestASlowProbeHoldsUpNoRecall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		address, members := join(t, 2000, true)
		failAll(members, time.Second/2)
		failAll(members, 0)
		address.down.Store(false)
		standingsAfter(members, time.Second)
		address.slow.Store(true)
		if got := failAll(members[:1], 0); got[Alone] != 1 {
			t.Fatalf("standings = %v once the host was back", got)
		}
		if got := standingsAfter(members, recallWithin); got[Waiting] > 0 {
			t.Fatalf("standings = %v", got)
		}
	})
}

func TestAServerThatConnectsOverrulesTheProbeUntilOnePasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		address, members := join(t, 100, true)
		before := time.Now()
		failAll(members, time.Second/2)
		members[0].Connected(before)
		if got := failAll(members, time.Second); got[Waiting] != 99 || got[Recalled] != 1 {
			t.Fatalf("standings = %v, after a try from before the outage", got)
		}
		trial := members[slices.IndexFunc(members, func(m *Member) bool { return m.Standing() == Recalled })]
		if trial.Down() != nil {
			t.Fatal("the probe would answer for the server on trial")
		}
		trial.Connected(time.Now())
		if got := standingsAfter(members, 2*time.Second); got[Recalled] != 99 {
			t.Fatalf("standings = %v after the trial", got)
		}
		if failAll(members, time.Minute); members[0].Down() != nil {
			t.Fatal("a probe that has been wrong was believed")
		}

		address.down.Store(false)
		trial.Connected(time.Now())
		standingsAfter(members, time.Second)
		address.down.Store(true)
		if failAll(members, time.Second/2); members[0].Down() == nil {
			t.Fatal("the probe was not believed after it had passed")
		}
	})
}

func TestOnlyTheProbeTakesAHostForDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		address, members := join(t, 100, false)
		for range 100 {
			if got := failAll(members, 100*time.Millisecond); got[Alone] != 100 || members[0].Down() != nil {
				t.Fatalf("standings = %v", got)
			}
		}
		if n := address.probes.Load(); n == 0 || n > 11 {
			t.Fatalf("%d probes in 10 s", n)
		}
	})
}

func TestAServerThatGotAnAnswerDoesNotWaitForItsHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, members := join(t, 4, true)
		failAll(members, time.Second)
		if members[0].Note(true) != Waiting || members[0].Note(false) != Alone {
			t.Fatal("only a failure with no answer waits")
		}
	})
}

func TestStreamsThatBreakTogetherShareOneProbe(t *testing.T) {
	for _, down := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			address, members := join(t, 100, down)
			var reopened atomic.Int32
			var streams sync.WaitGroup
			for _, m := range members {
				streams.Go(func() {
					if m.BeforeReopen(t.Context()) == nil {
						reopened.Add(1)
					}
				})
			}
			streams.Wait()
			if want := map[bool]int32{true: freeReopens, false: 100}[down]; reopened.Load() != want || address.probes.Load() != 1 {
				t.Errorf("down = %t: %d were reopened after %d probes", down, reopened.Load(), address.probes.Load())
			}
		})
	}
}
