//go:build chaos && unix

// Package chaos_test runs worker processes on a NATS cluster, and on the store of a
// serve, under a seeded schedule of faults, and then checks the whole history.
package chaos_test

import (
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/toolberth/toolberth/integration/harness"
)

var (
	seed    = flag.Uint64("seed", 1, "seed of the schedule and the workload")
	faults  = flag.Int("faults", 200, "number of faults")
	keepLog = flag.Bool("log", false, "keep the run's log even if it passes")
)

// roundFaults is how many faults come between two points at which the fleet must
// have settled.
const roundFaults = 25

func TestMain(m *testing.M) { harness.Main(m) }

func TestChaos(t *testing.T) {
	f := startFleet(t)
	f.run(deck, *faults, f.inject)
}

// run plays n faults from a deck, and checks the history after each round.
func (f *fleet) run(deck []faultKind, n int, inject func(fault) (heal func())) {
	began, t := time.Now(), f.t
	random := rand.New(rand.NewPCG(*seed, 0))
	injected := map[faultKind]int{}
	for done := 0; done < n && !t.Failed(); {
		schedule := plan(random, deck, min(roundFaults, n-done))
		stop := f.startWorkload(random.Uint64())
		f.play(schedule, inject)
		stop()
		healed := time.Now()
		unsettled := f.settle()
		settledIn := time.Since(healed)
		f.readEvents()
		for _, fault := range schedule {
			injected[fault.kind]++
		}
		done += len(schedule)
		t.Logf("%d faults after %v; settled in %v", done, time.Since(began).Round(time.Second), settledIn.Round(100*time.Millisecond))
		report(t, append(f.history.check(), unsettled...))
	}
	t.Logf("seed %d", *seed)
	for _, kind := range slices.Sorted(maps.Keys(injected)) {
		t.Logf("%4d × %s", injected[kind], kind)
	}
	t.Log(f.history.summary())
	if !t.Failed() {
		report(t, f.history.checkCoverage())
	}
}

// report fails the test with the first few violations of each rule.
func report(t *testing.T, found []violation) {
	t.Helper()
	shown := map[rule]int{}
	for _, v := range found {
		if shown[v.rule]++; shown[v.rule] <= 8 {
			t.Error(v)
		}
	}
}
