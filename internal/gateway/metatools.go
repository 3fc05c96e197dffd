package gateway

import (
	"cmp"
	"strconv"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/rawjson"
)

const (
	defaultHits = 10
	maxHits     = 50

	searchInstructions = "There are more tools here than are listed. Find one with search_tools, " +
		"read its parameters with describe_tool, and run it with call_tool."

	metaTools = `{"name":"call_tool","description":"Run a tool that search_tools found. Read its parameters with describe_tool first.",` +
		`"inputSchema":{"type":"object","properties":{"name":{"type":"string","description":"The tool's name, as search_tools gave it."},` +
		`"arguments":{"type":"object","description":"The tool's own arguments.","additionalProperties":true}},"required":["name"]}},` +

		`{"name":"describe_tool","description":"Get a tool's full description and the schema of its arguments.",` +
		`"inputSchema":{"type":"object","properties":{"name":{"type":"string","description":"The tool's name, as search_tools gave it."}},` +
		`"required":["name"]},"annotations":{"readOnlyHint":true,"openWorldHint":false}},` +

		`{"name":"search_tools","description":"Find tools by keywords in their names, descriptions and parameters. The best matches come first.",` +
		`"inputSchema":{"type":"object","properties":{"query":{"type":"string","description":"A few words for what you want to do, such as: create github issue."},` +
		`"limit":{"type":"integer","minimum":1,"maximum":50,"description":"How many tools to return; 10 by default."}},` +
		`"required":["query"]},"annotations":{"readOnlyHint":true,"openWorldHint":false}}`
)

// metaToolsFor says that call_tool, which comes first, may be a task if any tool is marked so.
func metaToolsFor(v catalog.View) string {
	if v.MarkedForTasks() {
		return `{"execution":{"taskSupport":"optional"},` + metaTools[1:]
	}
	return metaTools
}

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
	key := map[string]string{"search_tools": "query", "describe_tool": "name", "call_tool": "name"}[tool]
	if key == "" {
		return errorf(jsonrpc.CodeInvalidParams, "there is no tool %q here; run the tools that search_tools finds with call_tool", tool)
	}
	if tool != "call_tool" && r.asksForTask() {
		return errorf(jsonrpc.CodeMethodNotFound, "%s cannot be a task; call it without params.task", tool)
	}
	arguments, err := rawjson.Only(r.params, "arguments")
	given, refusal := stringParam(arguments, key)
	if err != nil || refusal != nil {
		return failureReply(r, events.Errorf(events.BadRequest, "%s needs the argument %q, once, as a string", tool, key))
	}
	switch tool {
	case "search_tools":
		return searchTools(r, given, int(cmp.Or(arguments.Get("limit").Int(), defaultHits)))
	case "describe_tool":
		return describeTool(r, given)
	}

	to, refusal := c.router.route(r, catalog.Tools, given)
	if refusal != nil {
		return *refusal
	}
	inner, err := rawjson.Only(arguments, "arguments")
	if err != nil || inner.Type != gjson.Null && !inner.IsObject() {
		return failureReply(r, events.Errorf(events.BadRequest, `the "arguments" of call_tool must be one object`))
	}
	if !inner.IsObject() {
		inner.Raw = "{}"
	}
	return c.relay(r, to, rawjson.With(r.params, rawjson.Set("name", rawjson.Quote(to.Name)), rawjson.Set("arguments", inner.Raw)))
}

func searchTools(r *request, query string, limit int) reply {
	found, matches := r.view.Search(r.ctx, query, min(max(limit, 1), maxHits))
	if r.ctx.Err() != nil {
		return errorf(jsonrpc.CodeInternalError, "the request ended before its turn came")
	}
	tools := make([]string, len(found))
	for i, f := range found {
		tools[i] = rawjson.Object(rawjson.Set("name", rawjson.Quote(f.Name)), rawjson.Set("server", rawjson.Quote(f.Server)),
			rawjson.Set("description", rawjson.Quote(f.Description)))
	}
	return r.result(structured(rawjson.Object(rawjson.Set("tools", rawjson.Array(tools)), rawjson.Set("matches", strconv.Itoa(matches)))))
}

func describeTool(r *request, name string) reply {
	to, failure := find(r, catalog.Tools, name)
	if failure != nil {
		return failureReply(r, failure)
	}
	described := []rawjson.Member{rawjson.Set("server", rawjson.Quote(to.Server)), rawjson.Set("tool", to.Definition())}
	if instructions := r.view.InstructionsOf(to); instructions != "" {
		described = append(described, rawjson.Set("serverInstructions", rawjson.Quote(instructions)))
	}
	return r.result(structured(rawjson.Object(described...)))
}

// structured returns a tool's result that has an object both as it is and as text.
func structured(json string) string {
	return `{"content":[` + textBlock(json) + `],"structuredContent":` + json + `}`
}
