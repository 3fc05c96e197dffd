package admin

import (
	"context"
	"log/slog"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/toolset"
)

// Toolsets lists, applies and removes a tenant's tool sets.
type Toolsets struct {
	caller *access.Caller
	sets   toolset.Store
	audit  auditor
}

// NewToolsets returns the tool sets of the caller's tenant.
func NewToolsets(caller *access.Caller, s *store.Store, key *seal.Key, log *slog.Logger) Toolsets {
	return Toolsets{caller, toolset.Store{State: s.State, Key: key, Tenant: caller.Tenant}, auditor{caller, s, log}}
}

// Toolset is a tool set as far as the caller may know it. One that is confined is not shown
// the globs, which may name what it cannot see, and only an admin is shown the source.
type Toolset struct {
	toolset.Set
	// Tools counts those that the caller would have with it now.
	Tools int `json:"tools"`
	// Unmatched has the globs that match nothing that is on offer.
	Unmatched []string `json:"unmatched,omitempty"`
}

// List returns the sets in order of name, with what each has of the tenant's servers.
func (t Toolsets) List(ctx context.Context, servers client.Snapshot) ([]Toolset, error) {
	if err := authorize(t.caller, access.See, access.Target{}); err != nil {
		return nil, err
	}
	sets, err := t.sets.List(ctx)
	if err != nil {
		return nil, err
	}
	toolsOf := map[string][]string{}
	for s := range servers.Servers() {
		if t.caller.May(access.See, access.Server(s.Name())) {
			var tools []string
			for tool := range Visible(t.caller, s).Tools() {
				tools = append(tools, tool.Name)
			}
			toolsOf[s.Name()] = tools
		}
	}
	shown := make([]Toolset, len(sets))
	for i, set := range sets {
		shown[i] = t.describe(set, toolsOf)
	}
	return shown, nil
}

func (t Toolsets) describe(set *toolset.Set, toolsOf map[string][]string) Toolset {
	shown := Toolset{Set: toolset.Set{Name: set.Name, Invalid: set.Invalid}}
	for server, tools := range toolsOf {
		if !set.HasServer(server) {
			continue
		}
		for _, tool := range tools {
			if set.Allows(server, tool) {
				shown.Tools++
			}
		}
	}
	if t.caller.SeesEverything() {
		shown.Servers, shown.Unmatched = set.Servers, set.Unmatched(toolsOf)
	}
	if t.caller.May(access.SeeWithheld, access.Target{}) {
		shown.Source = set.Source
	}
	return shown
}

// Narrow returns the caller within the set that has a name now.
func (t Toolsets) Narrow(ctx context.Context, name string) (*access.Caller, error) {
	set, err := t.sets.Get(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case set == nil:
		return nil, toolset.ErrUnknown(name)
	case set.Invalid != "":
		return nil, toolset.ErrInvalid(set)
	}
	return t.caller.Within(toolset.Fixed(set)), nil
}

// Remove drops a set. The tokens that name it then allow nothing.
func (t Toolsets) Remove(ctx context.Context, name string) error {
	if err := authorize(t.caller, access.Register, access.Target{}); err != nil {
		return err
	}
	switch set, err := t.sets.Get(ctx, name); {
	case err != nil:
		return err
	case set == nil:
		return events.Errorf(events.BadRequest, "%s", toolset.ErrUnknown(name).Message)
	}
	return t.write(ctx, toolsetStep{set: toolset.Set{Name: name}, action: client.Pruned})
}

// Apply stores sets, as [Servers.Apply] does servers. An invalid one is stored too, and allows
// nothing. After a failure, the outcomes so far come with the error.
func (t Toolsets) Apply(ctx context.Context, sets []toolset.Set, o client.ApplyOptions) ([]Applied, error) {
	if err := authorize(t.caller, access.Register, access.Target{}); err != nil {
		return nil, err
	}
	stored, err := t.sets.List(ctx)
	if err != nil {
		return nil, err
	}
	steps, err := planToolsets(stored, sets, o)
	if err != nil {
		return nil, err
	}
	outcomes := []Applied{}
	for _, step := range steps {
		if !o.DryRun && step.action != client.Unchanged {
			if err := t.write(ctx, step); err != nil {
				return outcomes, err
			}
		}
		outcomes = append(outcomes, step.outcome(o.DryRun))
	}
	return outcomes, nil
}

func (t Toolsets) write(ctx context.Context, step toolsetStep) (err error) {
	began, record := time.Now(), audit.Record{Act: audit.ToolsetApply, Name: step.set.Name}
	if step.action == client.Pruned {
		record.Act, err = audit.ToolsetRemove, t.sets.Remove(ctx, step.set.Name)
	} else {
		err = t.sets.Put(ctx, step.set)
	}
	t.audit.record(ctx, record, began, err)
	return err
}
