package tasks

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
	"github.com/toolberth/toolberth/workers/internal/calls"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// withQueuedTask returns a service that is not running, on a store with one task.
func withQueuedTask(t *testing.T) (*runner, *keeper, *record) {
	t.Helper()
	t.Parallel()
	env := &owned.Env{Worker: "w", Log: slog.New(slog.DiscardHandler)}
	env.Key, _ = seal.Parse(seal.Generate())
	env.Store, _ = store.New(natstest.Start(t).Connect(), "")
	if _, err := env.Store.Provision(t.Context(), env.Key.ID(), 1, nil); err != nil {
		t.Fatal(err)
	}
	live := func() []events.Worker { return []events.Worker{{ID: "w", Features: []string{"tasks"}}} }
	log := audit.NewWriter(env.Store, env.Log)
	t.Cleanup(log.Close)
	s := New(Options{Env: env, Audit: log, Drained: context.Background(), Fleet: Fleet{Live: live}})
	r := &record{ID: "a", State: events.TaskQueued}
	if err := s.runner.records.create(t.Context(), r); err != nil {
		t.Fatal(err)
	}
	return s.runner, s.keeper, r
}

// show has the mirror take a task as the store has it, and returns that entry.
func show(t *testing.T, m *mirror, id string) store.Entry {
	t.Helper()
	entry, err := m.records.Store.Tasks.Latest(t.Context(), store.TaskPrefix+id)
	if err != nil {
		t.Fatal(err)
	}
	m.apply(t.Context(), entry)
	return entry
}

func TestOnlyOneOfManyRunsCanClaimATask(t *testing.T) {
	rn, _, r := withQueuedTask(t)
	var runs sync.WaitGroup
	var begun atomic.Int32
	for range 8 {
		runs.Go(func() {
			if rn.newRun(r, false).Begin(t.Context()) == nil {
				begun.Add(1)
			}
		})
	}
	runs.Wait()
	if n := begun.Load(); n != 1 {
		t.Errorf("%d runs may send it", n)
	}
}

func TestATaskThatGoesBackIsNotedAsALoss(t *testing.T) {
	rn, _, r := withQueuedTask(t)
	queued := show(t, rn.mirror, r.ID)
	if err := rn.newRun(r, false).Begin(t.Context()); err != nil {
		t.Fatal(err)
	}
	show(t, rn.mirror, r.ID)
	if lost, err := rn.records.Store.Tasks.LastLoss(t.Context()); err != nil || !lost.IsZero() {
		t.Fatalf("with nothing lost, the last loss is %v, %v", lost, err)
	}
	rn.mirror.apply(t.Context(), queued)
	if lost, err := rn.records.Store.Tasks.LastLoss(t.Context()); err != nil || !lost.After(r.Created) {
		t.Errorf("the last loss is %v, %v", lost, err)
	}
}

func TestTheSecondSweepDropsBodiesThatHaveNoRecord(t *testing.T) {
	_, k, r := withQueuedTask(t)
	close(k.mirror.synced) // though it lacks the task, which only the store then saves
	for _, id := range []string{r.ID, "orphan"} {
		if _, err := k.records.writeBody(t.Context(), id, []byte("{}")); err != nil {
			t.Fatal(err)
		}
	}
	var suspects map[string]bool
	for sweep, want := range []int{2, 1} {
		suspects = k.sweep(t.Context(), suspects)
		if keys, err := k.records.Store.Tasks.Keys(t.Context(), "body.>"); err != nil || len(keys) != want {
			t.Errorf("after sweep %d there are %v, %v", sweep+1, keys, err)
		}
	}
}

