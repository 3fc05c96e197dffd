package gateway

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// What the legacy era answers for an unknown resource, and when the user must first
// visit a URL.
const (
	codeLegacyNoResource = -32002
	codeLegacyNeedsURL   = -32042
)

// target is where a request goes.
type target struct {
	*entry
	// own is the server's name for the tool or prompt, or its URI for the resource.
	own string
	// item is the tool or prompt.
	item *item
	// prefix is what the server's URIs get on their way to this client.
	prefix string
}

// admit checks what every request that reaches a server must pass. It comes
// before routing, so that its refusal says nothing about the name.
func (r *request) admit() *events.Error {
	if refusal := r.caller.Charge(); refusal != nil {
		return refusal
	}
	return access.Authorize(r.caller, access.Use, access.Target{})
}

// turnAway answers a request that no worker will see, and audits it under the name
// that the client gave. One over the rate limit is left out, or a limited token
// could fill the stream at any rate.
func (g *Gateway) turnAway(r *request, name string, failure *events.Error) reply {
	if g.opts.Audit != nil && failure.Code != events.Busy {
		g.opts.Audit.Write(audit.Record{
			Tenant: r.caller.Tenant, Caller: r.caller.Name, Act: r.method, Outcome: string(failure.Code),
			Server: r.Server, Name: strings.Clone(name), // or the record would hold on to the whole request
		})
	}
	return r.failure(failure)
}

// text returns a member that must be a string, and must be there once.
func text(object gjson.Result, key string) (string, *reply) {
	value, err := rawjson.Only(object, key)
	if err == nil && value.Type != gjson.String {
		err = fmt.Errorf("%q must be a string", key)
	}
	if err != nil {
		return "", new(rpcError(jsonrpc.CodeInvalidParams, "in params, %v", err))
	}
	return value.Str, nil
}

// named finds a tool or prompt by the name that the client knows. One whose server
// has been away for longer than staleFor is still found, so that its caller is
// told of the outage.
func (r *request) named(k kind, name string) (target, *events.Error) {
	server := r.Server
	if prefix, _, ok := strings.Cut(name, separator); ok && server == "" {
		server = r.tenant.holder(prefix)
	}
	e := r.server(r.ctx, server)
	if e != nil && e.status.State == events.Pending {
		r.tenant.awaitPending(r.ctx, func(s string) bool { return s == server })
		e = r.server(r.ctx, server)
	}
	if e != nil {
		if !e.status.Listed {
			return target{}, unlisted(e)
		}
		if it := e.list(r.naming(), k).find(name); it != nil && r.shows(k, server, it) {
			return target{entry: e, own: it.own, item: it, prefix: r.prefixOf(server)}, nil
		}
	}
	return target{}, events.Errorf(events.UnknownTool, "there is no %s %q", kinds[k].Kind, name)
}

func (v view) prefixOf(server string) string {
	if v.Server != "" {
		return ""
	}
	return uriPrefix(server)
}

func unlisted(e *entry) *events.Error {
	failure := events.Errorf(events.Unavailable, "server %q is %s", e.server, e.status.State)
	if e.status.Error != "" {
		failure.Message += ": " + e.status.Error
	}
	if e.record.Runs() && e.status.State != events.NeedsAuth {
		failure.RetryAfter = events.Duration(max(time.Until(e.status.NextTry), time.Second))
	}
	return failure
}

