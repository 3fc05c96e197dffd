package integration_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func awaitAuditedCalls(t *testing.T, box *harness.Box, want int) {
	t.Helper()
	harness.Eventually(t, func() error {
		if n := strings.Count(box.Must("audit", "--no-follow"), "tools/call"); n != want {
			return fmt.Errorf("the audit has %d calls, want %d", n, want)
		}
		return nil
	})
}

func TestRulesTestReplaysTheAuditedCalls(t *testing.T) {
	t.Parallel()
	box, serve, up := serveOne(t, harness.Entry{"auditPayloads": true}, mcptest.Tools("query", "migrate")...)
	box.Must("apply", box.Config("more.json", harness.Servers{"quiet": harness.HTTP(up)}))
	calls := [][]string{
		{"up", "query", `{"sql":"drop a"}`}, {"up", "query", `{"sql":"drop b"}`}, {"up", "query", `{"sql":"select"}`}, {"up", "query"},
		{"up", "query", `{"sql":"` + strings.Repeat("x", 17<<10) + `"}`}, {"up", "migrate"},
		{"quiet", "query", `{"sql":"drop c"}`}, {"quiet", "migrate"},
	}
	for _, call := range calls {
		box.Must(append([]string{"call"}, call...)...)
	}
	box.Expect(1, harness.Args("call up no_such_tool"), "unknown-tool") // which no rule would have let run
	awaitAuditedCalls(t, box, len(calls)+1)

	const text = `{"defaults": {"rules": [
		{"tools": ["query"], "when": "has(args.sql) && args.sql.startsWith('drop')", "then": "deny", "reason": "tables stay"},
		{"tools": ["migrate"], "when": "!has(tool.annotations.title) && !('dba' in caller.groups)", "then": "approve"}]},
		"mcpServers": {"up": {"url": "${NOT_SET_HERE}"}, "quiet": {"command": "x"}}}`
	file := box.Write("next.json", text)
	for _, flags := range [][]string{nil, {"--url", serve.URL, "--token", box.Token()}} {
		box.Expect(0, append([]string{"rules", "test", file}, flags...), "denied 2 up query bus 1", "tables stay", "held 1 quiet migrate",
			"Of 8 calls, 2 would have been denied, 2 held and 2 allowed; 2 could not be judged", "auditPayloads")
	}
	report := box.Expect(1, harness.Args("rules test --exit-code --json", file)).Stdout
	if got := gjson.Get(report, "[calls,denied,held,allowed,unjudged,findings.#]").Raw; got != "[8,2,2,2,2,5]" {
		t.Errorf("the report is %s", report)
	}
	if n := up.Requests("tools/call"); n != len(calls) {
		t.Errorf("the server got %d calls", n)
	}

	broken := box.Write("broken.json", strings.Replace(text, "caller.groups", "caller.group", 1))
	for _, command := range []string{"rules test", "check", "apply --dry-run"} {
		box.Expect(1, harness.Args(command, broken), "line 3: defaults.rules[1].when reads caller.group,")
	}
}

func TestDiffNamesWhoWillBreak(t *testing.T) {
	t.Parallel()
	box, serve, up := serveOne(t, harness.Entry{"drift": "hold"}, described("goes", "a"), described("changes", "a"), described("stays", "a"))
	for caller, tools := range map[string][]string{"ann": {"goes", "goes"}, "bob": {"changes"}, "cyd": {"stays"}} {
		agent := visitor{t: t, url: serve.URL, token: box.NewToken(caller)}
		for _, tool := range tools {
			harness.Lacks(t, agent.call("up__"+tool, "{}"), "failed")
		}
	}
	awaitAuditedCalls(t, box, 4)
	up.SetTools(described("changes", "b"), described("stays", "a"))
	box.Await("up", func(s harness.Status) bool { return s.Held && s.Revision == 2 })

	admin := visitor{t: t, url: serve.URL, token: box.Token()}
	for _, flags := range [][]string{nil, {"--url", serve.URL, "--token", admin.token}} {
		held := box.Expect(0, append([]string{"diff", "up"}, flags...), "used by bob: 1 call")
		harness.Lacks(t, held.Stdout, "cyd")
		box.Expect(0, append([]string{"diff", "up", "1", "2"}, flags...), "- tool goes BREAKING used by ann: 2 calls")
	}
	if got := gjson.Get(box.Must("diff", "up", "--breaking", "--json"), "callers.#.[tool,caller,calls]").Raw; got != `[["goes","ann",2]]` {
		t.Errorf("the callers of breaking changes are %s", got)
	}
	_, card := admin.try(visit{method: "GET", path: "/ui/api/held?server=up"})
	if got := gjson.Get(card, `changes.#(name=="changes").callers.#.caller`).Raw; got != `["bob"]` {
		t.Errorf("the card is %s", card)
	}

	// Who called what is for those who may read the audit stream.
	for _, token := range []string{box.NewToken("reader", "--role", "read"), box.NewToken("narrow", "--role", "admin", "--server", "up")} {
		for _, path := range []string{"/ui/api/diff?server=up&from=1&to=2", "/api/v1/servers/up/diff?from=1&to=2"} {
			_, body := visitor{t: t, url: serve.URL, token: token}.try(visit{method: "GET", path: path})
			harness.Contains(t, body, "goes")
			harness.Lacks(t, body, `"ann"`, "callers")
		}
	}
}
