package dashboard

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/toolberth/toolberth/events"
)

func TestCountersBecomeRatesAcrossGapsAndOwners(t *testing.T) {
	var m meter
	start := time.Now()
	for n, s := range []struct {
		owner           string
		calls, failures uint64
		busy            time.Duration
	}{
		{"a", 100, 0, time.Second}, // calls from before anyone looked
		{"a", 104, 2, 2 * time.Second},
		{},                             // no answer
		{"a", 112, 2, 4 * time.Second}, // two steps' worth
		{"b", 500, 9, 9 * time.Second}, // another owner's counters
		{"b", 1, 0, 0},                 // which start again
		{"b", 3, 0, time.Second},
	} {
		round := answers{time: start.Add(time.Duration(n) * 2 * time.Second), partial: true}
		if s.owner != "" {
			round.activities = map[string]events.Activity{"s": {Calls: s.calls, Failures: s.failures, Busy: events.Duration(s.busy)}}
		}
		m.record(n, round.reading(&events.Record{Name: "s", Owner: s.owner}))
		if n == 0 && m.series != nil {
			t.Error("a server with no call yet has a series")
		}
	}
	want := &traffic{Calls: []float64{2, 0, 2, 0, 0, 1}, Failures: []float64{1, 0, 0, 0, 0, 0}, Busy: []float64{500, 0, 500, 0, 0, 500}}
	if diff := cmp.Diff(want, m.series.traffic(7)); diff != "" {
		t.Error(diff)
	}
}

func TestAWorkersAbsenceIsNoBurstOfCalls(t *testing.T) {
	var m meter
	start, record := time.Now(), &events.Record{Name: "s", Owner: "a"}
	record.Sharing = events.PerCaller
	for n, s := range []struct {
		workers string
		partial bool
		calls   uint64
	}{
		{"a b", false, 1000},
		{"a b", false, 1002},
		{"a b", true, 502}, // b is slow to answer
		{"a b", false, 1006},
		{"a", false, 504}, // b has missed its heartbeats
		{"a b", false, 1010},
		{"a b", false, 1012},
	} {
		round := answers{map[string]events.Activity{"s": {Calls: s.calls}}, s.workers, s.partial, start.Add(time.Duration(n) * time.Second)}
		m.record(n, round.reading(record))
	}
	if diff := cmp.Diff([]float64{2, 0, 2, 0, 0, 2}, m.series.traffic(7).Calls); diff != "" {
		t.Error(diff)
	}
}

func TestASeriesKeepsTheLatestSamples(t *testing.T) {
	var m meter
	var calls uint64
	start := time.Now()
	for n := range 200 {
		calls += uint64(n)
		m.record(n, &reading{source: "a", time: start.Add(time.Duration(n) * time.Second), calls: calls})
	}
	if got := m.series.traffic(200).Calls; len(got) != samples || got[0] != 200-samples || got[samples-1] != 199 {
		t.Errorf("got %v", got)
	}
}
