package gateway

import (
	"cmp"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/search"
)

// calls serves the requests that a server answers. Each is routed, given the
// server's own names, and relayed.
type calls struct {
	router    router
	forwarder forwarder
	suspender suspender
	meaning   search.Meaning // may be nil
	draining  <-chan struct{}
	taskAfter time.Duration // zero is defaultTaskAfter
}

// named serves tools/call and prompts/get.
func (c *calls) named(r *request, k catalog.Kind) reply {
	name, refusal := stringParam(r.params, "name")
	if refusal != nil {
		return *refusal
	}
	to, refusal := c.router.route(r, k, name)
	if refusal != nil {
		return *refusal
	}
	if r.modern && r.header != nil {
		for _, h := range to.ParamHeaders() {
			if err := h.Check(r.header, r.params); err != nil {
				return *malformed(err)
			}
		}
	}
	return c.relay(r, to, renamed(r.params, "name", name, to.Name))
}

// read serves resources/read.
func (c *calls) read(r *request) reply {
	uri, refusal := stringParam(r.params, "uri")
	if refusal != nil {
		return *refusal
	}
	to, refusal := c.router.route(r, catalog.Resources, uri)
	if refusal != nil {
		return *refusal
	}
	return c.relay(r, to, renamed(r.params, "uri", uri, to.Name))
}

// complete serves completion/complete.
func (c *calls) complete(r *request) reply {
	ref, err := rawjson.Only(r.params, "ref")
	if err != nil {
		return errorf(jsonrpc.CodeInvalidParams, "in params, %v", err)
	}
	refType, refusal := stringParam(ref, "type")
	if refusal != nil {
		return *refusal
	}
	var kind catalog.Kind
	var key string
	switch refType {
	case "ref/prompt":
		kind, key = catalog.Prompts, "name"
	case "ref/resource":
		kind, key = catalog.Resources, "uri"
	default:
		return errorf(jsonrpc.CodeInvalidParams, `the type of ref must be "ref/prompt" or "ref/resource"`)
	}
	given, refusal := stringParam(ref, key)
	if refusal != nil {
		return *refusal
	}
	to, refusal := c.router.route(r, kind, given)
	if refusal != nil {
		return *refusal
	}
	// The gateway said that it completes, so the client may ask of any server.
	none, undeclared := r.result(`{"completion":{"values":[]}}`), to.Lacks("completions")
	if undeclared && couldDeclareCompletions(r, to) {
		return none
	}
	answer := c.relay(r, to, rawjson.With(r.params, rawjson.Set("ref", renamed(ref, key, given, to.Name))))
	if undeclared && answer.failed && gjson.Get(answer.parts[0], "code").Int() == jsonrpc.CodeMethodNotFound {
		return none
	}
	return answer
}

// couldDeclareCompletions reports whether a server is known to speak a version that has
// the capability. A catalog does not tell the version, but the server's owner does.
func couldDeclareCompletions(r *request, to catalog.Target) bool {
	activity, err := r.view.Client().Activity(r.ctx, to.Server, r.identity())
	return err == nil && activity.Protocol >= mcpwire.FirstWithCompletions
}

// renamed returns an object with the server's own name in place of the client's.
func renamed(object gjson.Result, key, given, own string) string {
	if given == own {
		return object.Raw
	}
	return rawjson.With(object, rawjson.Set(key, rawjson.Quote(own)))
}

// relay has a server answer a request, given with the server's own names.
func (c *calls) relay(r *request, to catalog.Target, params string) reply {
	if to.Connects() {
		return connect(r, to)
	}
	if to.Reads() {
		return readSpilled(r, to, params)
	}
	// A task that the client asks for is the fleet's. Whether the server is asked for one
	// is up to its worker.
	mayBeTask := r.modern && r.method == mcpwire.MethodCallTool && to.Pinned == nil && (to.MarkedForTasks() || to.MakesTasks())
	if (!r.modern || mayBeTask) && r.params.Get("task").Exists() {
		params = rawjson.With(gjson.Parse(params), rawjson.Remove("task"))
		if r.asksForTask() {
			return c.startTask(r, to, params)
		}
	}
	if r.modern && returnsFromURLs(r) {
		if declinedURL(r) {
			return failureReply(r, ranButFailed("server %q needs the user to open a URL, and the user did not agree", to.Server))
		}
		params = rawjson.With(gjson.Parse(params), rawjson.Remove("requestState"), rawjson.Remove("inputResponses"))
	}
	if r.modern && returnsFromConnect(r) {
		if declinedURL(r) {
			return failureReply(r, cmp.Or(r.view.CheckConnected(r.ctx, to.Server), error(events.Errorf(events.Denied, "the user did not agree to go on"))))
		}
		params = rawjson.With(gjson.Parse(params), rawjson.Remove("requestState"), rawjson.Remove("inputResponses"))
	}
	r.params = gjson.Parse(params)
	req := client.Request{Method: r.method, Params: rawjson.Bytes(params), Caller: r.identity(), LogLevel: r.logLevel, Header: r.header}
	if r.progressToken != "" || r.logLevel != "" {
		req.OnNotify = r.notify
	}
	if to.Interactive {
		req.Capabilities = rawjson.Bytes(r.capabilities)
	}
	req.Withdraw = c.draining
	if r.session != nil && r.session.InputEnded != nil {
		req.Withdraw = r.session.InputEnded
	}
	req.TaskIfHeld = r.modern && r.method == mcpwire.MethodCallTool && r.takesTasks()
	if mayBeTask {
		c.allowTask(r, to, &req)
	}
	if to.Interactive && r.modern && r.method != mcpwire.MethodComplete {
		return c.suspender.forward(r, to, req)
	}
	return c.forwarder.forward(r, to, req)
}
