package dashboard

import (
	"context"
	"strconv"

	"github.com/toolberth/toolberth/events"
)

// history lists the revisions that are kept, newest first.
func history(r request) (any, error) {
	ctx, cancel := context.WithTimeout(r.Context(), actTimeout)
	defer cancel()
	kept, err := r.client.History(ctx, r.server.Name())
	view, shown := r.server.Record().View, make([]event, len(kept))
	for i := range kept {
		shown[i] = r.viewer.event(&kept[i], view)
	}
	return shown, err
}

// revisionDiff compares two revisions. Revision 0 is the empty catalog.
func revisionDiff(r request) (any, error) {
	var sides [2]*events.Catalog
	for i, name := range []string{"from", "to"} {
		revision, err := strconv.ParseUint(r.param(name), 10, 64)
		if err != nil {
			return nil, events.Errorf(events.BadRequest, "%q must be a revision's number, and is %q", name, r.param(name))
		}
		if sides[i], err = r.catalogAt(revision); err != nil {
			return nil, err
		}
	}
	d, _ := r.compare(sides[0], sides[1])
	return d, nil
}

func (r request) catalogAt(revision uint64) (*events.Catalog, error) {
	if revision == 0 {
		return new(events.Catalog), nil
	}
	ctx, cancel := context.WithTimeout(r.Context(), askTimeout)
	defer cancel()
	return r.client.CatalogAt(ctx, r.server.Name(), revision)
}

// review is a held change as it is put to an admin.
type review struct {
	diff
	Digest string `json:"digest"`
	// Hidden says that it also touches tools that the admin's token does not cover.
	Hidden bool `json:"hidden,omitempty"`
}

func held(r request) (any, error) { return r.review() }

func (r request) review() (review, error) {
	ctx, cancel := context.WithTimeout(r.Context(), actTimeout)
	defer cancel()
	h, err := r.client.Held(ctx, r.server.Name(), r.param("caller"))
	if err != nil {
		return review{}, err
	}
	d, hidden := r.compare(h.Approved, h.Candidate)
	return review{d, h.Digest, hidden}, nil
}

type diff struct {
	Changes []change `json:"changes"`
}

type change struct {
	events.Change
	// Description is that of an added definition, which has no details.
	Description string `json:"description,omitempty"`
	// Definition is the whole new one, since what is approved must all be readable.
	Definition string `json:"definition,omitempty"`
}

// compare returns the changes that the viewer may see, and whether there are others.
func (r request) compare(before, after *events.Catalog) (d diff, hidden bool) {
	type key struct {
		kind events.Kind
		name string
	}
	definitions := map[key]events.Definition{}
	for _, kind := range kinds {
		for _, definition := range *after.Of(kind) {
			definitions[key{kind, definition.Name}] = definition
		}
	}
	view := r.server.Record().View
	d.Changes = []change{}
	for _, c := range events.Compare(before, after).Changes {
		if c.Kind == events.Tool && !r.viewer.knowsTool(r.server.Name(), view, c.Name) {
			hidden = true
			continue
		}
		definition := definitions[key{c.Kind, c.Name}]
		shown := change{Change: c, Definition: indent([]byte(definition.JSON))}
		if c.Op == events.Added {
			shown.Description = definition.Description()
		}
		d.Changes = append(d.Changes, shown)
	}
	return d, hidden
}
