package catalog

import (
	"context"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
)

// forModel returns a list of tools without those that are only for apps. That is nearly
// always the list itself.
func (l *list) forModel() *list {
	if l.withoutAppOnly != nil {
		return l.withoutAppOnly
	}
	return l
}

// setAsideAppOnly prepares forModel.
func (l *list) setAsideAppOnly() {
	appOnly := func(it item) bool { return mcpwire.AppOnly(it.json) }
	if slices.ContainsFunc(l.items, appOnly) {
		l.withoutAppOnly = newList(l.server, slices.DeleteFunc(slices.Clone(l.items), appOnly))
	}
}

// AppOnly reports whether the target is a tool that its server keeps from the model.
func (t Target) AppOnly() bool { return t.item != nil && mcpwire.AppOnly(t.item.json) }

// hasApps reports whether the server is known to have a page, or a tool for one.
func (d *definitions) hasApps() bool {
	if d.apps.Load() == 0 {
		found := int32(-1)
		if mentionsApps(d.catalog()) {
			found = 1
		}
		d.apps.Store(found)
	}
	return d.apps.Load() > 0
}

func mentionsApps(c *events.Catalog) bool {
	listsPage := func(r events.Definition) bool { return strings.HasPrefix(r.Name, mcpwire.AppScheme) }
	forApp := func(tool events.Definition) bool {
		text := string(tool.JSON)
		return strings.Contains(text, "_meta") && (namesPage(text, isPage) || mcpwire.AppOnly(text))
	}
	return slices.ContainsFunc(c.Resources, listsPage) || slices.ContainsFunc(c.Templates, listsPage) || slices.ContainsFunc(c.Tools, forApp)
}

// Apps is a view as the pages of its servers' apps have it, which know only those servers' own names.
type Apps struct{ view View }

// Apps returns the view for apps.
func (v View) Apps() Apps { return Apps{v} }

// hasPage reports whether a tool that the caller may see names the page with that URI of its own.
func (a Apps) hasPage(e *entry, uri string) bool {
	return strings.HasPrefix(uri, mcpwire.AppScheme) && slices.ContainsFunc(e.catalog().Tools, func(tool events.Definition) bool {
		return namesPage(string(tool.JSON), func(named gjson.Result) bool { return named.Str == uri }) && a.view.shows(Tools, e.server, tool.Name)
	})
}

// Find returns the merged names of the tools that an app may mean by a server's own
// name for one. The request does not say whose app sent it, so the name is certain only if
// one server with apps could have it. A tool that the caller may not call counts too, or
// its app would get another server's.
func (a Apps) Find(ctx context.Context, own string) (names []string, certain bool) {
	// A name that starts like a server's merged ones was meant for that server.
	if server := a.view.serverOf(own); a.view.naming() != merged || a.view.sees(server) && a.view.tenant.servers.get(server) != nil {
		return nil, false
	}
	ctx, cancel := context.WithTimeout(ctx, pendingWait) // for all the caller's personal catalogs together
	defer cancel()
	claims := 0
	for s := range a.view.tenant.client.Snapshot().Servers() {
		e := a.view.server(ctx, s.Name())
		if e == nil || !e.hasApps() {
			continue
		}
		has := slices.ContainsFunc(e.catalog().Tools, func(tool events.Definition) bool { return tool.Name == own })
		if has || !e.view.Offers(own) || slices.Contains(e.former, own) {
			claims++
		}
		for _, it := range e.items(merged, Tools) {
			if it.own == own && a.view.shows(Tools, e.server, own) && !mcpwire.ModelOnly(it.json) && a.view.serverOf(it.name) == e.server {
				names = append(names, it.name)
			}
		}
	}
	return names, claims == 1 && len(names) == 1
}

// AppNames is what a page needs to name its own server's tools and resources on a merged endpoint.
type AppNames struct {
	// Tools pairs the server's own name for each tool with the merged one.
	Tools [][2]string `json:"tools"`
	// ToolPrefix goes before any other name, URIPrefix before a URI, and PagePrefix in place of "ui://".
	ToolPrefix string `json:"toolPrefix"`
	URIPrefix  string `json:"uriPrefix"`
	PagePrefix string `json:"pagePrefix"`
}

// Names returns the names for a page that has been read. It reports false for any other
// target, and where the server's own names serve.
func (a Apps) Names(t Target) (AppNames, bool) {
	if a.view.naming() != merged || t.entry == nil || !strings.HasPrefix(t.Name, mcpwire.AppScheme) {
		return AppNames{}, false
	}
	e := t.entry
	names := AppNames{Tools: [][2]string{}, ToolPrefix: e.namer.short + separator, URIPrefix: e.uriPrefix, PagePrefix: pagePrefix(e.uriPrefix)}
	for _, it := range e.items(merged, Tools) {
		if a.view.shows(Tools, e.server, it.own) {
			names.Tools = append(names.Tools, [2]string{it.own, it.name})
		}
	}
	return names, true
}
