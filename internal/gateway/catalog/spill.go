package catalog

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/gateway/link"
	"github.com/toolberth/toolberth/internal/gateway/spill"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/mend"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// spills reports whether the server's large results are stored. The entry may be nil.
func (e *entry) spills() bool { return e != nil && e.record.View.SpillOver > 0 }

// countSpillingLocked keeps the count by which a tenant without spillOver pays nothing for it.
func (x *serverIndex) countSpillingLocked(old, e *entry) {
	if old.spills() {
		x.spilling.Add(-1)
	}
	if e.spills() {
		x.spilling.Add(1)
	}
}

// spillSchema returns the change that takes away an output schema which a summary might not fit.
func spillSchema(tool string, limit int) []rawjson.Member {
	if limit == 0 || spill.CanShorten(gjson.Get(tool, "outputSchema").Raw, limit) {
		return nil
	}
	return []rawjson.Member{rawjson.Remove("outputSchema")}
}

// Spills is what a view has for large results: their store, and the tool that reads them.
type Spills struct{ view View }

// Spills returns that part of the view.
func (v View) Spills() Spills { return Spills{v} }

// Store returns where large results are stored. In a gateway, it is nil only if no server of the view has spillOver.
func (s Spills) Store() link.Spills { return s.view.tenant.servers.spills }

// Output returns a tool's own output schema, if it has one, and whether its results are for a model
// alone. An app reads those of its own tools, and of the tool that opens it if the client shows apps.
func (s Spills) Output(ctx context.Context, t Target, showsApps bool) (schema string, forModel bool) {
	e := t.entry
	if e == nil { // it is a task's
		e = s.view.server(ctx, t.Server)
	}
	if e == nil {
		return "", true
	}
	offers := e.offered(Tools)
	i, found := slices.BinarySearchFunc(offers, t.Name, func(o mend.Offer, name string) int { return strings.Compare(o.Name, name) })
	if !found {
		return "", true
	}
	tool := offers[i].Modern
	return gjson.Get(tool, "outputSchema").Raw, !mcpwire.AppOnly(tool) && (!showsApps || !namesPage(tool, isPage))
}

// ReaderName returns the name of the tool that reads stored results. It has no separator, so only
// at a server's own endpoint can another tool have it, and there it gives way.
func (s Spills) ReaderName(ctx context.Context) string {
	name := spill.ReaderName
	if s.view.Server == "" {
		return name
	}
	e := s.view.server(ctx, s.view.Server)
	for n := 2; e != nil && e.list(original, Tools).find(name) != nil; n++ {
		name = spill.ReaderName + "_" + strconv.Itoa(n)
	}
	return name
}

// Reader returns the tool that reads stored results, if some tool of the view can have such.
func (s Spills) Reader(ctx context.Context) (Target, bool) {
	if s.view.tenant.servers.spilling.Load() == 0 {
		return Target{}, false
	}
	for server := range s.view.tenant.client.Snapshot().Servers() {
		if !s.view.sees(server.Name()) || !s.view.tenant.servers.get(server.Name()).spills() {
			continue
		}
		// One that is down counts too, as its results can still be read.
		e := s.view.server(ctx, server.Name())
		if e != nil && e.record.Runs() && (!s.view.filtersTools() || slices.ContainsFunc(e.offered(Tools), func(o mend.Offer) bool { return s.view.shows(Tools, e.server, o.Name) })) {
			name := s.ReaderName(ctx)
			return Target{Name: name, entry: e, item: &item{own: name, name: name, json: spill.Reader(name)}, reads: true}, true
		}
	}
	return Target{}, false
}

// FindReader returns the reader if that is what a name means.
func (s Spills) FindReader(ctx context.Context, k Kind, name string) (Target, bool) {
	if k != Tools || !strings.HasPrefix(name, spill.ReaderName) {
		return Target{}, false
	}
	to, ok := s.Reader(ctx)
	return to, ok && to.Name == name
}

// Reads reports whether the target is the tool that reads stored results, which the gateway answers.
func (t Target) Reads() bool { return t.reads }

// spillChanged has clients list again when the reader may have come or gone.
func (ls *listeners) spillChanged(server string, old, e *entry) {
	if (old.spills() && old.record.Runs()) != (e.spills() && e.record.Runs()) {
		ls.toolListChanged(server)
	}
}
