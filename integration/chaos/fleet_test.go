//go:build chaos && unix

package chaos_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/cluster"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

const (
	nodeCount, workerCount, watcherCount = 3, 4, 3
	// Standing servers stay registered, and passing ones come and go.
	standingCount, passingCount = 24, 6
	// The first standing servers speak HTTP, one in each era, and may be behind proxies.
	linkedCount = 2

	recordStream, eventStream = "KV_toolberth_catalog", "toolberth_events"
)

// fleet is everything that a run starts.
type fleet struct {
	t        *testing.T
	box      *harness.Box
	nats     *cluster.Cluster
	js       jetstream.JetStream
	farm     *mcptest.Farm
	operator *client.Client
	key      *seal.Key
	history  *history
	commits  chan string // the ID of a worker that has just changed a catalog

	workers  []*worker
	leaving  []*harness.Process // sent SIGTERM, and not yet seen to end
	watchers []*watcher
	standing []*upstream
	passing  [passingCount]*upstream // nil while the name is not registered
	retired  []*upstream
	// running has the goroutines that last as long as the test.
	running sync.WaitGroup
	// These count the times that a serve has been unable to write its files.
	shortagesBegun, shortagesEnded atomic.Int64

	processes []*harness.Process
	notes     []string
}

// worker is a place in the fleet, which one process after another fills.
type worker struct {
	link    cluster.Link
	process *harness.Process
}

// id returns "" while the process is starting.
func (w *worker) id() string {
	return gjson.Get(strings.Join(w.process.Logged("toolberth is ready"), ""), "worker").Str
}

// upstream is a scripted MCP server and its registration.
type upstream struct {
	*mcptest.Server
	spec    events.Spec
	version int    // of its catalog, which has a tool of that number
	job     uint64 // the stream sequence of its last acknowledged refresh job
	// halfOpen means that it was never told of the end of some connections.
	halfOpen bool
}

func (u *upstream) marker() string { return fmt.Sprint("v", u.version) }

func (u *upstream) change() {
	u.version++
	u.SetTools(mcptest.Tools("echo", "sleep", u.marker())...)
}

// quiet keeps the harness from printing the log of every process of a failed run.
type quiet struct{ testing.TB }

func (quiet) Logf(string, ...any) {}

func startFleet(t *testing.T) *fleet {
	key := harness.NewKey()
	f := newFleet(t, cluster.Start(t, nodeCount), key)
	f.start(key)
	f.register()
	return f
}

func newFleet(t *testing.T, nats *cluster.Cluster, key string) *fleet {
	f := &fleet{t: t, nats: nats, farm: mcptest.StartFarm(t), history: newHistory(), commits: make(chan string)}
	f.js, f.box = f.nats.JetStream(), harness.New(quiet{t}).With("TOOLBERTH_KEY="+key)
	f.key, _ = seal.Parse(key) // the harness made it
	t.Cleanup(f.saveLogs)
	return f
}

// start starts the workers, the watchers and the standing servers.
func (f *fleet) start(key string) {
	for range workerCount {
		w := &worker{link: f.nats.NewLink()}
		f.startWorker(w)
		f.workers = append(f.workers, w)
	}
	for _, w := range f.workers {
		w.process.AwaitReady()
	}
	f.t.Cleanup(f.running.Wait)
	f.keepEveryEvent()
	f.observeRecords()
	f.operator = f.newClient(f.nats.URL(), key)
	for range watcherCount {
		f.startWatcher()
	}
	for i := range standingCount {
		name := fmt.Sprintf("s%02d", i)
		f.standing = append(f.standing, f.newUpstream(name, name, i))
	}
}

// register registers the standing servers, and waits until the fleet has settled.
func (f *fleet) register() {
	var specs []events.Spec
	for _, u := range f.standing {
		specs = append(specs, u.spec)
	}
	if _, err := f.operator.Apply(f.t.Context(), specs, client.ApplyOptions{}); err != nil {
		f.t.Fatal(err)
	}
	report(f.t, f.settle())
}

// newUpstream returns a server of one of six sorts.
func (f *fleet) newUpstream(name, path string, sort int) *upstream {
	era, transport, exclusive := mcptest.Legacy, events.HTTP, false
	switch sort % 6 {
	case 1, 2:
		era = mcptest.Modern
	case 3:
		transport = events.SSE
	case 4:
		transport = events.Stdio
	case 5:
		transport, exclusive = events.Stdio, true
	}
	u := &upstream{Server: f.farm.Add(path, mcptest.Options{Era: era})}
	u.spec = events.Spec{Name: name, Endpoint: u.Endpoint(transport), Exclusive: exclusive, Replicas: replicaCounts[name]}
	u.spec.Rules = []events.Rule{{Tools: []string{heldTool}, Then: events.RuleApprove}}
	// With the defaults, most of a run would be spent waiting out backoff.
	u.spec.Limits = events.Limits{BackoffMax: events.Duration(2 * time.Second), Cooldown: events.Duration(time.Second)}
	u.change()
	if exclusive {
		u.Intercept("initialize", func(*mcptest.Request) *mcptest.Reply {
			alive := slices.DeleteFunc(u.Children(), func(c *mcptest.Child) bool { return !c.Alive() })
			f.history.noteStart(name, len(alive))
			return nil
		})
	}
	return u
}

func (f *fleet) startWorker(w *worker) {
	w.process = f.box.Start("worker", "--nats", w.link.URL(), "--replicas", fmt.Sprint(len(f.nats.Nodes)), "--allow-stdio", "--drain", "5s")
	f.processes = append(f.processes, w.process)
}

func (f *fleet) newClient(url, key string) *client.Client {
	ctx, cancel := context.WithTimeout(f.t.Context(), harness.Patience)
	defer cancel()
	c, err := client.New(ctx, f.nats.Connect(url), client.Options{Key: key})
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(c.Close)
	return c
}

// awaitCommit returns just after the worker has changed a catalog, or soon.
func (f *fleet) awaitCommit(id string) {
	for limit := time.After(500 * time.Millisecond); ; {
		select {
		case by := <-f.commits:
			if by == id {
				return
			}
		case <-limit:
			return
		}
	}
}

// note adds a line, in the form of the workers' own, to the run's log.
func (f *fleet) note(format string, args ...any) {
	f.notes = append(f.notes, fmt.Sprintf(`{"time":%q,"level":"FAULT","msg":%q}`, time.Now().Format(time.RFC3339Nano), fmt.Sprintf(format, args...)))
}

// saveLogs writes the faults, the workers' logs, the records and the failed calls.
func (f *fleet) saveLogs() {
	if !f.t.Failed() && !*keepLog {
		return
	}
	lines := slices.Clone(f.notes)
	for _, p := range f.processes {
		lines = append(lines, p.Logged()...)
	}
	lines = append(lines, f.history.logLines()...)
	slices.SortStableFunc(lines, func(a, b string) int { return gjson.Get(a, "time").Time().Compare(gjson.Get(b, "time").Time()) })
	file, err := os.CreateTemp("", "toolberth-chaos-*.log")
	if err == nil {
		defer file.Close()
		_, err = io.WriteString(file, strings.Join(lines, "\n")+"\n")
	}
	if err != nil {
		f.t.Errorf("saving the log: %v", err)
		return
	}
	f.t.Logf("the run's log is in %s", file.Name())
}
