//go:build chaos && unix

package chaos_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/toolberth/toolberth/events"
)

// rule is a way in which a fleet can go wrong.
type rule string

const (
	revisionWentBack rule = "a revision went back or was reused"
	lateWrite        rule = "a replaced owner wrote"
	eventMissing     rule = "an event is missing or out of order"
	ranTwice         rule = "a call ran twice"
	wrongOutcome     rule = "a call's outcome was misreported"
	removedReturned  rule = "a removed server returned"
	registrationLost rule = "a registration was lost"
	jobLost          rule = "a job was lost"
	twoChildren      rule = "an exclusive server ran twice"
	notOneConnection rule = "a server has not one connection"
	watcherWrong     rule = "a watcher differs from the truth"
	notSettled       rule = "the fleet did not settle"
	silentShortage   rule = "a shortage was not told"
	notHealed        rule = "a shortage outlasted its cause"
	reserveTaken     rule = "clients took the store's descriptors"
	provedLittle     rule = "the run proves too little"
)

type violation struct {
	rule   rule
	detail string
}

func (v violation) String() string { return fmt.Sprintf("violation: %s: %s", v.rule, v.detail) }

type violations []violation

func (v *violations) add(r rule, format string, args ...any) {
	*v = append(*v, violation{r, fmt.Sprintf(format, args...)})
}

// check reads the whole history. The fleet must have settled, and the events have
// been read since.
func (h *history) check() []violation {
	h.mu.Lock()
	defer h.mu.Unlock()
	found := slices.Concat(checkSightings("the store", h.stored), h.checkWriters(), h.checkEvents(), h.checkHeard(), h.checkCalls(), h.checkTasks(), h.checkHeld(), h.checkStarts())
	for i, seen := range h.watched {
		found = append(found, checkSightings(fmt.Sprint("watcher ", i), seen)...)
	}
	return found
}

// checkSightings checks that what one reader saw only ever moved forward.
func checkSightings(who string, sightings []sighting) (found violations) {
	last, listed, gone := map[string]*events.Record{}, map[string]*events.Record{}, map[string]bool{}
	for _, s := range sightings {
		r, before := s.record, last[s.name]
		if before != nil && (r == nil || r.UID != before.UID) {
			gone[before.UID] = true
		}
		if last[s.name] = r; r == nil {
			continue
		}
		if gone[r.UID] && !r.Removed {
			found.add(removedReturned, "%s saw %s as %s", who, s.name, brief(r))
		}
		if gone[r.UID] = gone[r.UID] || r.Removed; r.Catalog == nil {
			continue
		}
		if old := listed[s.name]; old != nil && (r.Revision < old.Revision ||
			r.Revision == old.Revision && (r.UID != old.UID || r.Catalog.Digest != old.Catalog.Digest)) {
			found.add(revisionWentBack, "%s saw %s go from %s to %s", who, s.name, brief(old), brief(r))
		}
		listed[s.name] = r
	}
	return found
}

// checkWriters checks that each catalog was stored in the epoch that published it.
func (h *history) checkWriters() (found violations) {
	last := map[string]*events.Record{}
	for _, s := range h.stored {
		r := s.record
		if r == nil {
			continue
		}
		if old := last[r.UID]; old != nil && (r.Epoch < old.Epoch || r.Epoch == old.Epoch && r.Owner != old.Owner) {
			found.add(lateWrite, "%s went from %s to %s", s.name, brief(old), brief(r))
		} else if old != nil && r.Catalog != nil && (old.Catalog == nil || old.Catalog.Body != r.Catalog.Body) && bodyEpoch(r) < old.Epoch {
			found.add(lateWrite, "%s got a catalog from epoch %d after %s", s.name, bodyEpoch(r), brief(old))
		}
		last[r.UID] = r
	}
	return found
}

// bodyEpoch reads the epoch in the key of a record's catalog.
func bodyEpoch(r *events.Record) (epoch uint64) {
	var revision uint64
	_, _ = fmt.Sscanf(r.Catalog.Body.Key, string(r.Key())+"."+r.UID+".%d.%d-", &revision, &epoch) // 0 fails the check
	return epoch
}

