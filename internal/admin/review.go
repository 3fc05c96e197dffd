package admin

import (
	"slices"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
)

// Update is what a revision did, as people are told it: a definition that is withdrawn
// until its change is approved is held, and not removed.
type Update struct {
	Added    []string `json:"added,omitempty"`
	Changed  []string `json:"changed,omitempty"`
	Removed  []string `json:"removed,omitempty"`
	More     int      `json:"more,omitempty"`
	Breaking bool     `json:"breaking,omitempty"`
	// Held names the definitions that this very revision withdrew.
	Held       []string `json:"held,omitempty"`
	Restored   []string `json:"restored,omitempty"`
	ApprovedBy string   `json:"approvedBy,omitempty"`
}

// UpdateOf returns the update that an event tells of.
func UpdateOf(e *events.Event) Update {
	v := e.Review
	if v == nil {
		return Update{Added: e.Added, Changed: e.Changed, Removed: e.Removed, More: e.More, Breaking: e.Breaking}
	}
	u := Update{Added: v.Added, Changed: v.Changed, Removed: v.Removed, More: v.More, Breaking: v.Breaking, Restored: v.Restored, ApprovedBy: v.ApprovedBy}
	for _, h := range v.Held {
		if h.Revision+1 == e.Revision {
			u.Held = append(u.Held, h.Name)
		}
	}
	return u
}

// keptHistory is the events of the revisions that are kept, newest first.
type keptHistory []events.Event

func (h keptHistory) event(revision uint64) *events.Event {
	if i := slices.IndexFunc(h, func(e events.Event) bool { return e.Revision == revision }); i >= 0 {
		return &h[i]
	}
	return nil
}

func (h keptHistory) held(revision uint64) []events.HeldDefinition {
	return registry.HeldIn(h.event(revision))
}

// approvers names those who approved the revisions after one, up to another.
func (h keptHistory) approvers(from, to uint64) (names []string) {
	for _, e := range slices.Backward(h) {
		if by := UpdateOf(&e).ApprovedBy; by != "" && from < e.Revision && e.Revision <= to && !slices.Contains(names, by) {
			names = append(names, by)
		}
	}
	return names
}
