package roster

import (
	"slices"
	"testing"

	"github.com/toolberth/toolberth/events"
)

func tick(r *Roster, n int, frozen bool) (died bool) {
	for range n {
		died = r.Tick(frozen) || died
	}
	return died
}

func TestAWorkerIsDeadAfterSixTicksOfSilenceAndCanReturn(t *testing.T) {
	var r Roster
	if w := (events.Worker{ID: "a"}); !r.Hear(w) || r.Hear(w) {
		t.Error("the first beat, and only the first, is a change")
	}
	if tick(&r, 5, false) || !r.Beating("a") {
		t.Error("it died early")
	}
	if !r.Tick(false) || !r.Dead("a") || r.Left("a") || len(r.Live()) != 0 {
		t.Error("the sixth tick did not make it dead, and only that")
	}
	if !r.Hear(events.Worker{ID: "a"}) || r.Dead("a") || len(r.Live()) != 1 {
		t.Error("a new beat did not bring it back")
	}
	if !r.Hear(events.Worker{ID: "a", Draining: true}) {
		t.Error("draining is a change")
	}
}

func TestNobodyDiesWhileTheRosterIsFrozen(t *testing.T) {
	var r Roster
	r.Hear(events.Worker{ID: "back"})
	r.Hear(events.Worker{ID: "lost"})
	if tick(&r, 100, true) {
		t.Error("a worker died")
	}
	r.Hear(events.Worker{ID: "back"})
	if !r.Tick(false) || r.Dead("back") || !r.Dead("lost") {
		t.Errorf("after the thaw the live workers are %+v", r.Live())
	}
}

func TestAWorkerThatLeftStaysGoneAndIsForgottenInTime(t *testing.T) {
	var r Roster
	r.Hear(events.Worker{ID: "a", Gone: true})
	if r.Hear(events.Worker{ID: "a"}) || !r.Dead("a") || !r.Left("a") {
		t.Error("a late beat brought it back")
	}
	if tick(&r, forgetTicks+1, false); len(r.peers) != 0 {
		t.Errorf("the roster still has %v", r.peers)
	}
}

func TestAWorkerNeverHeardOfGetsItsFullTime(t *testing.T) {
	var r Roster
	tick(&r, 100, false)
	if r.Dead("a") || r.Beating("a") || tick(&r, 5, false) || !r.Tick(false) || !r.Dead("a") {
		t.Error("it was not presumed to live for exactly six ticks")
	}
}

func TestAWorkerOfAnotherStoreOwnsNothingOfOurs(t *testing.T) {
	var r Roster
	beat := func(late string) {
		for id, store := range map[string]string{"released": "", "ours": "A", "other": "B", "late": late} {
			r.Hear(events.Worker{ID: id, Store: store})
		}
	}
	live := func(want ...string) {
		t.Helper()
		var got []string
		for _, w := range r.Live() {
			got = append(got, w.ID)
		}
		if !slices.Equal(got, want) {
			t.Errorf("the live workers are %q, want %q", got, want)
		}
	}
	beat("B")
	r.SetStore("A")
	live("ours", "released")
	for range MissedBeats - 1 {
		r.Tick(false)
		beat("B")
	}
	if r.Dead("late") || !r.Hear(events.Worker{ID: "late", Store: "A"}) {
		t.Error("a worker had no time to notice a wipe, or that it did is no change")
	}
	r.Tick(false)
	beat("A")
	live("late", "ours", "released")
	if !r.Dead("other") || r.Hear(events.Worker{ID: "other", Store: "B"}) {
		t.Error("the beats of another store's worker keep it alive")
	}
}
