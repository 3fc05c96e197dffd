//go:build bench && unix

package bench_test

import (
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"
)

var (
	scaleIdle   = flag.Duration("scale-idle", 5*time.Minute, "how long the largest fleet is watched at rest; every server is polled once in 5 minutes")
	scaleOutage = flag.Duration("scale-outage", time.Minute, "how long every server is down")
)

// fleetFigures has one value for each start of a fleet.
type fleetFigures struct {
	servers                               int
	seconds, cpuSeconds, peakMiB, eachKiB sample
	p50, p99, changeCPU, changeRequests   sample
}

func (f *fleetFigures) measure(b *testing.B) {
	const changes = 500
	r := startScaleRig(b, f.servers)
	cpu := r.cpu()
	f.seconds = append(f.seconds, r.register().Seconds())
	f.cpuSeconds = append(f.cpuSeconds, (r.cpu() - cpu).Seconds())

	cpu, requests := r.cpu(), r.requests()
	took := r.timeChanges(changes)
	f.p50, f.p99 = append(f.p50, took.median()), append(f.p99, took.quantile(0.99))
	f.changeCPU = append(f.changeCPU, milliseconds(r.cpu()-cpu)/changes)
	f.changeRequests = append(f.changeRequests, float64(r.requests()-requests)/changes)

	peak := float64(r.sum(pid.peak))
	f.peakMiB, f.eachKiB = append(f.peakMiB, peak/mib), append(f.eachKiB, peak/1024/float64(f.servers))
	r.checkCatalogs()
}

// BenchmarkScaleFleet starts fleets of two sizes in turn, and changes servers in each.
func BenchmarkScaleFleet(b *testing.B) {
	small, large := &fleetFigures{servers: *scaleServers / 10}, &fleetFigures{servers: *scaleServers}
	for range *scaleRounds {
		for _, f := range []*fleetFigures{small, large} {
			if !b.Run(fmt.Sprint(f.servers), f.measure) {
				return
			}
		}
	}
	if len(large.seconds) > 0 {
		printTable(fmt.Sprintf("%d servers against their targets", large.servers), []string{"", "Result", "Target"},
			[]string{"All ready, s", large.seconds.String(), "18"},
			[]string{"CPU for that, s", large.cpuSeconds.String(), ""},
			[]string{"A change reaches a watcher, p99, ms", large.p99.String(), "15"})
	}
	if len(small.seconds) != len(large.seconds) {
		b.Skip("the table of growth needs both sizes, and -bench picks one")
	}
	row := func(label string, small, large sample) []string {
		return []string{label, small.String(), large.String(), large.over(small).String()}
	}
	printTable(fmt.Sprintf("Servers of %d tools on 3 workers", scaleTools),
		[]string{"", fmt.Sprint(small.servers, " servers"), fmt.Sprint(large.servers, " servers"), "Growth"},
		row("All ready, s", small.seconds, large.seconds),
		row("CPU for that, s", small.cpuSeconds, large.cpuSeconds),
		row("Peak memory, MiB", small.peakMiB, large.peakMiB),
		row("The same for each server, KiB", small.eachKiB, large.eachKiB),
		row("A change reaches a watcher, p50, ms", small.p50, large.p50),
		row("The same, p99, ms", small.p99, large.p99),
		row("CPU for a change, ms", small.changeCPU, large.changeCPU),
		row("Upstream requests for a change", small.changeRequests, large.changeRequests))
	writeChart(b, "performance-scale", fmt.Sprintf("Growth from %d to %d servers, in times", small.servers, large.servers),
		bar{label: "Servers", values: sample{10}},
		bar{"Time until all are ready", large.seconds.over(small.seconds), true},
		bar{"Peak memory", large.peakMiB.over(small.peakMiB), true},
		bar{"A change reaches a watcher, p50", large.p50.over(small.p50), true},
		bar{"CPU for a change", large.changeCPU.over(small.changeCPU), true})
}

// BenchmarkScaleIdle watches the largest fleet do nothing but poll.
func BenchmarkScaleIdle(b *testing.B) {
	r := startScaleRig(b, *scaleServers)
	r.register()
	cpu, requests := r.cpu(), r.requests()
	time.Sleep(*scaleIdle)
	cpu = r.cpu() - cpu
	each := func(bytes int) string { return figure(float64(bytes) / 1024 / float64(r.servers)) }
	printTable(fmt.Sprintf("%d servers at rest for %v", r.servers, *scaleIdle),
		[]string{"CPU, % of a core", "Upstream requests a server", "Memory a server at the end, KiB", "At the peak", "Descriptors"},
		[]string{
			figure(100 * cpu.Seconds() / scaleIdle.Seconds()), figure(float64(r.requests()-requests) / float64(r.servers)),
			each(r.sum(pid.resident)), each(r.sum(pid.peak)), fmt.Sprint(r.sum(pid.descriptors)),
		})
	r.awaitReady()
	r.checkCatalogs()
}

// BenchmarkScaleOutage takes every server of the largest fleet down, and brings it back.
func BenchmarkScaleOutage(b *testing.B) {
	r := startScaleRig(b, *scaleServers)
	r.register()
	before, cpu := r.watcher.Snapshot(), r.cpu()

	var outages sync.WaitGroup
	var seen [scaleHosts][]int
	for i, u := range r.upstreams {
		outages.Go(func() { seen[i] = u.outage(*scaleOutage) })
	}
	outages.Wait()
	back := time.Now()
	cpu = r.cpu() - cpu
	for s := range r.watcher.Snapshot().Servers() {
		if old, _ := before.Server(s.Name()); isReady(s) && s.Record().Connections == old.Record().Connections {
			b.Fatalf("%s was still taken for ready at the end of the outage", s.Name())
		}
	}
	r.awaitReady()
	took := time.Since(back)
	r.checkCatalogs()

	moved, handshakes, tries := 0, -r.servers, 0
	for s := range r.watcher.Snapshot().Servers() {
		if old, _ := before.Server(s.Name()); s.Status().Owner != old.Status().Owner {
			moved++
		}
	}
	most := 0
	for i, u := range r.upstreams {
		handshakes += u.counts().Connections
		most = max(most, slices.Max(seen[i]))
		for _, n := range seen[i] {
			tries += n
		}
	}
	fmt.Println("Tries in each second at the first host:", seen[0])
	printTable(fmt.Sprintf("%d servers down for %v", r.servers, *scaleOutage), []string{"", "Result", "Target"},
		[]string{"CPU meanwhile, % of a core", figure(100 * cpu.Seconds() / scaleOutage.Seconds()), "25"},
		[]string{"The most tries in a second at one host", fmt.Sprint(most), "50"},
		[]string{"All ready after, s", figure(took.Seconds()), "20"},
		[]string{"Tries in all", fmt.Sprint(tries), ""},
		[]string{"Handshakes a server", figure(float64(handshakes) / float64(r.servers)), ""},
		[]string{"Servers moved", fmt.Sprint(moved), ""},
		[]string{"Peak memory, MiB", figure(float64(r.sum(pid.peak)) / mib), ""})
}