// located finds the server of a URI or URI template. On /mcp a server's own URI
// will do too while just one server has it, since tools mention them in text.
func (r *request) located(uri string) (target, *reply) {
	if r.Server != "" {
		if e := r.server(r.ctx, r.Server); e != nil {
			return target{entry: e, own: uri}, nil
		}
	} else if server, own, ok := splitURI(uri); ok {
		if e := r.server(r.ctx, server); e != nil {
			return target{entry: e, own: own, prefix: uriPrefix(server)}, nil
		}
	} else if holders := r.holdersOf(uri); len(holders) == 1 {
		return target{entry: holders[0], own: uri}, nil
	} else if len(holders) > 1 {
		return target{}, new(rpcError(jsonrpc.CodeInvalidParams, "%d servers have the resource %q; name one, as in %q",
			len(holders), uri, uriPrefix(holders[0].server)+uri))
	}
	code := codeLegacyNoResource
	if r.modern {
		code = jsonrpc.CodeInvalidParams
	}
	return target{}, new(rpcErrorWith(code, fmt.Sprintf("there is no resource %q", uri), object(member{"uri", quote(uri)})))
}

// holdersOf returns the servers that list a URI, or failing that those with a
// template that starts like it.
func (r *request) holdersOf(uri string) []*entry {
	var listing, matching []*entry
	for _, e := range r.servers(r.ctx) {
		if e.list(untouched, resources).find(uri) != nil {
			listing = append(listing, e)
		} else if slices.ContainsFunc(e.list(untouched, templates).items, func(it item) bool {
			start, _, _ := strings.Cut(it.own, "{")
			return start != "" && strings.HasPrefix(uri, start)
		}) {
			matching = append(matching, e)
		}
	}
	if listing != nil {
		return listing
	}
	return matching
}

// renamed returns an object with the server's own name in place of the client's.
func renamed(object gjson.Result, key, given, own string) string {
	if given == own {
		return object.Raw
	}
	return with(object, member{key, quote(own)})
}

// callNamed serves tools/call and prompts/get.
func (g *Gateway) callNamed(r *request, k kind) reply {
	name, refusal := text(r.params, "name")
	if refusal != nil {
		return *refusal
	}
	if err := r.admit(); err != nil {
		return g.turnAway(r, name, err)
	}
	to, err := r.named(k, name)
	if err != nil {
		return g.turnAway(r, name, err)
	}
	if refusal := r.checkParamHeaders(to.item.headers); refusal != nil {
		return *refusal
	}
	return g.relay(r, to, renamed(r.params, "name", name, to.own))
}

// resource admits and routes a request about the resource in its params.
func (g *Gateway) resource(r *request) (to target, uri string, refusal *reply) {
	if uri, refusal = text(r.params, "uri"); refusal != nil {
		return to, uri, refusal
	}
	if err := r.admit(); err != nil {
		return to, uri, new(g.turnAway(r, uri, err))
	}
	to, refusal = r.located(uri)
	return to, uri, refusal
}

func (g *Gateway) read(r *request) reply {
	to, uri, refusal := g.resource(r)
	if refusal != nil {
		return *refusal
	}
	return g.relay(r, to, renamed(r.params, "uri", uri, to.own))
}

func (g *Gateway) complete(r *request) reply {
	ref, err := rawjson.Only(r.params, "ref")
	if err != nil {
		return rpcError(jsonrpc.CodeInvalidParams, "in params, %v", err)
	}
	refType, refusal := text(ref, "type")
	if refusal != nil {
		return *refusal
	}
	key := map[string]string{"ref/prompt": "name", "ref/resource": "uri"}[refType]
	if key == "" {
		return rpcError(jsonrpc.CodeInvalidParams, `the type of ref must be "ref/prompt" or "ref/resource"`)
	}
	given, refusal := text(ref, key)
	if refusal != nil {
		return *refusal
	}
	failure := r.admit()
	var to target
	if failure == nil && key == "name" {
		to, failure = r.named(prompts, given)
	} else if failure == nil {
		to, refusal = r.located(given)
	}
	switch {
	case failure != nil:
		return g.turnAway(r, given, failure)
	case refusal != nil:
		return *refusal
	case to.status.Listed && !to.declares("completions"):
		// The gateway said that it completes, so the client may ask of any server.
		return r.own(`{"completion":{"values":[]}}`)
	}
	return g.relay(r, to, with(r.params, member{"ref", renamed(ref, key, given, to.own)}))
}
