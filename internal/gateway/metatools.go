package gateway

import (
	"cmp"
	"errors"
	"strconv"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/search"
)

const maxHits = 50

// metaTool serves tools/call in search mode. A mistake in the arguments is a
// result, which the model gets to see.
func (c *calls) metaTool(r *request) reply {
	tool, refusal := stringParam(r.params, "name")
	if refusal != nil {
		return *refusal
	}
	if namesReader(r, tool) {
		return c.named(r, catalog.Tools)
	}
	key := map[string]string{"search_tools": "query", "describe_tool": "name", callTool: "name", callReadOnlyTool: "name"}[tool]
	if key == "" {
		return errorf(jsonrpc.CodeInvalidParams, "there is no tool %q here; run the tools that search_tools finds with call_tool", tool)
	}
	if tool != callTool && r.asksForTask() {
		return errorf(jsonrpc.CodeMethodNotFound, "%s cannot be a task; call it without params.task", tool)
	}
	arguments, err := rawjson.Only(r.params, "arguments")
	given, refusal := stringParam(arguments, key)
	if err != nil || refusal != nil {
		return failureReply(r, events.Errorf(events.BadRequest, "%s needs the argument %q, once, as a string", tool, key))
	}
	switch tool {
	case "search_tools":
		return searchTools(r, c.meaning, given, int(cmp.Or(arguments.Get("limit").Int(), search.DefaultLimit)))
	case "describe_tool":
		return describeTool(r, given)
	}

	to, refusal := c.router.route(r, catalog.Tools, given)
	if refusal != nil {
		return *refusal
	}
	inner, err := rawjson.Only(arguments, "arguments")
	if err != nil || inner.Type != gjson.Null && !inner.IsObject() {
		return failureReply(r, events.Errorf(events.BadRequest, `the "arguments" of %s must be one object`, tool))
	}
	if !inner.IsObject() {
		inner.Raw = "{}"
	}
	if tool == callReadOnlyTool {
		to.Pinned, err = pinReadOnly(r, to)
		if errors.Is(err, errNotReadOnly) {
			return *c.router.refuse(r, given, events.Errorf(events.Denied, "%s is not marked as read-only; run it with %s", given, callTool))
		} else if err != nil {
			return replyWith(r, to, serverResult{}, err)
		}
	}
	return c.relay(r, to, rawjson.With(r.params, rawjson.Set("name", rawjson.Quote(to.Name)), rawjson.Set("arguments", inner.Raw)))
}

func searchTools(r *request, meaning search.Meaning, query string, limit int) reply {
	found, matches := r.view.Searcher().Search(r.ctx, meaning, query, min(max(limit, 1), maxHits))
	if r.ctx.Err() != nil {
		return errorf(jsonrpc.CodeInternalError, "the request ended before its turn came")
	}
	tools := make([]string, len(found))
	for i, f := range found {
		tools[i] = rawjson.Object(rawjson.Set("name", rawjson.Quote(f.Name)), rawjson.Set("server", rawjson.Quote(f.Server)),
			rawjson.Set("description", rawjson.Quote(f.Description)), callWith(f.ReadOnly))
	}
	answer := []rawjson.Member{rawjson.Set("tools", rawjson.Array(tools)), rawjson.Set("matches", strconv.Itoa(matches))}
	if len(found) == 0 { // servers may have come since the client's list
		answer = append(answer, rawjson.Set("servers", rawjson.Quote(r.view.Searcher().Overview(r.ctx))))
	}
	return r.result(structured(rawjson.Object(answer...)))
}

func describeTool(r *request, name string) reply {
	to, failure := find(r, catalog.Tools, name)
	if failure != nil {
		return failureReply(r, failure)
	}
	described := []rawjson.Member{rawjson.Set("server", rawjson.Quote(to.Server)), rawjson.Set("tool", to.Definition()), callWith(search.ReadOnly(to.Definition()))}
	if instructions := r.view.InstructionsOf(to); instructions != "" {
		described = append(described, rawjson.Set("serverInstructions", rawjson.Quote(instructions)))
	}
	return r.result(structured(rawjson.Object(described...)))
}

// structured returns a tool's result that has an object both as it is and as text.
func structured(json string) string {
	return `{"content":[` + textBlock(json) + `],"structuredContent":` + json + `}`
}
