package gateway

import (
	"strings"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// The tools of search mode that run others.
const callTool, callReadOnlyTool = "call_tool", "call_read_only_tool"

const (
	nameProperty = `"name":{"type":"string","description":"The tool's name, as search_tools gave it."}`
	callSchema   = `"inputSchema":{"type":"object","properties":{` + nameProperty +
		`,"arguments":{"type":"object","description":"The tool's own arguments.","additionalProperties":true}},"required":["name"]}`
	onlyLooks = `"annotations":{"readOnlyHint":true,"openWorldHint":false}`

	// The members of each tool's definition.
	callMembers = `"name":"call_tool","description":"Run a tool that search_tools found. Read its parameters with describe_tool first.",` + callSchema

	callReadOnlyMembers = `"name":"call_read_only_tool","description":"Run a tool that changes nothing, and refuse any other. ` +
		`Use it in place of call_tool wherever search_tools or describe_tool names it in callWith.",` + callSchema + `,"annotations":{"readOnlyHint":true}`

	describeMembers = `"name":"describe_tool","description":"Get a tool's full description and the schema of its arguments.",` +
		`"inputSchema":{"type":"object","properties":{` + nameProperty + `},"required":["name"]},` + onlyLooks

	searchDescription = "Find tools by keywords in their names, descriptions and parameters. The best matches come first."
	searchSchema      = `"inputSchema":{"type":"object","properties":{"query":{"type":"string","description":"A few words for what you want to do, such as: create github issue."},` +
		`"limit":{"type":"integer","minimum":1,"maximum":50,"description":"How many tools to return; 10 by default."}},"required":["query"]}`
)

// metaToolsFor returns the tools of search mode, with commas between.
func metaToolsFor(r *request) string {
	tools := []string{callMembers}
	if r.view.MarkedForTasks() {
		tools[0] = `"execution":{"taskSupport":"optional"},` + callMembers
	}
	if r.view.Searcher().MayHaveReadOnly(r.ctx) {
		tools = append(tools, callReadOnlyMembers)
	}
	// The servers are named here too, since many clients drop instructions.
	search := `"name":"search_tools","description":` + rawjson.Quote(searchDescription+aboutServers(r)) + "," + searchSchema + "," + onlyLooks
	return "{" + strings.Join(append(tools, describeMembers, search), "},{") + "}"
}

func searchInstructions(r *request) string {
	return "There are more tools here than are listed. Find one with search_tools, " +
		"read its parameters with describe_tool, and run it with call_tool, or with the tool that its callWith names." + aboutServers(r)
}

// aboutServers returns a sentence that tells the model what there is to search, or "".
func aboutServers(r *request) string {
	if servers := r.view.Searcher().Overview(r.ctx); servers != "" {
		return " The servers, with how many tools each has: " + servers + "."
	}
	return ""
}
