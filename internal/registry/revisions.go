package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
)

// ReadRevision returns the event of one of a record's revisions, or nil if it is not kept.
func ReadRevision(ctx context.Context, bodies store.Bodies, r *events.Record, revision uint64) (*events.Event, error) {
	// The newest reach the index just after the record.
	if i := slices.IndexFunc(r.Events, func(e events.Event) bool {
		return e.Type == events.CatalogUpdated && e.UID == r.UID && e.Revision == revision
	}); i >= 0 {
		return &r.Clone().Events[i], nil
	}
	entry, err := bodies.Get(ctx, store.IndexKey(r, revision))
	if err != nil || entry.Value == nil {
		return nil, err
	}
	e := new(events.Event)
	if err := json.Unmarshal(entry.Value, e); err != nil {
		return nil, fmt.Errorf("reading revision %d of %q: %w: %w", revision, r.Name, store.ErrMalformed, err)
	}
	return e, nil
}

// Revision is a published catalog, and the definitions that it lacks while changes to them await approval.
type Revision struct {
	Catalog *events.Catalog
	Held    []events.HeldDefinition
}

// HeldIn returns the definitions that were held in the revision of an event, which may be nil.
func HeldIn(e *events.Event) []events.HeldDefinition {
	if e == nil || e.Review == nil {
		return nil
	}
	return e.Review.Held
}

// CatalogReader returns the catalog of a revision, or nil if it is not kept.
type CatalogReader func(revision uint64) (*events.Catalog, error)

// CompareRevisions is [events.Compare] with each held definition counted as it was last published.
// It also returns the newer catalog as it was compared. Only published text is ever read.
func CompareRevisions(before, after Revision, read CatalogReader) (events.Diff, *events.Catalog, error) {
	was, err := before.withHeld(read)
	if err != nil {
		return events.Diff{}, nil, err
	}
	is, err := after.withHeld(read)
	if err != nil {
		return events.Diff{}, nil, err
	}
	diff := events.Compare(was, is)
	differs := map[definitionKey]bool{}
	for _, c := range diff.Changes {
		differs[definitionKey{c.Kind, c.Name}] = true
	}
	for _, h := range after.Held {
		if !slices.Contains(before.Held, h) {
			diff.Changes = append(diff.Changes, events.Change{Kind: h.Kind, Name: h.Name, Op: events.HeldBack})
		}
	}
	for _, h := range before.Held {
		if _, back := find(after.Catalog, h); back && !differs[definitionKey{h.Kind, h.Name}] {
			diff.Changes = append(diff.Changes, events.Change{Kind: h.Kind, Name: h.Name, Op: events.Restored})
		}
	}
	return diff, is, nil
}

type definitionKey struct {
	kind events.Kind
	name string
}

// withHeld returns the catalog with the held definitions, as far as their revisions are kept.
func (r Revision) withHeld(read CatalogReader) (*events.Catalog, error) {
	whole, earlier := *r.Catalog, map[uint64]*events.Catalog{}
	for _, h := range r.Held {
		if _, known := earlier[h.Revision]; !known {
			c, err := read(h.Revision)
			if err != nil {
				return nil, err
			}
			earlier[h.Revision] = c
		}
		if d, ok := find(earlier[h.Revision], h); ok {
			*whole.Of(h.Kind) = append(slices.Clip(*whole.Of(h.Kind)), d)
		}
	}
	return &whole, nil
}

func find(c *events.Catalog, h events.HeldDefinition) (events.Definition, bool) {
	if c == nil || !slices.Contains([]events.Kind{events.Tool, events.Prompt, events.Resource, events.Template}, h.Kind) {
		return events.Definition{}, false
	}
	for _, d := range *c.Of(h.Kind) {
		if d.Name == h.Name {
			return d, true
		}
	}
	return events.Definition{}, false
}
