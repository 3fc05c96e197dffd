package gateway

import (
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/gateway/link"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// router finds the server that a request is for, or refuses it early. The server's
// worker checks it again.
type router struct {
	audit *audit.Writer // may be nil
	peers link.Peers
}

// route admits a request about the tool, prompt or resource that the client calls name.
func (rt router) route(r *request, k catalog.Kind, name string) (catalog.Target, *reply) {
	if failure := admit(r.view.Caller); failure != nil {
		return catalog.Target{}, rt.refuse(r, name, failure)
	}
	if k == catalog.Resources {
		return locate(r, name)
	}
	to, failure := find(r, k, name)
	if failure != nil && failure.Code == events.UnknownTool && rt.peers.Any() { // another gateway may have listed it
		r.view.Sync(r.ctx)
		to, failure = find(r, k, name)
	}
	if failure == nil {
		return to, nil
	}
	if k == catalog.Tools && failure.Code == events.UnknownTool {
		if former, ok := r.view.FindFormer(r.ctx, name); ok {
			return former, nil
		}
	}
	return to, rt.refuse(r, name, failure)
}

// admit checks what every request that reaches a server must pass. It comes
// before the name is looked up, so that its refusal says nothing about that.
func admit(caller *access.Caller) *events.Error {
	if failure := caller.Charge(); failure != nil {
		return failure
	}
	return access.Authorize(caller, access.Use, access.Target{})
}

// refuse answers a request that no worker will see, and audits it under the name
// that the client gave. One over the rate limit is left out, or a limited token
// could fill the stream at any rate.
func (rt router) refuse(r *request, name string, failure *events.Error) *reply {
	if rt.audit != nil && failure.Code != events.Busy {
		rt.audit.Write(audit.Record{
			Tenant: r.view.Caller.Tenant, Caller: r.view.Caller.Name, Person: r.view.Caller.Person, Agent: r.agent,
			Outcome: string(failure.Code), Server: r.view.Server,
			Act: strings.Clone(r.method), Name: strings.Clone(name), // or the record would hold on to the whole request
		})
	}
	return new(failureReply(r, failure))
}

// locate finds the one server of a URI or URI template.
func locate(r *request, uri string) (catalog.Target, *reply) {
	targets := r.view.Locate(r.ctx, uri)
	switch {
	case len(targets) == 1:
		return targets[0], nil
	case len(targets) > 1:
		return catalog.Target{}, new(errorf(jsonrpc.CodeInvalidParams, "%d servers have the resource %q; name one, as in %q",
			len(targets), uri, targets[0].MergedURI()))
	}
	unknown := mcpwire.Errorf(mcpwire.CodeLegacyNoResource, "there is no resource %q", uri)
	if r.modern {
		unknown.Code = jsonrpc.CodeInvalidParams
	}
	unknown.Data = []byte(rawjson.Object(rawjson.Set("uri", rawjson.Quote(uri))))
	return catalog.Target{}, new(errorReply(unknown))
}
