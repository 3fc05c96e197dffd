package placement

import (
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// families has the keys of the private records, by what they count against.
type families map[events.Key]map[events.Key]bool

// familyOf returns what a private record counts against: an instance against its
// server, and an on-demand server against its tenant.
func familyOf(r *events.Record) events.Key {
	if owned.OnDemand(r) {
		return events.KeyOf(r.Tenant, "")
	}
	return events.KeyOf(r.Tenant, r.Name)
}

// update follows a key's change from one record to another. Either may be nil.
func (f families) update(key events.Key, old, r *events.Record) {
	if old != nil && old.Private != nil {
		family := familyOf(old)
		delete(f[family], key)
		if len(f[family]) == 0 {
			delete(f, family)
		}
	}
	if r != nil && r.Private != nil && !r.Removed {
		family := familyOf(r)
		if f[family] == nil {
			f[family] = map[events.Key]bool{}
		}
		f[family][key] = true
	}
}

// Reserve counts a private record that is about to be made, unless its family has
// limit members. Until the mirror has the record, only this worker knows of it.
func (t *Table[S]) Reserve(r *events.Record, limit int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if members := t.families[familyOf(r)]; !members[r.Key()] && len(members) >= limit {
		return false
	}
	t.families.update(r.Key(), nil, r)
	return true
}

// Unreserve undoes Reserve for a record that was not made.
func (t *Table[S]) Unreserve(r *events.Record) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e := t.entries[r.Key()]; e == nil || e.stored.Record.Removed {
		t.families.update(r.Key(), r, nil)
	}
}