// reviewOnce has the keeper do what is due for a task, and returns the task as it then is.
func reviewOnce(t *testing.T, k *keeper, id string, edit func(*record)) *record {
	t.Helper()
	r, err := k.records.update(t.Context(), id, func(r *record) bool { edit(r); return true })
	if err != nil {
		t.Fatal(err)
	}
	k.review(t.Context(), []*record{r}, nil)
	k.wait()
	if r, err = k.records.read(t.Context(), id); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestEventsThatCannotBeSentHoldUpNoOutcomeAndNoRemoval(t *testing.T) {
	_, k, r := withQueuedTask(t)
	k.fleet.Record = func(events.Key) *events.Record { return nil }
	k.fleet.Dead = func(string) bool { return true }
	js, _ := jetstream.New(k.records.Store.Conn)
	if err := js.DeleteStream(t.Context(), k.records.Store.Events.Name); err != nil {
		t.Fatal(err)
	}
	got := reviewOnce(t, k, r.ID, func(r *record) { r.State, r.Claim = events.TaskWorking, &claim{Worker: "lost"} })
	if got.State != events.TaskFailed || got.Error.Code != events.OutcomeUnknown || len(got.Unsent) != 2 {
		t.Fatalf("a lost worker's task is %s (%v), with the events %v", got.State, got.Error, got.Unsent)
	}
	if got := reviewOnce(t, k, r.ID, func(r *record) { r.Updated = r.Updated.Add(-2 * eventGrace) }); got != nil {
		t.Errorf("long after its expiry there is still %+v", got)
	}
}

func TestATaskPastItsTimeoutIsNotStarted(t *testing.T) {
	rn, k, r := withQueuedTask(t)
	server := new(events.Record)
	server.Identity = "i"
	k.fleet.Record = func(events.Key) *events.Record { return server }
	k.fleet.Owns = func(events.Key) bool { return true }
	k.fleet.Live = func() []events.Worker { return nil } // so that only another worker would cancel it
	var sent atomic.Int32
	rn.call = func(context.Context, *calls.Request) rpc.Reply {
		sent.Add(1)
		return calls.Moved
	}
	request, err := rn.records.writeRequest(t.Context(), r.ID, rpc.Request{})
	if err != nil {
		t.Fatal(err)
	}
	for _, timeout := range []time.Duration{time.Hour, time.Nanosecond} {
		reviewOnce(t, k, r.ID, func(r *record) { r.Request, r.Timeout = request, events.Duration(timeout) })
		rn.running.Wait()
		if n := sent.Load(); n != 1 {
			t.Errorf("with a timeout of %v it has been started %d times in all", timeout, n)
		}
	}
}

func TestAnswersThatAreRefusedLeaveNothingInTheStore(t *testing.T) {
	rn, _, r := withQueuedTask(t)
	r.Questions = map[string]question{"bad": {}}
	answers := map[string]events.Answer{"bad": {Result: "1"}}
	for i := range maxQuestions - 1 {
		r.Questions[strconv.Itoa(i)], answers[strconv.Itoa(i)] = question{}, events.Answer{Result: "{}"}
	}
	if _, err := (&requests{bucket: rn.bucket}).answer(t.Context(), r, answers); !errors.Is(err, events.BadRequest) {
		t.Errorf("they got %v", err)
	}
	if keys, err := rn.records.Store.Tasks.Keys(t.Context(), "body.>"); err != nil || len(keys) > 0 {
		t.Errorf("the store has %v, %v", keys, err)
	}
}

func TestAFailedTaskKeepsTheLinkThatItsCallerNeeds(t *testing.T) {
	rn, _, r := withQueuedTask(t)
	refusal := events.Error{Code: events.Denied, Message: "connect an account", Connect: "/connect?server=s"}
	rn.newRun(r, false).settle(callReply{Reply: rpc.Reply{Error: &refusal}})
	if got, err := rn.records.read(t.Context(), r.ID); err != nil || got.Error == nil || *got.Error != refusal {
		t.Errorf("the task is %+v, %v", got, err)
	}
}

func TestRemovalsThatGoOnHoldUpNoOutcome(t *testing.T) {
	_, k, lost := withQueuedTask(t)
	k.fleet.Record = func(events.Key) *events.Record { return nil }
	k.fleet.Dead = func(string) bool { return true }
	lost, err := k.records.change(t.Context(), lost.ID, func(r *record) bool { r.Claim = &claim{Worker: "lost"}; return true })
	if err != nil {
		t.Fatal(err)
	}
	tasks := []*record{lost}
	for i := range 4 * choresAtOnce {
		tasks = append(tasks, &record{ID: strconv.Itoa(i), State: events.TaskCompleted})
	}
	k.review(t.Context(), tasks, nil)
	k.wait()
	if got, err := k.records.read(t.Context(), lost.ID); err != nil || got.State != events.TaskFailed {
		t.Errorf("a lost worker's task is %+v, %v", got, err)
	}
	// The leader has none of the others, and a mirror that has them needs their markers.
	if marker, err := k.records.Store.Tasks.Latest(t.Context(), store.TaskPrefix+"0"); err != nil || marker.Seq == 0 {
		t.Errorf("an expired task has the entry %+v, %v", marker, err)
	}
}

func TestAResultIsKeptBeforeTheBucketsLimitIsKnown(t *testing.T) {
	rn, _, r := withQueuedTask(t)
	rn.newRun(r, false).settle(callReply{Reply: rpc.Reply{Body: []byte("{}")}})
	if got, err := rn.records.read(t.Context(), r.ID); err != nil || got.State != events.TaskCompleted {
		t.Errorf("the task is %+v, %v", got, err)
	}
}
