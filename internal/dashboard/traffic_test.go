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
		a := events.Activity{Calls: s.calls, Failures: s.failures, Busy: events.Duration(s.busy)}
		m.record(n, start.Add(time.Duration(n)*2*time.Second), s.owner, a, s.owner != "")
		if n == 0 && m.series != nil {
			t.Error("a server with no call yet has a series")
		}
	}
	want := &traffic{Calls: []float64{2, 0, 2, 0, 0, 1}, Failures: []float64{1, 0, 0, 0, 0, 0}, Busy: []float64{500, 0, 500, 0, 0, 500}}
	if diff := cmp.Diff(want, m.series.traffic(7)); diff != "" {
		t.Error(diff)
	}
}

func TestASeriesKeepsTheLatestSamples(t *testing.T) {
	var m meter
	var a events.Activity
	start := time.Now()
	for n := range 200 {
		a.Calls += uint64(n)
		m.record(n, start.Add(time.Duration(n)*time.Second), "a", a, true)
	}
	if got := m.series.traffic(200).Calls; len(got) != samples || got[0] != 200-samples || got[samples-1] != 199 {
		t.Errorf("got %v", got)
	}
}
