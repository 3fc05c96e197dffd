package admin

import (
	"context"
	"slices"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/toolset"
)

// ToMeasure returns the sets whose cost the caller is told: the valid ones, or the one that
// it was narrowed to. They are whole, and so not for showing.
func (t Toolsets) ToMeasure(ctx context.Context) ([]*toolset.Set, error) {
	if err := authorize(t.caller, access.See, access.Target{}); err != nil {
		return nil, err
	}
	sets, err := t.sets.List(ctx)
	picked := t.caller.Picked()
	return slices.DeleteFunc(sets, func(s *toolset.Set) bool { return s.Invalid != "" || picked != "" && s.Name != picked }), err
}
