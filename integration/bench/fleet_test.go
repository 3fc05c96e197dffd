//go:build bench && unix

package bench_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/toolberth/toolberth/integration/cluster"
)

// BenchmarkFleetFailover kills one of 3 workers with 1,000 servers, and times how
// long it is until a watcher sees all of them ready on the other two.
func BenchmarkFleetFailover(b *testing.B) {
	for _, nodes := range []int{1, 3} {
		b.Run(fmt.Sprint("nodes=", nodes), func(b *testing.B) {
			r := startFleetRig(b, nodes, 1000)
			var took []time.Duration
			for b.Loop() {
				for i, w := range r.workers {
					killed := time.Now()
					w.Kill()
					r.owners(w.WorkerID)
					took = append(took, time.Since(killed))
					r.workers[i] = r.startWorker(i)
					r.awaitStill()
				}
			}
			slices.Sort(took)
			b.ReportMetric(took[len(took)/2].Seconds(), "median-s")
			b.ReportMetric(slices.Max(took).Seconds(), "worst-s")
			if slices.Max(took) > 5*time.Second {
				b.Errorf("failover took %v; the target is 5 s", took)
			}
		})
	}
}

// BenchmarkFleetJoin counts the servers, of 1,000, that a fourth worker moves.
func BenchmarkFleetJoin(b *testing.B) {
	r := startFleetRig(b, 1, 1000)
	worst := 0
	for b.Loop() {
		before, dials := r.awaitStill(), r.dials()
		fourth := r.startWorker(0)
		moved := fleetMoved(before, r.awaitStill())
		if dials = r.dials() - dials; moved == 0 || dials != moved {
			b.Errorf("%d servers moved, with %d new connections", moved, dials)
		}
		worst = max(worst, moved)
		fourth.Stop()
	}
	b.ReportMetric(float64(worst)/10, "%moved")
	if worst > 300 {
		b.Errorf("%d of 1,000 servers moved; the target is at most 300", worst)
	}
}

// dials counts the connections that the servers have ever had.
func (r *fleetRig) dials() (n int) {
	for _, s := range r.servers {
		n += s.Counts().Connections
	}
	return n
}

// BenchmarkFleetRollingRestart replaces each of 3 workers in turn, under load.
func BenchmarkFleetRollingRestart(b *testing.B) {
	r := startFleetRig(b, 3, 1000)
	stop := r.load(r.client)
	for b.Loop() {
		for i, w := range r.workers {
			w.Stop()
			r.workers[i] = r.startWorker(i)
		}
		r.awaitStill()
	}
	calls, failures := stop()
	b.ReportMetric(float64(calls), "calls")
	b.ReportMetric(float64(len(failures)), "failed")
	for _, f := range failures {
		b.Errorf("a call to %s failed: %v", f.server, f.err)
	}
}

// BenchmarkFleetLameDuck shuts each of 3 NATS nodes down gracefully in turn, under load.
func BenchmarkFleetLameDuck(b *testing.B) {
	r := startFleetRig(b, 3, 1000)
	dials, js := r.dials(), r.nats.JetStream()
	stop := r.load(r.newClient(r.nats.URL(), ""))
	for b.Loop() {
		for _, node := range r.nats.Nodes {
			node.Retire()
			node.Start()
			r.nats.Leader(js, "KV_toolberth_catalog")
			r.awaitStill()
		}
	}
	calls, failures := stop()
	b.ReportMetric(float64(calls), "calls")
	b.ReportMetric(float64(len(failures)), "failed")
	b.ReportMetric(float64(r.dials()-dials), "closed")
	for _, f := range failures {
		b.Errorf("a call to %s failed: %v", f.server, f.err)
	}
}

// BenchmarkFleetLeaderKill kills the NATS node that leads a stream, under load.
// Each node has one worker, and the caller is on a node that survives.
func BenchmarkFleetLeaderKill(b *testing.B) {
	for _, stream := range []string{"KV_toolberth_catalog", "toolberth_beats"} {
		b.Run(stream, func(b *testing.B) {
			for b.Loop() {
				startFleetRig(b, 3, 1000).killLeader(stream)
			}
		})
	}
}

func (r *fleetRig) killLeader(stream string) {
	b, js := r.b, r.nats.JetStream()
	leader := r.nats.Leader(js, stream)
	i := slices.Index(r.nats.Nodes, leader)
	survivor := slices.DeleteFunc(slices.Clone(r.nats.Nodes), func(n *cluster.Node) bool { return n == leader })[0]
	owners, dials := r.owners(""), r.dials()
	stop := r.load(r.newClient(survivor.URL(), ""))
	time.Sleep(2 * time.Second)

	leader.Kill()
	killed := time.Now()
	r.nats.Leader(js, stream)
	b.ReportMetric(time.Since(killed).Seconds(), "election-s")
	// Long enough for any worker to be given up, wrongly, after the election.
	time.Sleep(12 * time.Second)
	calls, failures := stop()

	// The other nodes route to the dead one until they have read the end of its socket.
	const noticed = 100 * time.Millisecond
	for _, f := range failures {
		if owners[f.server] != r.workers[i].WorkerID || f.began.After(killed.Add(noticed)) {
			b.Errorf("a call to %s, begun %v after the kill, was not in flight through the node, and failed: %v", f.server, f.began.Sub(killed), f.err)
		}
	}
	closed := r.dials() - dials
	for _, s := range r.servers {
		if c := s.Counts(); c.Streams != 1 {
			closed++
		}
	}
	b.ReportMetric(float64(calls), "calls")
	b.ReportMetric(float64(len(failures)), "failed")
	b.ReportMetric(float64(closed), "closed")
	if closed != 0 {
		b.Errorf("%d connections were closed or replaced", closed)
	}
}
