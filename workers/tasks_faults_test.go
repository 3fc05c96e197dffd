package workers_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
	"github.com/toolberth/toolberth/workers"
)

// oneRunningOneQueued gives a new server, "s", two tasks, of which only the first can run yet.
func oneRunningOneQueued(t *testing.T, f *fleettest.Fleet) (s *mcptest.Server, first, second string) {
	t.Helper()
	s, spec := scripted(t, events.HTTP, "block", "echo")
	spec.Limits.Concurrency = 1
	f.Add(spec)
	first = mustStart(t, f.Client, taskCall("block", `{"id":"first"}`))
	s.Wait(t, running(1))
	return s, first, mustStart(t, f.Client, taskCall("echo", `{"id":"second"}`))
}

func wantRuns(t *testing.T, s *mcptest.Server, first, second int) {
	t.Helper()
	if a, b := s.ExecutionsOf("first"), s.ExecutionsOf("second"); a != first || b != second {
		t.Errorf("the tasks ran %d and %d times, want %d and %d", a, b, first, second)
	}
}

func TestALostOwnersRunningTaskEndsUnknownAndItsQueuedOneRunsOnce(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	f.Worker.Shutdown(fleettest.Context(t))
	link := f.NATS.Proxy()
	lost := f.StartWorker(link.Connect())
	s, first, second := oneRunningOneQueued(t, f)
	link.Cut()
	f.StartWorker(f.NATS.Connect(), func(o *workers.Options) { o.Predecessors = []string{lost.ID()} })
	wantCode(t, awaitTask(t, f.Client, first, events.TaskFailed).Error, events.OutcomeUnknown)
	awaitTask(t, f.Client, second, events.TaskCompleted)

	// The old owner still has the second in its queue, and now comes to its turn.
	s.Unblock()
	link.Restore()
	lost.Shutdown(fleettest.Context(t))
	awaitTask(t, f.Client, first, events.TaskFailed)
	wantRuns(t, s, 1, 1)
}

func TestAnOwnerThatCannotReachTheStoreSendsNoTaskAndKeepsItsResult(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	f.Worker.Shutdown(fleettest.Context(t))
	link := f.NATS.Proxy()
	nc := link.Connect()
	f.StartWorker(nc)
	local := f.NewClient(nc, client.Options{})
	s, first, second := oneRunningOneQueued(t, f)
	activity := func() events.Activity {
		a, _ := local.Activity(t.Context(), "s", client.Caller{})
		return a
	}
	waittest.Until(t, "the second waits for its turn", func() bool { return activity().Queued == 1 })
	link.Cut()
	waittest.Until(t, "the link is down", func() bool { return !nc.IsConnected() })
	s.Unblock()
	waittest.Until(t, "the second has its turn", func() bool { return activity().Calls > 0 && activity().Queued == 0 })
	// It keeps its turn while it tries to claim the task, so a call behind it times out.
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	_, err := local.Call(ctx, "s", "echo", nil)
	wantCode(t, err, events.Busy)
	wantRuns(t, s, 1, 0)

	link.Restore()
	if text := textOf(awaitTask(t, f.Client, first, events.TaskCompleted)); text != `{"id":"first"}` {
		t.Errorf("the first gave %q", text)
	}
	awaitTask(t, f.Client, second, events.TaskCompleted)
	wantRuns(t, s, 1, 1)
}

func TestAStoppingOwnerFinishesItsRunningTaskAndLeavesTheQueuedOne(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, first, second := oneRunningOneQueued(t, f)
	ctx := fleettest.Context(t)
	stopped := inBackground(func() (struct{}, error) { f.Worker.Shutdown(ctx); return struct{}{}, nil })
	f.Await("s", func(s *client.Server) bool { return s.Status().Owner == "" })
	s.Unblock()
	_ = waittest.Receive(t, stopped)
	wantRuns(t, s, 1, 0)
	f.StartWorker(f.NATS.Connect())
	awaitTask(t, f.Client, first, events.TaskCompleted)
	awaitTask(t, f.Client, second, events.TaskCompleted)
	wantRuns(t, s, 1, 1)
}

func TestAServerIsNotRebalancedAwayFromItsRunningTask(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, func(o *workers.Options) { o.Drain = time.Millisecond })
	s, spec := scripted(t, events.HTTP, "block")
	const servers = 24
	ids := map[string]string{}
	for i := range servers {
		spec.Name = fmt.Sprint("s", i)
		f.Add(spec)
		if i%2 == 0 {
			result, err := f.Do(fleettest.Context(t), spec.Name, taskCall("block", ""))
			if err != nil {
				t.Fatal(err)
			}
			ids[spec.Name] = result.Task.ID
		}
	}
	s.Wait(t, running(servers/2))
	next := f.StartWorker(f.NATS.Connect())
	moved := func(busy bool) func() bool {
		return func() bool {
			for server := range f.Snapshot().Servers() {
				if server.Status().Owner == next.ID() && fleettest.Ready(server) && (ids[server.Name()] != "") == busy {
					return true
				}
			}
			return false
		}
	}
	waittest.Until(t, "an idle server has moved", moved(false))
	s.Unblock()
	for _, id := range ids {
		awaitTask(t, f.Client, id, events.TaskCompleted)
	}
	waittest.Until(t, "a server has moved after its task", moved(true))
}

func TestTasksOfAServerThatGoesStillGetAnOutcome(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change func(*fleettest.Fleet) error
		want   events.Code
	}{
		"removed": {func(f *fleettest.Fleet) error { return f.Remove(fleettest.Context(t), "s") }, events.UnknownServer},
		"invalid": {func(f *fleettest.Fleet) error { f.Register(events.Spec{Name: "s", Invalid: "no"}); return nil }, events.Unavailable},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := fleettest.Start(t, func(o *workers.Options) { o.Drain = time.Millisecond })
			s, first, second := oneRunningOneQueued(t, f)
			f.Worker.Shutdown(fleettest.Context(t))
			if err := c.change(f); err != nil {
				t.Fatal(err)
			}
			f.StartWorker(f.NATS.Connect())
			if e := awaitTask(t, f.Client, first, events.TaskFailed).Error; e.Code != events.OutcomeUnknown || !strings.Contains(e.Message, "stopped") {
				t.Errorf("the one that was cut off has %v", e)
			}
			wantCode(t, awaitTask(t, f.Client, second, events.TaskFailed).Error, c.want)
			wantRuns(t, s, 1, 0)
		})
	}
}

func TestAWaitingTaskIsNotSentOnceTheStoreHasLostWrites(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, func(o *workers.Options) { o.Drain = time.Millisecond })
	s, _, second := oneRunningOneQueued(t, f)
	f.Worker.Shutdown(fleettest.Context(t))
	if err := taskBucket(t, f.NATS).NoteLoss(fleettest.Context(t)); err != nil {
		t.Fatal(err)
	}
	f.StartWorker(f.NATS.Connect())
	wantCode(t, awaitTask(t, f.Client, second, events.TaskFailed).Error, events.OutcomeUnknown)
	wantRuns(t, s, 1, 0)
	f.Await("s", fleettest.Ready)
	awaitTask(t, f.Client, mustStart(t, f.Client, taskCall("echo", "")), events.TaskCompleted)
}

func taskBucket(t *testing.T, server *natstest.Server) store.Tasks {
	t.Helper()
	s, err := store.New(server.Connect(), "")
	if err != nil {
		t.Fatal(err)
	}
	return s.Tasks
}
