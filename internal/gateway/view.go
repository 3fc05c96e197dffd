package gateway

import (
	"context"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/access"
)

// Endpoint says what a client is served. The zero value is every server's
// definitions under merged names.
type Endpoint struct {
	// Server, if set, is the only server, and its names are untouched.
	Server string
	// Search offers tools that search, describe and call, in place of all the others.
	Search bool
}

// view is an endpoint as one caller has it. Everything that a client learns of a
// server comes through server or servers, so what the caller may not see is
// answered like what does not exist.
type view struct {
	Endpoint
	caller *access.Caller
	tenant *tenant
}

func (v view) naming() naming {
	if v.Server != "" {
		return untouched
	}
	return merged
}

func (v view) sees(server string) bool {
	return (v.Server == "" || v.Server == server) && v.caller.May(access.See, access.Server(server))
}

// exists reports whether there is anything at the endpoint for this caller.
func (v view) exists() bool {
	return v.Server == "" || v.sees(v.Server) && v.tenant.entry(v.Server) != nil
}

// server returns one server as the caller has it, or nil.
func (v view) server(ctx context.Context, name string) *entry {
	if !v.sees(name) {
		return nil
	}
	return v.tenant.personal(ctx, v.caller, v.tenant.entry(name))
}

// servers returns the servers whose definitions are on offer, in order of name.
func (v view) servers(ctx context.Context) []*entry {
	ctx, cancel := context.WithTimeout(ctx, pendingWait) // for all the caller's own catalogs together
	defer cancel()
	var entries []*entry
	if v.Server != "" {
		if e := v.server(ctx, v.Server); e.listed() {
			entries = append(entries, e)
		}
		return entries
	}
	for s := range v.tenant.client.Snapshot().Servers() {
		if e := v.server(ctx, s.Name()); e.listed() && (e.namer.short == e.server || v.tenant.holder(e.namer.short) == e.server) {
			entries = append(entries, e)
		}
	}
	return entries
}

// shows reports whether the caller may see an item of a server that it may see.
func (v view) shows(k kind, server string, it *item) bool {
	return k != tools || v.caller.May(access.See, access.Tool(server, it.own))
}

// maxInstructions bounds the merged instructions, which a client puts before its
// model with every turn.
const maxInstructions = 16 << 10

func (v view) instructions(ctx context.Context) string {
	if v.Search {
		return searchInstructions
	}
	var b strings.Builder
	for _, e := range v.servers(ctx) {
		text := v.instructionsOf(e)
		if v.Server != "" {
			return text
		}
		if text != "" && b.Len()+len(text) <= maxInstructions {
			b.WriteString("## " + e.server + " (tools named " + e.namer.patterns() + ")\n\n" + text + "\n\n")
		}
	}
	return strings.TrimSpace(b.String())
}

// instructionsOf returns a server's instructions, unless they could speak of a
// tool that the caller may not see.
func (v view) instructionsOf(e *entry) string {
	text := e.catalog().Instructions
	if text == "" || v.caller.Tools != nil && slices.ContainsFunc(e.items(v.naming(), tools), func(it item) bool { return !v.shows(tools, e.server, &it) }) {
		return ""
	}
	return text
}
