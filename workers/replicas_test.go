package workers_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
	"github.com/toolberth/toolberth/workers"
)

// replicated is a fleet whose first worker has left, so that the test has the connection of each.
type replicated struct {
	*fleettest.Fleet
	t       *testing.T
	store   *store.Store
	server  *mcptest.Server
	spec    events.Spec
	workers map[string]*workers.Worker
	conns   map[string]*nats.Conn
}

// newReplicated starts n workers, and returns a spec with as many replicas.
func newReplicated(t *testing.T, n int, transport events.Transport, o mcptest.Options) *replicated {
	t.Helper()
	t.Parallel()
	f := &replicated{Fleet: fleettest.Start(t), t: t, server: mcptest.Start(t, o), workers: map[string]*workers.Worker{}, conns: map[string]*nats.Conn{}}
	f.Worker.Shutdown(fleettest.Context(t))
	f.store, _ = store.New(f.NATS.Connect(), "")
	f.spec = events.Spec{Name: "s", Endpoint: f.server.Endpoint(transport), Replicas: events.ReplicaCount(n)}
	for range n {
		f.join()
	}
	return f
}

func withTools(names ...string) mcptest.Options {
	return mcptest.Options{Tools: mcptest.Tools(names...)}
}

func (f *replicated) join(options ...func(*workers.Options)) string {
	nc := f.NATS.Connect()
	w := f.StartWorker(nc, options...)
	f.workers[w.ID()], f.conns[w.ID()] = w, nc
	return w.ID()
}

// apply registers the spec, and waits until the server has n connections.
func (f *replicated) apply(n int) []string {
	f.t.Helper()
	f.Register(f.spec)
	return f.settled(n)
}

// settled waits for exactly n connections, each on another worker, and returns those. The first is the owner.
func (f *replicated) settled(n int) (on []string) {
	f.t.Helper()
	f.Await("s", func(s *client.Server) bool {
		all := s.Replicas()
		if all == nil || all.Ready != n || len(all.Each) != n || s.Status().Stale {
			return false
		}
		on = nil
		for _, replica := range all.Each {
			on = append(on, replica.Worker)
		}
		return len(slices.Compact(slices.Sorted(slices.Values(on)))) == n && !slices.ContainsFunc(on, func(id string) bool { return f.workers[id] == nil })
	})
	f.awaitConnections(n, n-1)
	return on
}

func (f *replicated) awaitConnections(connections, records int) {
	f.t.Helper()
	f.server.Wait(f.t, func(c mcptest.Counts) bool { return c.Streams == connections })
	waittest.Until(f.t, "the replicas' records", func() bool {
		found := map[string]bool{}
		err := f.store.Records.Each(f.t.Context(), string(events.PrivateKey("*")), func(e store.Entry) error {
			if delete(found, e.Key); e.Value != nil {
				found[e.Key] = true
			}
			return nil
		})
		return err == nil && len(found) == records
	})
}

func (f *replicated) stop(id string) {
	w := f.workers[id]
	delete(f.workers, id)
	w.Shutdown(fleettest.Context(f.t))
}

// kill is what the others see of kill -9: the worker's connection closes, and it says nothing.
func (f *replicated) kill(id string) {
	delete(f.workers, id)
	unreachable := func() bool {
		return !f.NATS.NATS().GlobalAccount().SubscriptionInterest(f.store.Subject("call.default." + id))
	}
	if unreachable() {
		f.t.Fatalf("worker %s takes no calls", id)
	}
	f.conns[id].Close()
	waittest.Until(f.t, "NATS to notice", unreachable)
}

func TestReplicasFollowTheirServersSpec(t *testing.T) {
	f := newReplicated(t, 3, events.Stdio, withTools("echo"))
	f.apply(3)
	if n := f.Snapshot().Len(); n != 1 || len(f.Events("s", events.CatalogUpdated)) > 1 || len(f.Events("s", events.Connected)) > 1 {
		t.Errorf("watchers see %d servers, and the events %v", n, f.Events("s", events.Connected))
	}

	f.spec.Replicas, f.spec.View.Exclude = 2, []string{"x"}
	f.apply(2)
	f.spec.Replicas = events.AllWorkers
	f.apply(3)
	if n := f.server.Counts().Children; n != 4 {
		t.Errorf("%d children were started; new settings must keep those that stay", n)
	}

	old := f.server.Children()
	f.spec.Endpoint.Args = append(f.spec.Endpoint.Args, "changed")
	f.apply(3)
	for _, child := range old {
		child.WaitExit(t)
	}

	for _, end := range []func(events.Spec){
		func(s events.Spec) { s.Disabled = true; f.Register(s) },
		func(events.Spec) { _ = f.Remove(fleettest.Context(t), "s") },
	} {
		end(f.spec)
		f.awaitConnections(0, 0)
		f.apply(3)
	}
	f.spec.Replicas = 1
	f.Register(f.spec)
	f.awaitConnections(1, 0)
	if s, _ := f.Snapshot().Server("s"); s.Replicas() != nil || len(s.Record().Placement) > 0 {
		t.Errorf("a server with one replica has %+v, and needs %v", s.Replicas(), s.Record().Placement)
	}
}