// checkEvents checks that the stream has every committed event, in order.
func (h *history) checkEvents() (found violations) {
	byID, removes := map[string]events.Event{}, map[string]int{}
	seq, revision, removed := map[string]uint64{}, map[string]uint64{}, map[string]bool{}
	for _, e := range h.events {
		if e.Task != "" {
			continue // these are not counted, and checkTasks looks at them
		}
		if first, repeat := byID[e.ID]; repeat {
			if first.Type != e.Type || !first.Time.Equal(e.Time) {
				found.add(eventMissing, "%s of %s names two events", e.ID, e.Server)
			}
			continue
		}
		if seq[e.UID] != 0 && e.Seq != seq[e.UID]+1 {
			found.add(eventMissing, "event %d of %s follows %s-%d", e.Seq, e.Server, e.UID, seq[e.UID])
		}
		if removed[e.UID] {
			found.add(removedReturned, "%s has event %s after its removal", e.Server, e.ID)
		}
		switch byID[e.ID], seq[e.UID] = e.Event, e.Seq; e.Type {
		case events.Removed:
			removed[e.UID] = true
			removes[e.Server]++
		case events.CatalogUpdated:
			if e.Revision <= revision[e.Server] {
				found.add(revisionWentBack, "event %s of %s has revision %d after %d", e.ID, e.Server, e.Revision, revision[e.Server])
			}
			revision[e.Server] = e.Revision
		}
	}
	for _, s := range h.stored {
		for _, e := range s.committed() {
			if _, ok := byID[e.ID]; !ok && !e.Time.After(h.readAt) {
				byID[e.ID] = e // report it once
				found.add(eventMissing, "%s (%s of %s) was committed, and is not in the stream", e.ID, e.Type, e.Server)
			}
		}
	}
	for name, count := range h.removes {
		if removes[name] != count {
			found.add(eventMissing, "%s was removed %d times, and has %d such events", name, count, removes[name])
		}
	}
	return found
}

func (s sighting) committed() []events.Event {
	if s.record == nil || ofReplica(string(s.record.Key())) {
		return nil
	}
	return s.record.Events
}

// checkHeard checks that every watcher of events got the stream as it is.
func (h *history) checkHeard() (found violations) {
	for w, heard := range h.heard {
		for i, e := range h.events {
			if i >= len(heard) || heard[i].ID != e.ID {
				found.add(watcherWrong, "watcher %d did not get %s as event %d of %d; it has %d", w, e.ID, i+1, len(h.events), len(heard))
				break
			}
		}
	}
	return found
}

func (h *history) checkCalls() (found violations) {
	for _, c := range h.calls {
		switch runs := c.runs(); {
		case runs > 1:
			found.add(ranTwice, "call %s to %s ran %d times, and returned %v", c.id, c.server, runs, c.err)
		case runs == 0 && c.err == nil, runs == 1 && c.notRun():
			found.add(wrongOutcome, "call %s to %s ran %d times, and returned %v", c.id, c.server, runs, c.err)
		}
	}
	return found
}

// checkStarts excuses a second child only while a worker is paused or just
// resumed: a stopped process cannot stop its children.
func (h *history) checkStarts() (found violations) {
	for _, s := range h.starts {
		if s.children > 1 && !slices.ContainsFunc(h.pauses, func(p *pause) bool {
			return s.time.After(p.from) && s.time.Before(p.to.Add(2*time.Second))
		}) {
			found.add(twoChildren, "%s had %d children at %s", s.server, s.children, s.time.Format(time.RFC3339Nano))
		}
	}
	return found
}

// checkCoverage fails a run in which the fleet was safe by doing nothing.
func (h *history) checkCoverage() (found violations) {
	if n := h.tally(); n.answered < n.notRun+n.unknown || n.tasks.completed <= n.tasks.notRun+n.tasks.unknown || n.held.ran == 0 || n.owners == 0 || n.removes == 0 {
		found.add(provedLittle, "%+v", n)
	}
	return found
}
