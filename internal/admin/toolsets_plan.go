package admin

import (
	"maps"
	"slices"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/toolset"
)

// ToolsetKind is the [Applied.Kind] of a tool set.
const ToolsetKind = "toolset"

// toolsetStep is what an apply does to one tool set.
type toolsetStep struct {
	set    toolset.Set
	old    *toolset.Set // may be nil
	action client.Action
}

// planToolsets returns a step for each wanted set, and then for those that are pruned.
func planToolsets(stored []*toolset.Set, wanted []toolset.Set, o client.ApplyOptions) (steps []toolsetStep, err error) {
	others := map[string]*toolset.Set{}
	for _, set := range stored {
		others[set.Name] = set
	}
	for _, set := range wanted {
		if err := toolset.CheckName(set.Name); err != nil {
			return nil, events.Errorf(events.BadRequest, "%v", err)
		}
		if err := set.Check(); err != nil {
			set.Servers, set.Invalid = nil, err.Error()
		}
		set.Source = o.Source
		step := toolsetStep{set, others[set.Name], client.Updated}
		if step.old == nil {
			step.action = client.Added
		} else if step.old.Equal(&set) {
			step.action = client.Unchanged
		}
		steps = append(steps, step)
		delete(others, set.Name)
	}
	for _, set := range stored {
		if o.Prune && others[set.Name] != nil && set.Source == o.Source {
			steps = append(steps, toolsetStep{set: toolset.Set{Name: set.Name}, action: client.Pruned})
			delete(others, set.Name)
		}
	}
	if n := len(wanted) + len(others); n > toolset.MaxSets {
		return nil, events.Errorf(events.TooLarge, "the tenant would have %d tool sets, and the limit is %d; none was changed", n, toolset.MaxSets)
	}
	return steps, nil
}

// outcome describes a step. For a dry run it names the servers whose lists would change.
func (s toolsetStep) outcome(dryRun bool) Applied {
	a := Applied{Applied: client.Applied{Name: s.set.Name, Action: s.action}, Kind: ToolsetKind, Invalid: s.set.Invalid}
	if s.old == nil {
		return a
	}
	if s.old.Source != s.set.Source {
		a.TakenOver, a.PreviousSource = true, s.old.Source
	}
	if dryRun {
		servers := slices.AppendSeq(slices.Collect(maps.Keys(s.old.Servers)), maps.Keys(s.set.Servers))
		slices.Sort(servers)
		a.Changes = slices.DeleteFunc(slices.Compact(servers), func(key string) bool { return slices.Equal(s.old.Servers[key], s.set.Servers[key]) })
	}
	return a
}
