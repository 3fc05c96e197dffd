package tasks

import (
	"errors"
	"testing"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/testkit/goldentest"
	"github.com/toolberth/toolberth/workers/internal/calls"
)

func TestARecordKeepsItsFormat(t *testing.T) { goldentest.Pin[record](t, "record") }

func TestATTLHasADefaultAndAMaximum(t *testing.T) {
	for asked, want := range map[time.Duration]time.Duration{0: time.Hour, -1: time.Hour, time.Second: time.Second, 1 << 62: 7 * 24 * time.Hour} {
		if got := ttlOf(events.Duration(asked)).Std(); got != want {
			t.Errorf("%v gives %v, want %v", asked, got, want)
		}
	}
}

func TestEachCallerHasCapsOnItsNumberOfTasks(t *testing.T) {
	for state, limit := range map[events.TaskState]int{events.TaskAwaitingApproval: maxUnfinished, events.TaskQueued: maxUnfinished, events.TaskCompleted: maxKept} {
		u := &usage{limit: 1 << 30, callers: map[budget.Owner]amount{}}
		r := &record{Caller: "alice", State: state}
		for range limit - 1 {
			u.replace(nil, r)
		}
		release, refusal := u.reserveTask(r.owner(), 1)
		if refusal != nil {
			t.Fatalf("the last %s task was refused: %v", state, refusal)
		}
		if _, refusal := u.reserveTask(r.owner(), 1); refusal == nil || !errors.Is(refusal, events.Busy) {
			t.Errorf("one %s task too many got %v", state, refusal)
		}
		if _, refusal := u.reserveTask(budget.Owner{Caller: "bob"}, 1); refusal != nil {
			t.Errorf("another caller got %v", refusal)
		}
		release()
		if _, refusal := u.reserveTask(r.owner(), 1); refusal != nil {
			t.Errorf("with room again it got %v", refusal)
		}
	}
}

func TestNoTaskWaitsForEver(t *testing.T) {
	for name, c := range map[string]struct {
		record  record
		unowned bool
		limit   time.Duration
		want    events.Code
	}{
		"for an owner":  {record{State: events.TaskQueued}, true, calls.TaskOutageLimit, events.Unavailable},
		"for its turn":  {record{State: events.TaskQueued}, false, calls.TaskTimeLimit, events.Busy},
		"for an answer": {record{State: events.TaskInputRequired, Round: 1}, false, answerLimit, events.OutcomeUnknown},
	} {
		began, unowned := time.Now(), time.Time{}
		c.record.Updated = began
		if c.unowned {
			unowned = began
		}
		if failure := overdue(&c.record, unowned, began.Add(c.limit)); failure != nil {
			t.Errorf("waiting %s, it ended early: %v", name, failure)
		}
		if failure := overdue(&c.record, unowned, began.Add(c.limit+time.Second)); failure == nil || failure.Code != c.want {
			t.Errorf("waiting %s, it has %v past its limit", name, failure)
		}
	}
}
