//go:build chaos && linux

package chaos_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/cluster"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

const (
	// healingTime is what S1 allows from a shortage's end until the store writes again.
	healingTime = 15 * time.Second
	// noticeTime is enough for a heartbeat, and so for a write that fails.
	noticeTime = 2 * time.Second
)

var shortageDeck = []faultKind{fullDisk, noDescriptors, crowd, halfOpenWorker, halfOpenWatcher, halfOpenUpstream, killWorker}

// servedFleet is a fleet on the store of a serve, which is one of its workers too.
type servedFleet struct {
	*fleet
	serve *harness.Process
	// upstreamLinks lead to the first standing servers.
	upstreamLinks []*natstest.Proxy
}

func TestChaosOfShortages(t *testing.T) {
	f := startServedFleet(t)
	f.run(shortageDeck, max(*faults/4, len(shortageDeck)), f.inject)
}

func startServedFleet(t *testing.T) *servedFleet {
	box := harness.New(quiet{t})
	f := &servedFleet{serve: box.Serve("--allow-stdio")}
	address, key := box.Fleet()
	u, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	password, _ := u.User.Password()
	// An agent's own pings are what finds its link half-open.
	bus := cluster.At(t, u.Host, nats.UserInfo(u.User.Username(), password), nats.PingInterval(time.Second), nats.MaxPingsOutstanding(4))
	f.fleet = newFleet(t, bus, key)
	f.box = f.box.With("NATS_USER="+u.User.Username(), "NATS_PASSWORD="+password)
	f.processes = append(f.processes, f.serve)
	f.start(key)
	f.workers = append(f.workers, &worker{process: f.serve})
	for _, server := range f.standing[:linkedCount] {
		f.link(server)
	}
	f.register()
	return f
}

// link puts a proxy before an HTTP server, and shortens the waits that find a dead socket.
func (f *servedFleet) link(u *upstream) {
	host := strings.TrimPrefix(f.farm.URL(), "http://")
	proxy := natstest.NewProxy(f.t, host)
	f.upstreamLinks = append(f.upstreamLinks, proxy)
	u.spec.Endpoint.URL = strings.Replace(u.spec.Endpoint.URL, host, proxy.Addr(), 1)
	short := events.Duration(2 * time.Second)
	u.spec.Limits.Call, u.spec.Limits.Page, u.spec.Limits.PollStreaming = short, short, 3*short
	u.spec.Limits.CallTotal = 3 * short // a task may go an hour without progress
}

func (f *servedFleet) inject(fault fault) (heal func()) {
	switch fault.kind {
	case fullDisk:
		f.shortagesBegun.Add(1)
		began, free := time.Now(), harness.FillDisk(f.t, f.serve.PID())
		return func() {
			if answer := f.readyz(); time.Since(began) > noticeTime && !strings.Contains(answer, "the store cannot write") {
				f.t.Error(violation{silentShortage, "/readyz answered " + answer})
			}
			free()
			f.shortagesEnded.Add(1)
			f.awaitWrites(fault)
		}
	case noDescriptors:
		f.shortagesBegun.Add(1)
		restore := harness.LimitDescriptors(f.t, f.serve.PID(), 3)
		return func() {
			restore()
			f.shortagesEnded.Add(1)
			f.awaitWrites(fault)
		}
	case crowd:
		return f.crowd()
	// A half-open link stays so. The fleet has to find that out, and make a new one.
	case halfOpenWorker:
		f.awaitCommit(f.workers[fault.target].id())
		f.workers[fault.target].link.BlackHole()
	case halfOpenWatcher:
		f.watchers[fault.target].link.BlackHole()
	case halfOpenUpstream:
		f.upstreamLinks[fault.target].BlackHole()
		f.standing[fault.target].halfOpen = true
	default:
		return f.fleet.inject(fault)
	}
	return func() {}
}

// crowd holds more silent connections to serve's listeners than it has descriptors.
func (f *servedFleet) crowd() (heal func()) {
	const limit = 512
	refusals := func() int { return len(f.serve.Logged("too many open files")) }
	before, restore := refusals(), harness.LimitDescriptors(f.t, f.serve.PID(), limit)
	leaveHTTP := harness.Crowd(f.t, strings.TrimPrefix(f.serve.URL, "http://"), limit)
	leaveNATS := harness.Crowd(f.t, f.nats.Nodes[0].Addr, limit)
	return func() {
		// On a starved machine a heartbeat may be late, which is not the crowd's doing.
		answer := f.readyz()
		if answer != "ok" && !strings.Contains(answer, "heartbeats") || refusals() > before {
			f.t.Error(violation{reserveTaken, fmt.Sprintf("/readyz answered %q, and %d files could not be opened", answer, refusals()-before)})
		}
		leaveHTTP()
		leaveNATS()
		restore()
	}
}

// awaitWrites requires serve to be ready in time, and to store a job.
func (f *servedFleet) awaitWrites(after fault) {
	subject := events.DefaultNamespace.JobSubject(events.Refresh, events.KeyOf(events.DefaultTenant, f.standing[0].spec.Name))
	ended := time.Now()
	for {
		ctx, cancel := context.WithTimeout(f.t.Context(), time.Second)
		_, err := f.js.Publish(ctx, subject, nil)
		cancel()
		switch answer := f.readyz(); {
		case err == nil && answer == "ok":
			f.t.Logf("writing again %v after %s", time.Since(ended).Round(100*time.Millisecond), after.kind)
			return
		case time.Since(ended) > healingTime:
			f.t.Error(violation{notHealed, fmt.Sprintf("after %s, /readyz answers %q and a write gets %v", after.kind, answer, err)})
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// readyz returns the answer on a new connection, or why there is none.
func (f *servedFleet) readyz() string {
	probe := http.Client{Timeout: healingTime, Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := probe.Get(f.serve.URL + "/readyz")
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return strings.TrimSpace(string(body))
}
