//go:build bench && unix

package bench_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/cluster"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// fleetRig is three worker processes, NATS processes, and HTTP servers of 10 tools.
type fleetRig struct {
	b       *testing.B
	nats    *cluster.Cluster
	box     *harness.Box
	client  *client.Client
	workers []*harness.Process
	servers []*mcptest.Server
}

func fleetServerName(i int) string { return fmt.Sprintf("s%04d", i) }

func startFleetRig(b *testing.B, nodes, servers int) *fleetRig {
	key := harness.NewKey()
	r := &fleetRig{b: b, nats: cluster.Start(b, nodes), box: harness.New(b).With("TOOLBERTH_KEY=" + key)}
	for i := range 3 {
		r.workers = append(r.workers, r.startWorker(i))
	}
	r.client = r.newClient(r.nats.URL(), key)
	farm := mcptest.StartFarm(b)
	var specs []events.Spec
	for i := range servers {
		s := farm.Add(fleetServerName(i), mcptest.Options{Tools: mcptest.Tools("sleep", "a", "b", "c", "d", "e", "f", "g", "h", "i")})
		r.servers, specs = append(r.servers, s), append(specs, events.Spec{Name: fleetServerName(i), Endpoint: s.Endpoint(events.HTTP)})
	}
	if _, err := r.client.Apply(b.Context(), specs, client.ApplyOptions{}); err != nil {
		b.Fatal(err)
	}
	r.awaitStill()
	return r
}

// startWorker starts a worker that is connected to node i, and can fail over to the others.
func (r *fleetRig) startWorker(i int) *harness.Process {
	url := r.nats.URL()
	if len(r.nats.Nodes) > 1 {
		link := r.nats.NewLink()
		link.Cut()
		link[i%len(link)].Restore()
		defer link.Restore()
		url = link.URL()
	}
	return r.box.Worker("--nats", url, "--replicas", fmt.Sprint(len(r.nats.Nodes)))
}

func (r *fleetRig) newClient(url, key string) *client.Client {
	ctx, cancel := context.WithTimeout(r.b.Context(), harness.Patience)
	defer cancel()
	c, err := client.New(ctx, r.nats.Connect(url), client.Options{Key: key})
	if err != nil {
		r.b.Fatal(err)
	}
	r.b.Cleanup(c.Close)
	return c
}

// owners returns each server's owner once all are ready, none on the worker given.
func (r *fleetRig) owners(not string) map[string]string {
	ctx, cancel := context.WithTimeout(r.b.Context(), harness.Patience)
	defer cancel()
	ready := map[string]string{}
	for change := range r.client.Watch(ctx) {
		delete(ready, change.Name)
		if s := change.Server.Status(); s.State == events.Ready && !s.Stale && s.Owner != not {
			ready[change.Name] = s.Owner
		}
		if len(ready) == len(r.servers) {
			return ready
		}
	}
	r.b.Fatalf("only %d of %d servers became ready", len(ready), len(r.servers))
	return nil
}

// awaitStill returns the owners once rebalancing, which looks every second, has
// moved nothing for three.
func (r *fleetRig) awaitStill() map[string]string {
	for before := r.owners(""); ; {
		time.Sleep(3 * time.Second)
		after := r.owners("")
		if fleetMoved(before, after) == 0 {
			return after
		}
		before = after
	}
}

func fleetMoved(before, after map[string]string) (n int) {
	for name, owner := range before {
		if after[name] != owner {
			n++
		}
	}
	return n
}

// fleetFailure is a call that failed.
type fleetFailure struct {
	server string
	began  time.Time
	err    error
}

// load keeps 32 callers busy, with calls of up to 200 ms, until stop.
func (r *fleetRig) load(c *client.Client) (stop func() (calls int, failures []fleetFailure)) {
	ctx, cancel := context.WithCancel(r.b.Context())
	var group sync.WaitGroup
	var mu sync.Mutex
	var calls int
	var failures []fleetFailure
	for range 32 {
		group.Go(func() {
			for ctx.Err() == nil {
				mu.Lock()
				calls++
				n, began := calls, time.Now()
				mu.Unlock()
				i, id := n%len(r.servers), fmt.Sprint(began.UnixNano(), "-", n)
				_, err := c.Call(r.b.Context(), fleetServerName(i), "sleep", fmt.Appendf(nil, `{"id":%q,"ms":%d}`, id, n*7%201))
				if runs := r.servers[i].ExecutionsOf(id); runs > 1 || runs == 0 && err == nil {
					r.b.Errorf("call %s ran %d times, and returned %v", id, runs, err)
				}
				if err != nil {
					mu.Lock()
					failures = append(failures, fleetFailure{fleetServerName(i), began, err})
					mu.Unlock()
				}
			}
		})
	}
	return func() (int, []fleetFailure) {
		cancel()
		group.Wait()
		return calls, failures
	}
}
