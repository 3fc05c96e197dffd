package store

import (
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
