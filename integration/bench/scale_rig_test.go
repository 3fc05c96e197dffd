//go:build bench && unix

package bench_test

import (
	"context"
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

var (
	scaleServers = flag.Int("scale-servers", 10_000, "`number` of servers in the largest fleet")
	scaleRounds  = flag.Int("scale-rounds", 3, "`number` of times that each fleet is started")
)

const (
	scaleTools = 20
	// scaleHosts is how many upstream processes share the servers.
	scaleHosts    = 4
	scalePatience = 3 * time.Minute
)

// scaleRig is three workers: serve, which also has NATS, the gateway and the
// dashboard, and two worker processes. Its watcher is a client in this process.
type scaleRig struct {
	tb        testing.TB
	box       *harness.Box
	processes []*harness.Process
	upstreams []*upstream
	servers   int
	watcher   *client.Client
	// versions has the version of each changed server's last tool, and changes
	// each upstream's count, from which it numbers them.
	versions map[int]int
	changes  [scaleHosts]int
}

// startScaleRig starts the processes, with no server registered.
func startScaleRig(tb testing.TB, servers int, flags ...string) *scaleRig {
	r := &scaleRig{tb: tb, box: harness.New(tb), servers: servers, versions: map[int]int{}}
	each := servers / scaleHosts
	if each*scaleHosts != servers {
		tb.Fatalf("the number of servers must be a multiple of %d", scaleHosts)
	}
	for host := range scaleHosts {
		r.upstreams = append(r.upstreams, startUpstream(tb, UpstreamSpec{First: host * each, Servers: each, Tools: scaleTools}))
	}
	r.processes = []*harness.Process{r.box.Serve(flags...), r.box.Worker(flags...), r.box.Worker(flags...)}
	// The gateway mirrors a tenant's catalogs from its first request on.
	first := newAgent(r.processes[0].URL+"/mcp", r.box.Token(), mcptest.Legacy)
	defer first.close()
	if err := first.handshake(); err != nil {
		tb.Fatal(err)
	}
	_, key := r.box.Fleet()
	r.watcher = r.box.Client(client.Options{Key: key})
	return r
}

func (r *scaleRig) hostOf(server int) int { return server / (r.servers / scaleHosts) }

// register returns the time from the start of `toolberth apply` until the watcher
// has every server ready, with its catalog.
func (r *scaleRig) register() time.Duration {
	entries := harness.Servers{}
	for _, u := range r.upstreams {
		maps.Copy(entries, u.entries())
	}
	file := r.box.Config("mcp.json", entries)
	began := time.Now()
	apply := r.box.Start("apply", file)
	r.awaitReady()
	took := time.Since(began)
	if code := apply.Wait(); code != 0 {
		r.tb.Fatalf("apply: exit %d", code)
	}
	r.checkCatalogs()
	for _, u := range r.upstreams {
		if c := u.counts(); c.Connections != u.Servers || c.Listings != u.Servers {
			r.tb.Errorf("%d servers saw %d handshakes and %d listings", u.Servers, c.Connections, c.Listings)
		}
	}
	return took
}

func isReady(s *client.Server) bool {
	return s != nil && s.Status().State == events.Ready && !s.Status().Stale
}

func (r *scaleRig) awaitReady() {
	ctx, cancel := context.WithTimeout(r.tb.Context(), scalePatience)
	defer cancel()
	ready := map[string]bool{}
	for change := range r.watcher.Watch(ctx) {
		if delete(ready, change.Name); isReady(change.Server) {
			ready[change.Name] = true
		}
		if len(ready) == r.servers {
			return
		}
	}
	r.tb.Fatalf("only %d of %d servers became ready", len(ready), r.servers)
}

// hasTools reports whether a watcher has exactly the definitions given.
func hasTools(s *client.Server, want []string) bool {
	return s != nil && slices.EqualFunc(slices.Collect(s.Tools()), want, func(d events.Definition, w string) bool { return string(d.JSON) == w })
}

func (r *scaleRig) checkCatalogs() {
	snapshot := r.watcher.Snapshot()
	for i := range r.servers {
		if s, _ := snapshot.Server(serverName(i)); !hasTools(s, toolsOf(i, scaleTools, r.versions[i])) {
			r.tb.Fatalf("the catalog of %s is not what the server lists", serverName(i))
		}
	}
}

// change changes a server's last tool, and returns what the server now lists.
func (r *scaleRig) change(server int) []string {
	host := r.hostOf(server)
	r.upstreams[host].change(server)
	r.changes[host]++
	r.versions[server] = r.changes[host]
	return toolsOf(server, scaleTools, r.versions[server])
}

// timeChanges changes n servers, one after another, and returns the milliseconds
// from asking for each change until the watcher had the new catalog.
func (r *scaleRig) timeChanges(n int) (took sample) {
	ctx, cancel := context.WithTimeout(r.tb.Context(), scalePatience)
	defer cancel()
	pick := rand.New(rand.NewPCG(1, uint64(len(r.versions))))
	var began time.Time
	var name string
	var want []string
	current := 0 // a watch starts with every server as it is
	for change := range r.watcher.Watch(ctx) {
		if current++; current < r.servers {
			continue
		}
		if now := time.Now(); want != nil {
			if change.Name != name || !hasTools(change.Server, want) {
				continue
			}
			if took = append(took, milliseconds(now.Sub(began))); len(took) == n {
				return took
			}
		}
		server := pick.IntN(r.servers)
		name, began = serverName(server), time.Now()
		want = r.change(server)
	}
	r.tb.Fatalf("the watcher never saw %s change", name)
	return nil
}

// sum adds a figure up over the toolberth processes.
func (r *scaleRig) sum(figure func(pid) int) (total int) {
	for _, p := range r.processes {
		total += figure(pid(p.PID()))
	}
	return total
}

func (r *scaleRig) cpu() time.Duration {
	return time.Duration(r.sum(func(p pid) int { return int(p.cpu()) }))
}

func (r *scaleRig) requests() (n int) {
	for _, u := range r.upstreams {
		n += u.requests()
	}
	return n
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
