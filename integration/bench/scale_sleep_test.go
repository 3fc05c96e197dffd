//go:build bench && unix

package bench_test

import (
	"context"
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/toolberth/toolberth/integration/harness"
)

var (
	sleepServers = flag.Int("sleep-servers", 50_000, "`number` of servers in the fleet of which nine in ten sleep")
	sleepRest    = flag.Duration("sleep-rest", 5*time.Minute, "how long that fleet is watched at rest; an awake server is polled once in 5 minutes")
)

// settleFor is how long a fleet gets to give back the memory of its start.
const settleFor = 10 * time.Second

// BenchmarkScaleAsleep adds nine sleeping servers for each of a fleet's awake ones. What
// the processes' memory grows by is the sleepers' cost.
func BenchmarkScaleAsleep(b *testing.B) {
	r := startScaleRig(b, *sleepServers)
	awake, onUse := harness.Servers{}, harness.Servers{}
	for i := range r.servers {
		entry := harness.Entry{"type": "http", "url": r.upstreams[r.hostOf(i)].url(i)}
		if i%10 == 0 {
			awake[serverName(i)] = entry
		} else {
			onUse[serverName(i)] = entry.With("start", "on-use")
		}
	}
	took := r.applyAndSettle("awake.json", awake, false)
	before := r.sum(pid.resident)
	took += r.applyAndSettle("on-use.json", onUse, true)

	cpu, requests := r.cpu(), r.requests()
	time.Sleep(*sleepRest)
	cpu = r.cpu() - cpu
	after := r.sum(pid.resident)
	r.checkCatalogs()
	handshakes, sessions := 0, 0
	for _, u := range r.upstreams {
		c := u.counts()
		handshakes, sessions = handshakes+c.Connections, sessions+c.Sessions
	}
	if handshakes != r.servers || sessions != len(awake) {
		b.Errorf("%d servers saw %d handshakes, and the %d awake ones have %d sessions", r.servers, handshakes, len(awake), sessions)
	}
	printTable(fmt.Sprintf("%d servers, %d of them asleep", r.servers, len(onUse)), []string{"", "Result", "Target"},
		[]string{"Memory a sleeping server, KiB", figure(float64(after-before) / 1024 / float64(len(onUse))), "30"},
		[]string{fmt.Sprintf("CPU at rest for %v, %% of a core", *sleepRest), figure(100 * cpu.Seconds() / sleepRest.Seconds()), "10"},
		[]string{"Upstream requests meanwhile, for each awake server", figure(float64(r.requests()-requests) / float64(len(awake))), ""},
		[]string{"All listed, s", figure(took.Seconds()), ""},
		[]string{"Memory at rest, MiB", figure(float64(after) / mib), ""},
		[]string{"Peak memory, MiB", figure(float64(r.sum(pid.peak)) / mib), ""})
}

// applyAndSettle returns the time until the servers were ready, and asleep or not as given.
func (r *scaleRig) applyAndSettle(name string, servers harness.Servers, asleep bool) time.Duration {
	ctx, cancel := context.WithTimeout(r.tb.Context(), 3*scalePatience)
	defer cancel()
	file := r.box.Config(name, servers)
	began := time.Now()
	apply := r.box.Start("apply", file)
	there := map[string]bool{}
	for change := range r.watcher.Watch(ctx) {
		if servers[change.Name] != nil && isReady(change.Server) && change.Server.Status().Asleep == asleep {
			there[change.Name] = true
		}
		if len(there) == len(servers) {
			break
		}
	}
	took := time.Since(began)
	if code := apply.Wait(); code != 0 || len(there) != len(servers) {
		r.tb.Fatalf("apply: exit %d, with %d of %d servers there", code, len(there), len(servers))
	}
	time.Sleep(settleFor)
	return took
}
