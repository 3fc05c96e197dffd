package gateway

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/testkit/embedtest"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func annotated(name, annotations string) string {
	return `{"name":"` + name + `","inputSchema":{"type":"object"},"annotations":` + annotations + `}`
}

func TestReadOnlyCallRunsOnlyReadOnlyTools(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		p := f.connect(era, "/mcp?mode=search")
		equal(t, "before any server", p.tools(), "call_tool call_read_only_tool describe_tool search_tools")
		for server, sharing := range map[string]events.Sharing{"s": "", "own": events.PerCaller} {
			up := mcptest.Start(t, mcptest.Options{Tools: []string{
				annotated("look", `{"readOnlyHint":true}`), annotated("rm", `{"readOnlyHint":false}`), annotated("plain", `{}`),
			}})
			f.add(server, up, func(s *events.Spec) { s.Sharing = sharing })
			equal(t, "called", textOf(p.call(callReadOnlyTool, toolCall(server+"__look", `{"a":1}`))), `{"a":1}`)
			for _, tool := range []string{"rm", "plain"} {
				equal(t, tool, failureOf(p.call(callReadOnlyTool, toolCall(server+"__"+tool, "{}"))), `[true,"denied","no"]`)
				equal(t, "executions", up.Executions(tool), 0)
			}
		}
		equal(t, "marked", p.result(mcpwire.MethodListTools, "{}").Get(`tools.#(name=="call_read_only_tool").annotations.readOnlyHint`).Raw, "true")
		for tool, want := range map[string]string{"s__look": callReadOnlyTool, "s__rm": ""} {
			equal(t, "found", p.call("search_tools", `{"query":"`+tool+`"}`).Get("structuredContent.tools.0.callWith").Str, want)
			equal(t, "described", p.call("describe_tool", `{"name":"`+tool+`"}`).Get("structuredContent.callWith").Str, want)
		}
	})
}

func TestReadOnlyCallIsRefusedOnceTheToolHasChanged(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	block := annotated("block", "{}")
	up := mcptest.Start(t, mcptest.Options{Tools: []string{block, annotated("look", `{"readOnlyHint":true}`)}})
	f.add("s", up, func(s *events.Spec) { s.Limits.Concurrency = 1 })
	p := f.connect(mcptest.Modern, "/mcp?mode=search")
	_, blocked, unblock := p.background(mcpwire.MethodCallTool, toolCall(callTool, toolCall("s__block", "{}")))
	up.Wait(t, func(c mcptest.Counts) bool { return c.Running == 1 })
	_, looked, hangUp := p.background(mcpwire.MethodCallTool, toolCall(callReadOnlyTool, toolCall("s__look", "{}")))
	defer hangUp()
	waittest.Until(t, "the call waits for its turn", func() bool { return must(f.client.Activity(t.Context(), "s", client.Caller{}))(t).Queued == 1 })

	up.SetTools(block, annotated("look", `{"readOnlyHint":false}`), annotated("new", "{}"))
	f.await("s", fleettest.Has("new"))
	unblock()
	waittest.Receive(t, blocked)
	equal(t, "outcome", failureOf(waittest.Receive(t, looked).reply().Get("result")), `[true,"stale-snapshot","no"]`)
	equal(t, "executions", up.Executions("look"), 0)
}

func TestSearchModeNamesTheServersThatTheCallerSees(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	up := f.serving(mcptest.Modern, "a", "b")
	for _, name := range []string{"git", "vault"} {
		f.add(name, up)
	}
	_, bearer := f.token(access.Token{Caller: "c", Servers: []string{"git"}, Tools: []string{"a"}})
	p := f.connect(mcptest.Modern, "/mcp?mode=search", bearing(bearer))
	equal(t, "instructions", strings.HasSuffix(p.greeting.Get("instructions").Str, ": git (1)."), true)
	equal(t, "description", strings.HasSuffix(p.result(mcpwire.MethodListTools, "{}").Get(`tools.#(name=="search_tools").description`).Str, ": git (1)."), true)
	equal(t, "no match", p.call("search_tools", `{"query":"zebra"}`).Get("structuredContent.servers").Str, "git (1)")

	for i := range 20 {
		f.add(fmt.Sprint(strings.Repeat("w", 58), 10+i), up)
	}
	servers := f.connect(mcptest.Modern, "/mcp?mode=search").call("search_tools", `{"query":"zebra"}`).Get("structuredContent.servers").Str
	equal(t, servers, strings.HasPrefix(servers, "git (2), vault (2), w") && strings.HasSuffix(servers, ", and 6 more"), true)
}

func TestSearchModeFindsByMeaning(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	f.add("s", f.serving(mcptest.Modern, "mail", "weather"))
	p := f.withEmbeddings(embedtest.Start(t).URL, "m").connect(mcptest.Modern, "/mcp?mode=search")
	equal(t, "found", joined(p.call("search_tools", `{"query":"umbrella"}`).Get("structuredContent.tools.#.name")), "s__weather")
}
