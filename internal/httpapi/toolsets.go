package httpapi

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/toolset"
)

// ApplyToolsets is some tool sets to store.
type ApplyToolsets struct {
	Toolsets map[string]map[string][]string `json:"toolsets" jsonschema:"As in a config file: by name, and then by glob of servers, globs of tools. One that starts with ! excludes"`
	Invalid  map[string]string              `json:"invalid,omitempty" jsonschema:"Why some of them could not be read, as the command line says. Those allow nothing"`
	Source   string                         `json:"source,omitempty" jsonschema:"What applies them, such as a repository's name"`
	Prune    bool                           `json:"prune,omitempty" jsonschema:"Remove the other tool sets of this source"`
	DryRun   bool                           `json:"dryRun,omitempty" jsonschema:"Say what would change, and change nothing"`
}

func (x *exchange) toolsets() admin.Toolsets {
	return admin.NewToolsets(x.caller, x.Store, x.Key, x.Logger)
}

// pickToolset narrows the caller to the set that the query names, if any.
func (x *exchange) pickToolset(ctx context.Context) error {
	if x.query.Has("toolset") {
		narrowed, err := x.toolsets().Narrow(ctx, x.query.Get("toolset"))
		if err != nil {
			return err
		}
		x.caller = narrowed
	}
	return nil
}

func listToolsets(ctx context.Context, x *exchange) error {
	sets, err := x.toolsets().List(ctx, x.client.Snapshot())
	return replyList(ctx, x, sets, err)
}

func applyToolsets(ctx context.Context, x *exchange) error {
	body, err := decode[ApplyToolsets](ctx, x, maxApplyBytes)
	switch {
	case err != nil:
		return err
	case body.Toolsets == nil: // or a prune would remove them all
		return badRequest(`give the tool sets in "toolsets"`)
	case body.Prune && body.Source == "":
		return badRequest(`"prune" needs the "source" whose tool sets it removes`)
	}
	var sets []toolset.Set
	for _, name := range slices.Sorted(maps.Keys(body.Toolsets)) {
		set := toolset.Set{Name: name, Servers: body.Toolsets[name], Invalid: body.Invalid[name]}
		if err := set.Check(); err != nil {
			return badRequest("nothing was changed, for tool set %.100q: %v", name, err)
		}
		sets = append(sets, set)
	}
	outcomes, err := x.toolsets().Apply(ctx, sets, client.ApplyOptions{Source: cmp.Or(body.Source, defaultSource), Prune: body.Prune, DryRun: body.DryRun})
	if err != nil && outcomes != nil {
		return events.Errorf(events.OutcomeUnknown, "not every tool set was stored, so apply again: %v", err)
	} else if err != nil {
		return err
	}
	return x.reply(http.StatusOK, showApplied(outcomes))
}

func removeToolset(ctx context.Context, x *exchange) error {
	if err := x.toolsets().Remove(ctx, x.r.PathValue("toolset")); err != nil {
		return err
	}
	return x.replyNothing(http.StatusNoContent)
}
