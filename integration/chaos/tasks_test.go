//go:build chaos && unix

package chaos_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
)

const (
	taskRanTwice rule = "a task ran twice"
	noOutcome    rule = "an accepted task has no outcome"
)

const (
	// outcomePatience outlasts a task's wait for a server that is down, and the longest fault.
	outcomePatience = 100 * time.Second
	// eventPatience is how long the event of a task's end may take to reach the stream.
	eventPatience = 20 * time.Second
)

// task is a call that asked to be a task, at once or after a while.
type task struct {
	call // whose error is the task's, if it was accepted
	// accepted is the task's ID, or "".
	accepted string
	outcome  events.Task
	// unfinished is how it stood when it was last seen before its end.
	unfinished events.Task
	fetching   error
}

// startTask starts a task through one watcher, and returns what fetches its outcome through
// another. One in three starts as a call, and becomes a task if it is not over soon.
func (f *fleet) startTask(random *rand.Rand, u *upstream) (finish func()) {
	id, via := fmt.Sprintf("t%x", random.Uint64()), random.IntN(watcherCount)
	req := client.ToolCall("sleep", fmt.Appendf(nil, `{"id":%q,"ms":%d}`, id, random.IntN(900)))
	req.Task = &client.TaskOptions{TTL: outcomePatience}
	if random.IntN(3) == 0 {
		req.Task.After = 300 * time.Millisecond
	}
	return func() {
		ctx, cancel := context.WithTimeout(f.t.Context(), 15*time.Second)
		defer cancel()
		result, err := f.watchers[via].client.Do(ctx, u.spec.Name, req)
		t := task{call: call{id: id, server: u.spec.Name, err: err, runs: func() int { return f.runsUnder(u.spec.Name, id) }}}
		if result.Task != nil {
			ctx, cancel := context.WithTimeout(f.t.Context(), outcomePatience)
			defer cancel()
			t.accepted = result.Task.ID
			t.outcome, t.fetching = f.watchers[(via+1)%watcherCount].client.Tasks(client.Caller{}).Wait(ctx, t.accepted, func(seen events.Task) { t.unfinished = seen })
			if t.outcome.Error != nil {
				t.err = t.outcome.Error
			}
		}
		t.ended = time.Now()
		f.history.update(func(h *history) { h.tasks = append(h.tasks, t) })
	}
}

// runsUnder counts a call's runs at every server that has had a name: one that waits for an
// owner while the name is removed and added again reaches the new server.
func (f *fleet) runsUnder(name, id string) (runs int) {
	for _, u := range slices.Concat(f.standing, f.passing[:], f.retired) {
		if u != nil && u.spec.Name == name {
			runs += u.ExecutionsOf(id)
		}
	}
	return runs
}

func (h *history) checkTasks() (found violations) {
	last := map[string]events.Type{}
	for _, e := range h.events {
		if e.Task != "" && (last[e.Task] == "" || !events.TaskState(strings.TrimPrefix(string(last[e.Task]), "task.")).Over()) {
			last[e.Task] = e.Type
		}
	}
	for _, t := range h.tasks {
		switch runs := t.runs(); {
		case runs > 1:
			found.add(taskRanTwice, "task %s (%s) of %s ran %d times, and has %v", t.accepted, t.id, t.server, runs, t.err)
		case t.fetching != nil:
			found.add(noOutcome, "task %s of %s ran %d times, was last %q at version %d, and has the last event %q: %v",
				t.accepted, t.server, runs, t.unfinished.State, t.unfinished.Version, last[t.accepted], t.fetching)
		case runs == 0 && t.err == nil, runs == 1 && t.notRun(),
			t.outcome.State == events.TaskCompleted && !strings.Contains(string(t.outcome.Result), t.id):
			found.add(wrongOutcome, "task %s (%s) of %s ran %d times, and has %s, %v", t.accepted, t.id, t.server, runs, t.outcome.Result, t.err)
		case t.accepted != "" && h.readAt.Sub(t.ended) > eventPatience && last[t.accepted] != t.outcome.State.Event():
			found.add(eventMissing, "task %s of %s is %s, and its last event is %q", t.accepted, t.server, t.outcome.State, last[t.accepted])
		}
	}
	return found
}

// taskTally counts the accepted tasks by how they ended.
type taskTally struct{ completed, notRun, unknown int }

func (n *taskTally) add(t task) {
	switch {
	case t.accepted == "" || t.fetching != nil:
	case t.err == nil:
		n.completed++
	case t.notRun():
		n.notRun++
	default:
		n.unknown++
	}
}

func (n taskTally) String() string {
	return fmt.Sprintf("%d accepted tasks (%d completed, %d not run, %d of unknown outcome)", n.completed+n.notRun+n.unknown, n.completed, n.notRun, n.unknown)
}
