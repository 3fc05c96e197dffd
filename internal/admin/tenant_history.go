package admin

import (
	"context"
	"slices"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
)

// History returns the event of each revision of a server that is kept, newest first.
func (t Tenant) History(ctx context.Context, name string) ([]events.Event, error) {
	server, err := t.servers.Find(name)
	if err != nil {
		return nil, err
	}
	history, err := t.servers.client.History(ctx, name)
	filters := server.Record().View
	for i, e := range history {
		history[i] = VisibleEvent(t.servers.caller, e, filters)
	}
	return history, err
}

// CatalogAt returns a server's catalog at a revision. An admin's has the tools that
// the server's filters hide.
func (t Tenant) CatalogAt(ctx context.Context, name string, revision uint64) (*events.Catalog, error) {
	server, err := t.servers.Find(name)
	if err != nil {
		return nil, err
	}
	catalog, err := t.servers.client.CatalogAt(ctx, name, revision)
	if err != nil {
		return nil, err
	}
	return t.knownPart(catalog, name, server.Record().View), nil
}

// Compare is [Revisions.Compare].
func (t Tenant) Compare(ctx context.Context, name string, from, to uint64) (*Comparison, error) {
	server, err := t.servers.Find(name)
	if err != nil {
		return nil, err
	}
	return t.servers.Revisions(server).Compare(ctx, from, to)
}

// Held is [Revisions.Held].
func (t Tenant) Held(ctx context.Context, name, holder string) (*Comparison, error) {
	server, err := t.servers.Find(name)
	if err != nil {
		return nil, err
	}
	return t.servers.Revisions(server).Held(ctx, holder)
}

// Approve is [Revisions.Approve], or without wait [Revisions.ApproveNoWait].
func (t Tenant) Approve(ctx context.Context, name, holder, digest string, wait bool) error {
	server, err := t.servers.Find(name)
	if err != nil {
		return err
	} else if wait {
		return t.servers.Revisions(server).Approve(ctx, holder, digest)
	}
	return t.servers.Revisions(server).ApproveNoWait(ctx, holder, digest)
}

// Definitions returns what the changes leave in the newer catalog.
func (c *Comparison) Definitions() *events.Catalog {
	catalog := &events.Catalog{Tools: []events.Definition{}}
	for _, change := range c.Changes {
		if d, ok := c.Definition(change); ok {
			*catalog.Of(change.Kind) = append(*catalog.Of(change.Kind), d)
		}
	}
	return catalog
}

// SetDefinitions gives the comparison its newer catalog, or the part of it that changed.
func (c *Comparison) SetDefinitions(newer *events.Catalog) {
	c.newer = map[definitionKey]events.Definition{}
	for _, kind := range []events.Kind{events.Tool, events.Prompt, events.Resource, events.Template} {
		for _, d := range *newer.Of(kind) {
			c.newer[definitionKey{kind, d.Name}] = d
		}
	}
}

// Change is one step of a watch. It has an event or a server's state, or neither if
// only its position is for the caller to know.
type Change struct {
	Event  *events.Event
	Server *Server
	// Position is what to resume after, or 0 within the current state.
	Position uint64
}

// Name returns the name of the server that the change is about, or "".
func (c Change) Name() string {
	if c.Event != nil {
		return c.Event.Server
	} else if c.Server != nil {
		return c.Server.Name
	}
	return ""
}

// Watch passes on what [client.Client.WatchEvents] yields, until ctx ends or handle
// returns false. Tasks are their callers' own, so only an admin is told of theirs.
func (t Tenant) Watch(ctx context.Context, after uint64, handle func(Change) bool) error {
	caller := t.servers.caller
	for change := range t.servers.client.WatchEvents(ctx, after) {
		shown, e := Change{Position: change.Position}, change.Event
		switch {
		case e == nil && t.sees(change.Name):
			shown.Server = new(t.describe(change.Server, false))
		case e == nil && change.Position > 0:
		case e == nil || !t.sees(change.Name) || e.Task != "" && !caller.May(access.SeeWithheld, access.Target{}):
			continue
		case change.Server == nil: // its filters went with it, and may have hidden any tool
			shown.Event = new(VisibleEvent(caller, *e, events.View{Include: []string{}}))
		default:
			shown.Event = new(VisibleEvent(caller, *e, change.Server.Record().View))
		}
		if !handle(shown) {
			break
		}
	}
	return nil
}

// VisibleEvent returns an event of a server that the caller sees, less what it may not know.
func VisibleEvent(caller *access.Caller, e events.Event, filters events.View) events.Event {
	whole := true
	known := func(tools []string) []string {
		kept := slices.DeleteFunc(slices.Clone(tools), func(tool string) bool { return !KnowsTool(caller, e.Server, filters, tool) })
		whole = whole && len(kept) == len(tools)
		return kept
	}
	e.Added, e.Changed, e.Removed, e.Error = known(e.Added), known(e.Changed), known(e.Removed), caller.Reason(e.Error)
	if e.Review != nil {
		v := *e.Review
		v.Added, v.Changed, v.Removed, v.Restored = known(v.Added), known(v.Changed), known(v.Removed), known(v.Restored)
		v.Held = slices.DeleteFunc(slices.Clone(v.Held), func(h events.HeldDefinition) bool {
			return h.Kind == events.Tool && !KnowsTool(caller, e.Server, filters, h.Name)
		})
		if !whole || v.More > 0 && !caller.SeesEveryTool() { // as below
			v.More, v.Breaking = 0, false
		}
		e.Review = &v
	}
	// These sum up all the tools, so they would tell of hidden ones.
	if !whole || e.More > 0 && !caller.SeesEveryTool() {
		e.More, e.Breaking = 0, false
	}
	if !caller.SeesEveryTool() {
		e.Digest, e.Body = "", nil
	}
	return e
}
