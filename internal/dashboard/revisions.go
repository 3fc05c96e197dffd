package dashboard

import (
	"context"
	"strconv"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/admin"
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
	var sides [2]uint64
	for i, name := range []string{"from", "to"} {
		revision, err := strconv.ParseUint(r.param(name), 10, 64)
		if err != nil {
			return nil, events.Errorf(events.BadRequest, "%q must be a revision's number, and is %q", name, r.param(name))
		}
		sides[i] = revision
	}
	ctx, cancel := context.WithTimeout(r.Context(), 2*askTimeout)
	defer cancel()
	c, err := r.revisions().Compare(ctx, sides[0], sides[1])
	if err != nil {
		return nil, err
	}
	return newDiff(c), nil
}

// held gives a held change as it is put to an admin.
func held(r request) (any, error) {
	ctx, cancel := context.WithTimeout(r.Context(), actTimeout)
	defer cancel()
	c, err := r.revisions().Held(ctx, r.param("caller"))
	if err != nil {
		return nil, err
	}
	return struct {
		diff
		Digest string `json:"digest"`
		// Hidden says that it also touches tools that the admin's token does not cover.
		Hidden bool `json:"hidden,omitempty"`
	}{newDiff(c), c.Digest, c.Hidden}, nil
}

type diff struct {
	Changes           []change `json:"changes"`
	CallersIncomplete bool     `json:"callersIncomplete,omitempty"`
	ApprovedBy        []string `json:"approvedBy,omitempty"`
}

type change struct {
	events.Change
	// Words has the words of each long value that changed, by the index of its detail.
	Words map[int]words `json:"words,omitempty"`
	// Description is that of an added definition, which has no details.
	Description string `json:"description,omitempty"`
	// Definition is the whole new one, since what is approved must all be readable.
	Definition string `json:"definition,omitempty"`
	// Callers are those who used the tool.
	Callers []client.ToolUse `json:"callers,omitempty"`
}

type words struct {
	Subject string       `json:"subject"`
	Spans   []admin.Span `json:"spans"`
}

func newDiff(comparison *admin.Comparison) diff {
	d := diff{Changes: []change{}, CallersIncomplete: comparison.CallersIncomplete, ApprovedBy: comparison.ApprovedBy}
	for _, c := range comparison.Changes {
		definition, _ := comparison.Definition(c) // a removal leaves none
		shown := change{Change: c, Definition: indent([]byte(definition.JSON)), Callers: comparison.CallersOf(c)}
		if c.Op == events.Added {
			shown.Description = definition.Description()
		}
		shown.Edits, shown.Words = nil, map[int]words{}
		for _, edit := range c.Edits {
			shown.Words[edit.Detail] = words{edit.Subject, admin.CompareWords(edit.Was, edit.Is)}
		}
		d.Changes = append(d.Changes, shown)
	}
	return d
}
