package events

import "slices"

// Review is what a revision means under drift: hold. A definition that changes is withdrawn
// until it is approved, so the event itself tells of a removal and later of an addition.
type Review struct {
	// Held has the definitions that the revision lacks only because a change to them awaits
	// approval. It never names a new one. A very long list is cut short.
	Held []HeldDefinition `json:"held,omitempty"`
	// ApprovedBy names who approved the change that the revision publishes.
	ApprovedBy string `json:"approvedBy,omitempty"`
	// Restored names the tools that were held, and are back as they were.
	Restored []string `json:"restored,omitempty"`
	// These are as in [Event], with each held definition counted as it was last published.
	Added    []string `json:"added,omitempty"`
	Changed  []string `json:"changed,omitempty"`
	Removed  []string `json:"removed,omitempty"`
	More     int      `json:"more,omitempty"`
	Breaking bool     `json:"breaking,omitempty"`
}

// HeldDefinition names a definition that is withdrawn while a change to it awaits approval.
type HeldDefinition struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
	// Revision is the last that had it.
	Revision uint64 `json:"revision"`
}

func (r *Review) clone() *Review {
	if r == nil {
		return nil
	}
	c := *r
	c.Held, c.Restored = slices.Clone(r.Held), slices.Clone(r.Restored)
	c.Added, c.Changed, c.Removed = slices.Clone(r.Added), slices.Clone(r.Changed), slices.Clone(r.Removed)
	return &c
}