func TestReplicasFollowTheWorkers(t *testing.T) {
	f := newReplicated(t, 2, events.HTTP, withTools("echo"))
	f.join(func(o *workers.Options) { o.Labels = map[string]string{"zone": "b"} })
	f.spec.Replicas = 4
	f.apply(3)
	if s, _ := f.Snapshot().Server("s"); !strings.Contains(s.Replicas().Shortage, "has 3") {
		t.Errorf("the shortage is %q", s.Replicas().Shortage)
	}
	f.join(func(o *workers.Options) { o.Labels = map[string]string{"zone": "b"} })
	f.settled(4)
	if s, _ := f.Snapshot().Server("s"); s.Replicas().Shortage != "" {
		t.Errorf("the shortage is still %q", s.Replicas().Shortage)
	}

	f.spec.Placement = map[string]string{"zone": "b"}
	on := f.apply(2)
	for _, w := range f.Workers() {
		if slices.Contains(on, w.ID) != (w.Labels["zone"] == "b") {
			t.Errorf("the server is on %v, and %s has the labels %v", on, w.ID, w.Labels)
		}
	}
	f.spec.Placement, f.spec.Replicas = nil, 3
	f.stop(f.apply(3)[1])
	f.stop(f.settled(3)[0])
	f.settled(2)
}

func TestAReplicaThatIsNoLongerWantedFinishesItsCalls(t *testing.T) {
	f := newReplicated(t, 2, events.Stdio, withTools("block"))
	replica := f.near(f.apply(2)[1])
	done := inBackground(func() (client.Result, error) { return replica.Call(fleettest.Context(t), "s", "block", nil) })
	f.server.Wait(t, running(1))
	f.spec.Replicas = 0
	f.Register(f.spec)
	f.awaitConnections(2, 0)
	f.server.Unblock()
	if err := waittest.Receive(t, done); err != nil {
		t.Fatal(err)
	}
	f.awaitConnections(1, 0)
}

func TestTheOwnersLeavingCutsOffNoCallAtAnotherReplica(t *testing.T) {
	f := newReplicated(t, 1, events.Stdio, withTools("block"))
	f.spec.Replicas = 2
	owner := f.apply(1)[0]
	heir := f.join(func(o *workers.Options) { o.Drain = time.Nanosecond })
	f.settled(2)
	replica := f.near(heir)
	done := inBackground(func() (client.Result, error) { return replica.Call(fleettest.Context(t), "s", "block", nil) })
	f.server.Wait(t, running(1))
	f.stop(owner)
	f.Await("s", func(s *client.Server) bool {
		return s.Status().Owner == heir && len(s.Replicas().Each) == 1 && !s.Status().Stale
	})
	f.awaitConnections(2, 1)
	f.server.Unblock()
	if err := waittest.Receive(t, done); err != nil {
		t.Fatal(err)
	}
	f.settled(1)
}

func TestCallsGoOnAtOnceWhicheverWorkerDies(t *testing.T) {
	t.Parallel()
	for dead, name := range []string{"the owner", "the other"} {
		t.Run(name, func(t *testing.T) {
			f := newReplicated(t, 2, events.HTTP, withTools("echo", "hidden"))
			// A call that had to wait at all would fail, and so would one for tools that are stale.
			f.spec.Limits.ConnectionWait, f.spec.View.StaleFor = 1, new(events.Duration)
			on := f.apply(2)
			f.kill(on[dead])
			for range 20 {
				mustCall(t, f.Client, "s", "echo", `{}`)
			}

			f.spec.View.Exclude = []string{"hidden"}
			survivor := f.near(on[1-dead])
			f.Register(f.spec)
			waittest.Until(t, "the filter to hold", func() bool {
				_, err := survivor.Call(fleettest.Context(t), "s", "hidden", nil)
				return err != nil && strings.Contains(err.Error(), "filtered out")
			})
			f.Await("s", func(s *client.Server) bool {
				if s.Status().Expired || s.Status().State != events.Ready {
					t.Errorf("with %+v the server is %+v", s.Replicas(), s.Status())
				}
				mustCall(t, f.Client, "s", "echo", `{}`)
				return len(s.Replicas().Each) == 1 && !s.Status().Stale
			})
		})
	}
}

func TestAServerIsOnOfferWhileOnlyAReplicaIsReady(t *testing.T) {
	f := newReplicated(t, 2, events.Stdio, withTools("echo"))
	f.spec.Limits.ConnectionWait, f.spec.View.StaleFor = 1, new(events.Duration)
	f.apply(2)
	f.server.Answer("initialize", mcptest.Cut())
	f.server.Child(t, 0).Exit(1)
	s := f.Await("s", failedTimes(1))
	if status, each := s.Status(), s.Replicas().Each; status.State != events.Ready || !status.Stale || status.Expired ||
		each[0].State != events.Reconnecting || each[0].Cause != events.CauseExited || each[1].State != events.Ready {
		t.Errorf("the server is %+v, with %+v", status, each)
	}
	if _, err := s.Call(fleettest.Context(t), "echo", nil); err != nil {
		t.Error(err)
	}
}

func TestReplicasAreRefusedWhereTheyCannotWork(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	for want, spec := range map[string]events.Spec{
		"exclusive server runs once": {Replicas: 2, Exclusive: true},
		`sharing "caller"`:           {Replicas: events.AllWorkers, Sharing: events.PerCaller},
		`sharing "session"`:          {Replicas: 3, Sharing: events.PerSession},
		"on-use":                     {Replicas: 2, Start: events.OnUse},
		"replicas is -1":             {Replicas: -1},
		"from 1 to 256":              {Replicas: 257},
	} {
		spec.Name, spec.Endpoint = want, events.Endpoint{Command: "never-started"}
		f.Register(spec)
		if s, _ := f.Snapshot().Server(want); s.Status().State != events.Invalid || !strings.Contains(s.Status().Error, want) {
			t.Errorf("%+v is %s: %s", spec, s.Status().State, s.Status().Error)
		}
	}
}
