package tasks

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/workers/internal/calls"
	"github.com/toolberth/toolberth/workers/internal/upkeep"
)

const (
	// reviewInterval is the time between looks at every task. It finds what no change of a
	// task tells of: a new owner, a dead worker, an expiry.
	reviewInterval = 500 * time.Millisecond
	sweepInterval  = 5 * time.Minute
	choresAtOnce   = 32
	// eventGrace is how long past its expiry a task is kept for events that could not be sent.
	eventGrace = time.Minute
)

// keeper does what is due for each task. A server's owner starts its tasks. The rest is
// for the one worker on duty: sending events, ending the tasks that nobody will, and
// removing those that have expired. Each write checks the record again, so two that
// think themselves on duty do no harm.
type keeper struct {
	bucket
	runner *runner
	fleet  Fleet
	// Events and removals have their own turns, so that they hold up no outcome.
	chores, sends, removals errgroup.Group
	busy                    sync.Map // the tasks that have a chore under way
	// unowned has the time since which a task that is due has had no worker to run it.
	unowned map[string]time.Time
}

func newKeeper(b bucket, rn *runner, fleet Fleet) *keeper {
	k := &keeper{bucket: b, runner: rn, fleet: fleet, unowned: map[string]time.Time{}}
	k.chores.SetLimit(choresAtOnce)
	k.sends.SetLimit(choresAtOnce)
	k.removals.SetLimit(choresAtOnce)
	return k
}

func (k *keeper) run(ctx context.Context) {
	defer k.wait()
	reviews, sweeps := time.NewTicker(reviewInterval), time.NewTicker(sweepInterval)
	defer reviews.Stop()
	defer sweeps.Stop()
	var suspects map[string]bool
	for {
		select {
		case <-ctx.Done():
			return
		case <-k.mirror.dirtied:
			k.review(ctx, k.mirror.takeDirty(), k.unowned)
		case <-reviews.C:
			before := k.unowned
			k.unowned = make(map[string]time.Time, len(before))
			k.review(ctx, k.mirror.all(), before)
		case <-sweeps.C:
			suspects = k.sweep(ctx, suspects)
		}
	}
}

// wait returns when no chore is under way.
func (k *keeper) wait() { _, _, _ = k.chores.Wait(), k.sends.Wait(), k.removals.Wait() }

// able returns the live workers that have tasks.
func (k *keeper) able() (ids []string) {
	for _, w := range k.fleet.Live() {
		if slices.Contains(w.Features, rpc.TasksFeature) {
			ids = append(ids, w.ID)
		}
	}
	return ids
}

func (k *keeper) onDuty() bool {
	return upkeep.OnDuty(k.fleet.Live(), k.records.Worker, rpc.TasksFeature)
}

func (k *keeper) review(ctx context.Context, tasks []*record, unowned map[string]time.Time) {
	if len(tasks) == 0 {
		return
	}
	able, onDuty, now := k.able(), k.onDuty(), time.Now()
	tasks = slices.DeleteFunc(tasks, func(r *record) bool { return r.State.Over() && len(r.Unsent) == 0 && !r.expired(now) })
	slices.SortFunc(tasks, func(a, b *record) int { return a.Created.Compare(b.Created) })
	for _, r := range tasks {
		if r.due() && !r.timedOut(now) && gone(r, k.fleet.Record) == nil && k.fleet.Owns(r.Key) {
			k.runner.resume(r)
		}
		if server := k.fleet.Record(r.Key); r.due() && (server == nil || !slices.Contains(able, server.Owner)) {
			k.unowned[r.ID] = cmp.Or(unowned[r.ID], now)
		}
		switch chore := k.choreFor(r, onDuty, now); {
		case chore != nil:
			k.start(ctx, &k.chores, r.ID, chore)
		case !onDuty:
		case r.expired(now) && len(r.Unsent) == 0, r.expired(now.Add(-eventGrace)):
			k.start(ctx, &k.removals, r.ID, func(ctx context.Context) error { return k.records.remove(ctx, r.ID) })
		case len(r.Unsent) > 0:
			k.start(ctx, &k.sends, r.ID, func(ctx context.Context) error { return k.records.sendEvents(ctx, r) })
		}
	}
}

