package gateway

import (
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestSearchModeFindsDescribesAndCalls(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		const rest = `,"description":"Opens a\n ticket.","inputSchema":{"type":"object","properties":{"assignee":{"type":"string"}}}}`
		up := mcptest.Start(t, mcptest.Options{Tools: append(mcptest.Tools("listIssues", "progress", "rm"), `{"name":"createIssue"`+rest)})
		up.SetInstructions("Be brief.")
		f.add("git", up, func(s *events.Spec) { s.View.Rename = map[string]string{"rm": "erase"} })
		p := f.connect(era, "/mcp?mode=search")
		equal(t, "tools", p.tools(), "call_tool describe_tool search_tools")

		for arguments, want := range map[string]string{
			`{"query":"create issues"}`: "git__createIssue git__listIssues", `{"query":"create issues","limit":1}`: "git__createIssue",
			`{"query":"assignee"}`: "git__createIssue", `{"query":"erase"}`: "git__erase", `{"query":"zebra"}`: "",
		} {
			equal(t, arguments, joined(p.call("search_tools", arguments).Get("structuredContent.tools.#.name")), want)
		}
		equal(t, "a hit", textOf(p.call("search_tools", `{"query":"ticket"}`)),
			`{"tools":[{"name":"git__createIssue","server":"git","description":"Opens a ticket."}],"matches":1}`)
		equal(t, "described", textOf(p.call("describe_tool", `{"name":"git__createIssue"}`)),
			`{"server":"git","tool":{"name":"git__createIssue"`+rest+`,"serverInstructions":"Be brief."}`)
		equal(t, "called", textOf(p.call("call_tool", toolCall("git__createIssue", `{"n":9007199254740993}`))), `{"n":9007199254740993}`)
		x := p.start(mcpwire.MethodCallTool, `{"name":"call_tool","arguments":{"name":"git__progress"},"_meta":{"progressToken":5}}`)
		equal(t, "progress", x.expect("notifications/progress").Get("params.progressToken").Raw, "5")

		for _, c := range [][3]string{
			{"search_tools", `{}`, "bad-request"}, {"call_tool", `{"name":"git__erase","arguments":"{}"}`, "bad-request"},
			{"call_tool", `{"name":"git__erase","name":"git__erase"}`, "bad-request"}, {"describe_tool", `{"name":"none"}`, "unknown-tool"},
		} {
			equal(t, c[0]+c[1], failureOf(p.call(c[0], c[1])), `[true,"`+c[2]+`","no"]`)
		}
		equal(t, "a tool called directly", p.failure(mcpwire.MethodCallTool, toolCall("git__erase", "{}")).Get("code").Int(), -32602)
		equal(t, "executions", up.Executions("rm"), 0)
	})
}
