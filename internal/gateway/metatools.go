package gateway

import (
	"cmp"
	"strconv"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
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

// callMetaTool serves tools/call in search mode. A mistake in the arguments is a
// result, which the model gets to see.
func (g *Gateway) callMetaTool(r *request) reply {
	tool, refusal := text(r.params, "name")
	if refusal != nil {
		return *refusal
	}
	key := map[string]string{"search_tools": "query", "describe_tool": "name", "call_tool": "name"}[tool]
	if key == "" {
		return rpcError(jsonrpc.CodeInvalidParams, "there is no tool %q here; run the tools that search_tools finds with call_tool", tool)
	}
	arguments, err := rawjson.Only(r.params, "arguments")
	given, refusal := text(arguments, key)
	if err != nil || refusal != nil {
		return r.failure(events.Errorf(events.BadRequest, "%s needs the argument %q, once, as a string", tool, key))
	}
	if tool == "search_tools" {
		return r.searchTools(given, int(cmp.Or(arguments.Get("limit").Int(), defaultHits)))
	}

	if tool == "call_tool" {
		if failure := r.admit(); failure != nil {
			return g.turnAway(r, given, failure)
		}
	}
	to, failure := r.named(tools, given)
	if failure != nil && tool == "call_tool" {
		return g.turnAway(r, given, failure)
	} else if failure != nil {
		return r.failure(failure)
	}
	if tool == "describe_tool" {
		described := []member{{"server", quote(to.server)}, {"tool", to.item.json}}
		if instructions := r.instructionsOf(to.entry); instructions != "" {
			described = append(described, member{"serverInstructions", quote(instructions)})
		}
		return r.structured(object(described...))
	}
	inner, err := rawjson.Only(arguments, "arguments")
	if err != nil || inner.Type != gjson.Null && !inner.IsObject() {
		return r.failure(events.Errorf(events.BadRequest, `the "arguments" of call_tool must be one object`))
	}
	if !inner.IsObject() {
		inner.Raw = "{}"
	}
	return g.relay(r, to, with(r.params, member{"name", quote(to.own)}, member{"arguments", inner.Raw}))
}

func (r *request) searchTools(query string, limit int) reply {
	found, matches := r.search(r.ctx, query, min(max(limit, 1), maxHits))
	tools := make([]string, len(found))
	for i, f := range found {
		tools[i] = object(member{"name", quote(f.Name)}, member{"server", quote(f.Server)}, member{"description", quote(f.Description)})
	}
	return r.structured(object(member{"tools", array(tools)}, member{"matches", strconv.Itoa(matches)}))
}

func (r *request) structured(json string) reply {
	return r.own(object(member{"content", array([]string{textBlock(json)})}, member{"structuredContent", json}))
}
