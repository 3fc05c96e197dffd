package catalog

import (
	"context"
	"slices"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/internal/access"
)

// View is a tenant's catalog as one caller has it. Everything that a client learns
// passes through sees and shows, so what the caller may not see is answered like
// what does not exist.
type View struct {
	// Caller has no name if it stands for the client's own token, which only the
	// workers can verify.
	Caller *access.Caller
	// Server, if set, is the only server, and its names are its own.
	Server string
	tenant *Tenant
	local  *localCatalogs // nil unless the caller is a local client
}

// View returns the caller's view of one server, or with none of all under merged names.
func (t *Tenant) View(caller *access.Caller, server string) View {
	return View{Caller: caller, Server: server, tenant: t}
}

// Client returns the tenant's client.
func (v View) Client() *client.Client { return v.tenant.client }

func (v View) sees(server string) bool {
	return (v.Server == "" || v.Server == server) && v.Caller.May(access.See, access.Server(server)) &&
		(v.local == nil || v.local.projects.nameOf(server) != "")
}

// shows reports whether the caller may see an item, by its server's name for it, of
// a server that it sees.
func (v View) shows(k Kind, server, name string) bool {
	return k != Tools || v.Caller.May(access.See, access.Tool(server, name)) || v.isConnectTool(server, name)
}

// filtersTools reports whether shows needs asking at all.
func (v View) filtersTools() bool { return !v.Caller.SeesEveryTool() }

func (v View) naming() naming {
	if v.Server != "" {
		return original
	}
	return merged
}

// Exists reports whether the view's one server, if it has one, is there for the caller.
func (v View) Exists() bool {
	return v.Server == "" || v.sees(v.Server) && v.tenant.servers.get(v.Server) != nil
}

// AwaitPending waits a little for the servers that have not been tried yet.
func (v View) AwaitPending(ctx context.Context) { v.tenant.servers.pending.await(ctx, v.sees) }

// server returns one server as the caller has it, or nil.
func (v View) server(ctx context.Context, name string) *entry {
	if !v.sees(name) {
		return nil
	}
	shared := v.tenant.servers.get(name)
	if v.local != nil && hasOwnLook(shared) {
		return v.local.get(ctx, shared)
	}
	return v.tenant.personal.get(ctx, v.Caller, shared)
}

// byPrefix returns the name of the server whose merged names start with prefix.
func (v View) byPrefix(prefix string) string {
	if v.local != nil {
		if server := v.local.projects.byPrefix(prefix); server != "" {
			return server
		}
	}
	return v.tenant.servers.byPrefix(prefix)
}

// servers returns the servers whose definitions are listed, in order of name.
func (v View) servers(ctx context.Context) []*entry {
	ctx, cancel := context.WithTimeout(ctx, pendingWait) // for all the caller's personal catalogs together
	defer cancel()
	var entries []*entry
	if v.Server != "" {
		if e := v.server(ctx, v.Server); e.listed() {
			entries = append(entries, e)
		}
		return entries
	}
	for s := range v.tenant.client.Snapshot().Servers() {
		if e := v.server(ctx, s.Name()); e.listed() && (e.namer.short == e.server || v.byPrefix(e.namer.short) == e.server) {
			entries = append(entries, e)
		}
	}
	return entries
}

// InstructionsOf returns the instructions of a target's server.
func (v View) InstructionsOf(t Target) string { return v.instructionsOf(t.entry) }

// instructionsOf leaves out instructions that could speak of a tool that the caller
// may not see.
func (v View) instructionsOf(e *entry) string {
	text := e.catalog().Instructions
	hidden := func(it item) bool { return !v.shows(Tools, e.server, it.own) }
	if text == "" || v.filtersTools() && slices.ContainsFunc(e.items(v.naming(), Tools), hidden) {
		return ""
	}
	return text
}

// offeredToModel returns those of a server's tools that the caller's model is given.
func (v View) offeredToModel(e *entry) (items []item) {
	for _, it := range e.list(merged, Tools).forModel().items {
		if v.shows(Tools, e.server, it.own) {
			items = append(items, it)
		}
	}
	return items
}

// ShowsTool reports whether the view has a tool, or would have, by its server's name for it.
func (v View) ShowsTool(server, tool string) bool {
	return v.sees(server) && v.shows(Tools, server, tool)
}
