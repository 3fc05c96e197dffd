package reconcile

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// heldOverhead is about what a held definition takes in an event, beside its name.
const heldOverhead = 40

// review says what the revision after the record's means under drift: hold, or returns nil if
// its event says all. The record's catalog is before, which is nil after a change of identity.
func review(ctx context.Context, s *store.Store, r *events.Record, before *events.Catalog, o offered) (*events.Review, error) {
	if r.Private != nil || before == nil && !r.Hold {
		return nil, nil
	}
	kept := keptRevisions{s.Bodies, r}
	last, err := kept.event(ctx, r.Revision)
	if err != nil || !r.Hold && len(registry.HeldIn(last)) == 0 {
		return nil, err
	}
	read := func(revision uint64) (*events.Catalog, error) { return kept.catalog(ctx, revision) }
	if before == nil {
		if before, err = read(r.Revision); before == nil {
			return nil, err
		}
	}
	room := store.ChunkSize(s.Conn) / 32 // a record, with its events, is one message
	was := registry.Revision{Catalog: before, Held: registry.HeldIn(last)}
	is := registry.Revision{Catalog: o.catalog, Held: stillHeld(was, r.Revision, o.held, room)}
	diff, _, err := registry.CompareRevisions(was, is, read)
	if err != nil {
		return nil, err
	}
	update := updateEvent(diff, min(room, maxEventNameBytes))
	v := &events.Review{
		Held: is.Held, Restored: diff.Names(events.Tool, events.Restored),
		Added: update.Added, Changed: update.Changed, Removed: update.Removed, More: update.More, Breaking: update.Breaking,
	}
	if slices.ContainsFunc(diff.Changes, func(c events.Change) bool { return c.Op == events.Added || c.Op == events.Changed }) {
		v.ApprovedBy = o.approval.by
	}
	if len(was.Held)+len(is.Held) == 0 && v.ApprovedBy == "" {
		return nil, nil
	}
	return v, nil
}

// stillHeld returns those of the held definitions that were published at or before a revision, as many as fit.
// The others are new, and even their names await approval.
func stillHeld(was registry.Revision, revision uint64, held map[owned.Name]bool, room int) (published []events.HeldDefinition) {
	add := func(h events.HeldDefinition) {
		if size := len(h.Name) + heldOverhead; held[owned.Name{Kind: h.Kind, Name: h.Name}] && size <= room {
			room -= size
			h.Name = strings.Clone(h.Name)
			published = append(published, h)
		}
	}
	for _, h := range was.Held {
		add(h)
	}
	for _, kind := range []events.Kind{events.Tool, events.Prompt, events.Resource, events.Template} {
		for _, d := range *was.Catalog.Of(kind) {
			add(events.HeldDefinition{Kind: kind, Name: d.Name, Revision: revision})
		}
	}
	return published
}

// keptRevisions reads a record's history through an outage. What is lost or damaged is nil.
type keptRevisions struct {
	bodies store.Bodies
	record *events.Record
}

func (k keptRevisions) event(ctx context.Context, revision uint64) (e *events.Event, err error) {
	err = store.Retry(ctx, func() (err error) {
		e, err = registry.ReadRevision(ctx, k.bodies, k.record, revision)
		if errors.Is(err, store.ErrMalformed) {
			return nil
		}
		return err
	})
	return e, err
}

func (k keptRevisions) catalog(ctx context.Context, revision uint64) (*events.Catalog, error) {
	e, err := k.event(ctx, revision)
	if e == nil || e.Body == nil {
		return nil, err
	}
	return owned.ReadPublished(ctx, k.bodies, &events.Record{Catalog: &events.Manifest{Body: *e.Body}})
}
