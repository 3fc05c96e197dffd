//go:build bench && unix

package bench_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/cluster"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// replicaRig is worker processes, and one server whose calls sleep.
type replicaRig struct {
	*fleetRig
	server *mcptest.Server
	spec   events.Spec
}

func startReplicaRig(b *testing.B, workers int, transport events.Transport) *replicaRig {
	key := harness.NewKey()
	r := &replicaRig{
		fleetRig: &fleetRig{b: b, nats: cluster.Start(b, 1), box: harness.New(b).With("TOOLBERTH_KEY=" + key)},
		server:   mcptest.Start(b, mcptest.Options{Tools: mcptest.Tools("sleep")}),
	}
	for range workers {
		r.workers = append(r.workers, r.box.Worker("--nats", r.nats.URL(), "--allow-stdio"))
	}
	r.client, r.spec = r.newClient(r.nats.URL(), key), events.Spec{Name: "s", Endpoint: r.server.Endpoint(transport)}
	return r
}

// scale gives the server n replicas, and returns it once all are ready.
func (r *replicaRig) scale(n int) *client.Server {
	r.spec.Replicas = events.ReplicaCount(n)
	if _, err := r.client.Apply(r.b.Context(), []events.Spec{r.spec}, client.ApplyOptions{}); err != nil {
		r.b.Fatal(err)
	}
	s := fleettest.Await(r.b, r.client, "s", func(s *client.Server) bool {
		return n == 1 && fleettest.Ready(s) || s.Replicas() != nil && s.Replicas().Ready == n
	})
	r.server.Wait(r.b, func(c mcptest.Counts) bool { return c.Streams == n })
	return s
}

func (r *replicaRig) sleep(c *client.Client, id string, d time.Duration) error {
	_, err := c.Call(r.b.Context(), "s", "sleep", fmt.Appendf(nil, `{"id":%q,"ms":%d}`, id, d.Milliseconds()))
	return err
}

// BenchmarkReplicasThroughput compares the calls of a serial stdio server with three replicas
// and with one. The callers share a client, as a gateway's do, or have one each, as commands do.
func BenchmarkReplicasThroughput(b *testing.B) {
	const callers, each, lasts = 6, 20 * time.Millisecond, 4 * time.Second
	for _, clients := range []int{1, callers} {
		b.Run(fmt.Sprint("clients=", clients), func(b *testing.B) {
			r := startReplicaRig(b, 3, events.Stdio)
			rate := func(replicas int) float64 {
				r.scale(replicas)
				var all []*client.Client
				for range clients {
					all = append(all, r.newClient(r.nats.URL(), ""))
				}
				var group sync.WaitGroup
				var done atomic.Int64
				began := time.Now()
				for i := range callers {
					group.Go(func() {
						for time.Since(began) < lasts {
							if err := r.sleep(all[i%clients], "", each); err != nil {
								b.Error(err)
								return
							}
							done.Add(1)
						}
					})
				}
				group.Wait()
				return float64(done.Load()) / time.Since(began).Seconds()
			}
			for b.Loop() {
				one, three := rate(1), rate(3)
				b.ReportMetric(one, "one-calls/s")
				b.ReportMetric(three, "three-calls/s")
				b.ReportMetric(three/one, "times")
				if three < 2.7*one {
					b.Errorf("three replicas did %.2f times the calls of one; the target is 2.7", three/one)
				}
			}
		})
	}
}

// BenchmarkReplicasFailover kills the worker of one of two replicas, with a third worker or none
// to take its place, and times the calls that begin from then until the fleet has settled.
func BenchmarkReplicasFailover(b *testing.B) {
	for _, transport := range []events.Transport{events.HTTP, events.Stdio} {
		for _, workers := range []int{2, 3} {
			for victim, role := range []string{"owner", "other"} {
				b.Run(fmt.Sprintf("%s/workers=%d/kill=%s", transport, workers, role), func(b *testing.B) {
					for b.Loop() {
						startReplicaRig(b, workers, transport).killOne(victim)
					}
				})
			}
		}
	}
}

func (r *replicaRig) killOne(victim int) {
	const every, each, before, after = 20 * time.Millisecond, 10 * time.Millisecond, time.Second, 6 * time.Second
	b, id := r.b, r.scale(2).Replicas().Each[victim].Worker
	process := r.workers[slices.IndexFunc(r.workers, func(p *harness.Process) bool { return p.WorkerID == id })]

	type call struct {
		id    string
		began time.Time
		took  time.Duration
		err   error
	}
	var group sync.WaitGroup
	var calls []*call
	ctx, stop := context.WithTimeout(b.Context(), before+after)
	defer stop()
	// Calls begin on a clock, so that one which hangs hides no other.
	group.Go(func() {
		ticker := time.NewTicker(every)
		defer ticker.Stop()
		for ; ctx.Err() == nil; <-ticker.C {
			c := &call{id: fmt.Sprint(len(calls)), began: time.Now()}
			calls = append(calls, c)
			group.Go(func() {
				c.err = r.sleep(r.client, c.id, each)
				c.took = time.Since(c.began)
			})
		}
	})
	time.Sleep(before)
	process.Kill()
	dead := time.Now()
	group.Wait()

	var worst time.Duration
	cutOff := 0
	for _, c := range calls {
		switch runs := r.server.ExecutionsOf(c.id); {
		case runs > 1 || runs == 0 && c.err == nil:
			b.Errorf("call %s ran %d times, and returned %v", c.id, runs, c.err)
		case c.err != nil && c.began.After(dead):
			b.Errorf("a call that began %v after the kill failed: %v", c.began.Sub(dead), c.err)
		case c.err != nil:
			cutOff++
		case c.began.After(dead):
			worst = max(worst, c.took-each)
		}
	}
	b.ReportMetric(float64(len(calls)), "calls")
	b.ReportMetric(float64(cutOff), "cut-off")
	b.ReportMetric(float64(worst.Microseconds())/1000, "worst-wait-ms")
	if worst > 100*time.Millisecond {
		b.Errorf("a new call waited %v; the target is 100 ms", worst)
	}
}
