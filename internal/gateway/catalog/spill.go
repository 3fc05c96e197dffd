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

// Spills returns where large results are stored. In a gateway, it is nil only if no server of the view has spillOver.
func (v View) Spills() link.Spills { return v.tenant.servers.spills }

// Output returns a tool's own output schema, if it has one, and whether its results are for a model
// alone. An app reads those of its own tools, and of the tool that opens it if the client shows apps.
func (v View) Output(ctx context.Context, t Target, showsApps bool) (schema string, forModel bool) {
	e := t.entry
	if e == nil { // it is a task's
		e = v.server(ctx, t.Server)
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

// ShowsTool reports whether the view has a tool, or would have, by its server's name for it.
func (v View) ShowsTool(server, tool string) bool {
	return v.sees(server) && v.shows(Tools, server, tool)
}

// ReaderName returns the name of the tool that reads stored results. It has no separator, so only
// at a server's own endpoint can another tool have it, and there it gives way.
func (v View) ReaderName(ctx context.Context) string {
	name := spill.ReaderName
	if v.Server == "" {
		return name
	}
	e := v.server(ctx, v.Server)
	for n := 2; e != nil && e.list(original, Tools).find(name) != nil; n++ {
		name = spill.ReaderName + "_" + strconv.Itoa(n)
	}
	return name
}

// Reader returns the tool that reads stored results, if some tool of the view can have such.
func (v View) Reader(ctx context.Context) (Target, bool) {
	if v.tenant.servers.spilling.Load() == 0 {
		return Target{}, false
	}
	for s := range v.tenant.client.Snapshot().Servers() {
		if !v.sees(s.Name()) || !v.tenant.servers.get(s.Name()).spills() {
			continue
		}
		// One that is down counts too, as its results can still be read.
		e := v.server(ctx, s.Name())
		if e != nil && e.record.Runs() && (!v.filtersTools() || slices.ContainsFunc(e.offered(Tools), func(o mend.Offer) bool { return v.shows(Tools, e.server, o.Name) })) {
			name := v.ReaderName(ctx)
			return Target{Name: name, entry: e, item: &item{own: name, name: name, json: spill.Reader(name)}, reads: true}, true
		}
	}
	return Target{}, false
}

// FindReader returns the reader if that is what a name means.
func (v View) FindReader(ctx context.Context, k Kind, name string) (Target, bool) {
	if k != Tools || !strings.HasPrefix(name, spill.ReaderName) {
		return Target{}, false
	}
	to, ok := v.Reader(ctx)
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
