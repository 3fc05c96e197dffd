package tasks

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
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
	s := New(Options{Env: env, Drained: context.Background(), Fleet: Fleet{Live: live}})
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
