package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/shell"
)

// Target is where a request goes.
type Target struct {
	Server string
	// Name is the server's name for the tool or prompt, or its URI for the resource.
	Name string
	// URIPrefix is what the server's URIs get on their way to this client.
	URIPrefix string
	// Interactive is whether the server may ask the client for input.
	Interactive bool
	// Pinned, if set, is the server as it must still be when the call is sent.
	Pinned *client.Server
	// SpillOver is the size above which a tool's result is stored, or 0 to pass it whole.
	SpillOver int

	entry    *entry
	item     *item // nil for a resource
	connects bool
	reads    bool
	// plainPrefix says that the client asked for a page with URIPrefix before its scheme.
	plainPrefix bool
}

func (e *entry) target(name, uriPrefix string, it *item) Target {
	return Target{Server: e.server, Name: name, URIPrefix: uriPrefix, Interactive: e.record.Interactive, SpillOver: e.record.View.SpillOver, entry: e, item: it}
}

// IsResource tells a resource from a tool or prompt.
func (t Target) IsResource() bool { return t.item == nil }

// Definition returns the tool or prompt as it is listed.
func (t Target) Definition() string { return t.item.json }

// ParamHeaders returns the arguments that the tool wants repeated in headers.
func (t Target) ParamHeaders() []mcpwire.ParamHeader { return t.item.headers }

// Lacks reports whether the server is known not to have a capability.
func (t Target) Lacks(capability string) bool {
	return t.entry.status.Listed && !t.entry.declares(capability)
}

// Find returns a tool or prompt by the name that the client knows. One whose server
// has been away for longer than staleFor is still found, so that its caller is
// told of the outage.
func (v View) Find(ctx context.Context, k Kind, name string) (Target, *events.Error) {
	if to, ok := v.Spills().FindReader(ctx, k, name); ok {
		return to, nil
	}
	server := v.serverOf(name)
	e := v.server(ctx, server)
	if e != nil && e.status.State == events.Pending {
		v.tenant.servers.pending.await(ctx, func(s string) bool { return s == server })
		e = v.server(ctx, server)
	}
	if e != nil {
		if to, ok := v.findConnect(e, k, name); ok {
			return to, nil
		}
		// She may remember a tool from when she was connected.
		if e.unconnected && e.list(v.naming(), k).find(name) == nil {
			if failure := mustConnect(v.CheckConnected(ctx, server)); failure != nil {
				return Target{}, failure
			}
		}
		if !e.status.Listed {
			return Target{}, notListed(e, v.Caller.Name)
		}
		if it := e.list(v.naming(), k).find(name); it != nil && v.shows(k, server, it.own) {
			return e.target(it.own, v.uriPrefixOf(e), it), nil
		}
	}
	return Target{}, events.Errorf(events.UnknownTool, "there is no %s %q", kinds[k].stored, name)
}

// serverOf returns the server that a client's name for a tool or prompt belongs to.
func (v View) serverOf(name string) string {
	if prefix, _, ok := strings.Cut(name, separator); ok && v.Server == "" {
		return v.byPrefix(prefix)
	}
	return v.Server
}

func (v View) uriPrefixOf(e *entry) string {
	if v.Server != "" {
		return ""
	}
	return e.uriPrefix
}

func notListed(e *entry, caller string) *events.Error {
	failure := events.Errorf(events.Unavailable, "server %q is %s", e.server, e.status.State)
	if e.status.State == events.NeedsAuth && e.record.Sharing == events.PerCaller {
		// The record's own advice is for all who read it, and so names nobody.
		failure.Message += ": the caller needs a credential of its own; run `" + shell.Login(e.record, cmp.Or(caller, shell.AnyCaller)) + "`"
	} else if e.status.Error != "" {
		failure.Message += ": " + e.status.Error
	}
	if e.record.Runs() && e.status.State != events.NeedsAuth {
		failure.RetryAfter = events.Duration(max(time.Until(e.status.NextTry), time.Second))
	}
	return failure
}

// Locate returns the targets that a URI or URI template can mean. In the merged view
// a server's own URI will do too, since tools mention them in text, and so there may
// be more than one.
func (v View) Locate(ctx context.Context, uri string) []Target {
	server, own, ok := v.Server, uri, true
	if server == "" {
		server, own, ok = splitURI(uri)
	}
	if !ok {
		return v.locateUnprefixed(ctx, uri)
	}
	if e := v.server(ctx, server); e != nil {
		to := e.target(own, v.uriPrefixOf(e), nil)
		to.plainPrefix = strings.HasPrefix(uri, uriScheme) && strings.HasPrefix(own, mcpwire.AppScheme)
		return []Target{to}
	}
	return nil
}

// locateUnprefixed returns the servers that list a URI or name it in a tool, or failing
// that those with a template that starts like it.
func (v View) locateUnprefixed(ctx context.Context, uri string) []Target {
	startsAlike := func(template item) bool {
		start, _, _ := strings.Cut(template.own, "{")
		return start != "" && strings.HasPrefix(uri, start)
	}
	var listing, matching []Target
	for _, e := range v.servers(ctx) {
		if e.list(original, Resources).find(uri) != nil || v.Apps().hasPage(e, uri) {
			listing = append(listing, e.target(uri, "", nil))
		} else if slices.ContainsFunc(e.list(original, Templates).items, startsAlike) {
			matching = append(matching, e.target(uri, "", nil))
		}
	}
	if listing != nil {
		return listing
	}
	return matching
}
