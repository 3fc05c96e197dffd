//go:build bench && unix

package bench_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

var soakTime = flag.Duration("soak", 20*time.Minute, "how long the soak lasts, from 4 minutes; the fleet takes half of it to fill")

// gauge is one figure that the soak watches.
type gauge struct {
	label string
	read  func() float64
	// grows is set for what is only bounded, by a cap that the soak does not reach.
	grows  bool
	values sample
}

// TestSoakLevelsOff fails if a figure's median in the last quarter is over a tenth
// above that of the third.
func TestSoakLevelsOff(t *testing.T) {
	const readings = 120
	// What passes must be gone within the first half. In 20 minutes, only --keep-removed is not the default.
	r := startScaleRig(t, 200, "--listen", "127.0.0.1:0", "--allow-network", "127.0.0.1/32",
		"--on-demand-idle", (*soakTime / 4).String(), "--keep-removed", (*soakTime / 10).String())
	r.register()
	gauges := r.gauges()

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	report := startChurn(ctx, r)
	tick := time.NewTicker(*soakTime / readings)
	defer tick.Stop()
	for i := 0; i < readings && !t.Failed(); i++ {
		<-tick.C
		for _, g := range gauges {
			g.values = append(g.values, g.read())
		}
	}
	cancel()
	if report(); t.Failed() {
		return
	}

	rows := [][]string{{"", "1st quarter", "2nd", "3rd", "4th"}}
	var bars []bar
	for _, g := range gauges {
		quarters, row := slices.Collect(slices.Chunk(g.values, readings/4)), []string{g.label}
		for _, quarter := range quarters {
			row = append(row, figure(quarter.median()))
		}
		growth := quarters[3].median() / quarters[2].median()
		if rows, bars = append(rows, row), append(bars, bar{g.label, sample{growth}, !g.grows}); growth > 1.1 && !g.grows {
			t.Errorf("%s did not level off: %v", g.label, row[1:])
		}
	}
	printTable(fmt.Sprintf("Medians in a soak of %v", *soakTime), rows...)
	writeChart(t, "performance-soak", "The soak's last quarter over its third", bars...)
	r.awaitReady()
	r.checkCatalogs()
}

func (r *scaleRig) gauges() []*gauge {
	js := must(jetstream.New(r.box.Connect()))
	// stored returns the state of streams, summed.
	stored := func(streams ...string) (mebibytes, consumers float64) {
		for _, name := range streams {
			state := must(js.Stream(r.tb.Context(), name)).CachedInfo().State
			mebibytes, consumers = mebibytes+float64(state.Bytes)/mib, consumers+float64(state.Consumers)
		}
		return mebibytes, consumers
	}
	size := func(streams ...string) func() float64 {
		return func() float64 { mebibytes, _ := stored(streams...); return mebibytes }
	}
	state := []string{"KV_toolberth_catalog", "KV_toolberth_bodies", "KV_toolberth_state", "toolberth_jobs", "toolberth_beats"}
	return []*gauge{
		{label: "Goroutines", read: func() float64 { return r.metric("go_goroutines") }},
		{label: "Descriptors", read: func() float64 { return float64(r.sum(pid.descriptors)) }},
		{label: "Resident memory, MiB", read: func() float64 { return float64(r.sum(pid.resident)) / mib }},
		{label: "Heap in use, MiB", read: func() float64 { return r.metric("go_memstats_heap_alloc_bytes") / mib }},
		{label: "NATS consumers", read: func() float64 { _, n := stored(append(state, "toolberth_events")...); return n }},
		{label: "Records, catalogs and jobs, MiB", read: size(state...)},
		{label: "Subjects of events", read: func() float64 {
			return float64(must(js.Stream(r.tb.Context(), "toolberth_events")).CachedInfo().State.NumSubjects)
		}},
		{label: "Events, MiB", read: size("toolberth_events"), grows: true},
		{label: "Audit, MiB", read: size("toolberth_audit"), grows: true},
		{label: "Data folder, MiB", read: func() float64 { return folderSize(r.box.Data) / mib }, grows: true},
	}
}

// metric sums a metric without labels over the processes.
func (r *scaleRig) metric(name string) (sum float64) {
	for _, p := range r.processes {
		req := must(http.NewRequest(http.MethodGet, p.URL+"/metrics", nil))
		req.Header.Set("Authorization", "Bearer "+r.box.Token())
		resp, err := http.DefaultTransport.RoundTrip(req)
		if err != nil {
			r.tb.Fatal(err)
		}
		text := must(io.ReadAll(resp.Body))
		_ = resp.Body.Close()
		_, rest, found := strings.Cut(string(text), "\n"+name+" ")
		if !found {
			r.tb.Fatalf("%s/metrics has no %s: %.200s", p.URL, name, text)
		}
		value, _, _ := strings.Cut(rest, "\n")
		sum += must(strconv.ParseFloat(value, 64))
	}
	return sum
}

func folderSize(folder string) (bytes float64) {
	// The store removes files meanwhile, which count as nothing.
	_ = filepath.Walk(folder, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			bytes += float64(info.Size())
		}
		return nil
	})
	return bytes
}