// choreFor returns how this worker should end or move a task, or nil.
func (k *keeper) choreFor(r *record, onDuty bool, now time.Time) func(context.Context) error {
	fail := func(failure *events.Error) func(context.Context) error {
		return func(ctx context.Context) error { return k.fail(ctx, r, failure) }
	}
	since, unowned := k.unowned[r.ID]
	switch {
	case r.Claim != nil && r.Claim.Worker == k.records.Worker && !k.runner.has(r.ID):
		return fail(events.Errorf(events.OutcomeUnknown, "worker %s lost track of the call", r.Claim.Worker))
	case !onDuty:
		return nil
	case r.Claim != nil && k.fleet.Dead(r.Claim.Worker):
		return fail(events.Errorf(events.OutcomeUnknown, "worker %s was lost while it ran the call", r.Claim.Worker))
	case r.State.Over():
		return nil
	case r.timedOut(now):
		return func(ctx context.Context) error {
			_, err := k.cancel(ctx, r.ID, fmt.Sprintf("the task was cancelled at its timeout of %v", r.Timeout.Std()))
			return err
		}
	case r.Claim != nil:
		return nil
	case gone(r, k.fleet.Record) != nil:
		return func(ctx context.Context) error { return k.failIfGone(ctx, r) }
	case unowned && r.Replica:
		return func(ctx context.Context) error {
			_, err := k.records.change(ctx, r.ID, (*record).leaveReplica)
			return err
		}
	case overdue(r, since, now) != nil:
		return fail(overdue(r, since, now))
	}
	return nil
}

// overdue returns the failure of an unclaimed task that has waited too long, or nil.
// Unowned is since when no worker could have run it, if that is so.
func overdue(r *record, unowned, now time.Time) *events.Error {
	switch {
	case !unowned.IsZero() && now.Sub(unowned) > calls.TaskOutageLimit:
		return events.Errorf(events.Unavailable, "for %v no worker that has tasks has owned server %q", calls.TaskOutageLimit, r.Server)
	case r.State == events.TaskInputRequired && now.Sub(r.Updated) > answerLimit:
		return events.Errorf(events.OutcomeUnknown, "the server's question got no answer for %v", answerLimit)
	case r.due() && now.Sub(r.Updated) > calls.TaskTimeLimit:
		return events.Errorf(events.Busy, "the task's turn at server %q did not come in %v", r.Server, calls.TaskTimeLimit)
	}
	return nil
}

// start runs a chore, unless the task has one or there are too many. A later review finds
// it again, as it does one that fails.
func (k *keeper) start(ctx context.Context, turns *errgroup.Group, id string, chore func(context.Context) error) {
	if _, busy := k.busy.LoadOrStore(id, true); busy {
		return
	}
	if !turns.TryGo(func() error {
		ctx, cancel := context.WithTimeout(ctx, storeTimeout)
		defer cancel()
		err := chore(ctx)
		k.busy.Delete(id)
		if err != nil {
			k.records.Log.Debug("a task's upkeep failed, and will be tried again", "task", id, "error", err)
		}
		return nil
	}) {
		k.busy.Delete(id)
	}
}

// fail ends a task, unless it has changed since it was judged.
func (k *keeper) fail(ctx context.Context, judged *record, failure *events.Error) error {
	_, err := k.end(ctx, judged.ID, events.TaskFailed, failure, func(r *record) bool { return r.Version == judged.Version })
	return err
}

// failIfGone asks the leader first, since this worker may not have heard of a new server yet.
func (k *keeper) failIfGone(ctx context.Context, r *record) error {
	servers := map[events.Key]*events.Record{}
	for _, key := range []events.Key{r.Home, r.Key} {
		stored, err := k.records.Store.Records.Read(ctx, key)
		if err != nil {
			return err
		}
		servers[key] = stored.Record
	}
	if failure := gone(r, func(key events.Key) *events.Record { return servers[key] }); failure != nil {
		return k.fail(ctx, r, failure)
	}
	return nil
}

// gone returns why a task's server will never take it, or nil.
func gone(r *record, find func(events.Key) *events.Record) *events.Error {
	home, at := find(r.Home), find(r.Key)
	switch {
	case home == nil || home.Removed || home.UID != r.UID:
		return events.Errorf(events.UnknownServer, "server %q was removed", r.Server)
	case !home.Runs():
		return rpc.ErrDown(home)
	case !r.Replica && (at == nil || !at.Runs()):
		return events.Errorf(events.Unavailable, "the caller's instance of server %q has ended", r.Server)
	}
	return nil
}
