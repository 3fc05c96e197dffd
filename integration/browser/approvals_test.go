//go:build browser

package browser_test

import (
	"strings"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestAnAdminReadsAHeldCallAndDecidesOnlyThatOne(t *testing.T) {
	box, up := harness.New(t), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	rules := []harness.Entry{{"then": "approve", "reason": "deploys need a second person"}}
	serve := box.Serve("--config", box.Config("mcp.json", harness.Servers{"db": harness.HTTP(up).With("rules", rules)}))
	box.AwaitReady("db")
	p := open(t, serve.URL+"/#token="+box.Token())
	first := strings.TrimSpace(box.Must("call", "--task", "db", "echo", `{"n":9007199254740993,"s":"<b>a`+"\u202e\ufe0f\u00a0\ufe01\U000e0100"+`"}`))
	second := strings.TrimSpace(box.Must("call", "--task", "db", "echo", `{"s":"second"}`))
	p.shows(`a[href="#/approvals"] .tally`, "2")
	p.click(`a[href="#/approvals"]`)
	p.shows(".approval pre", "9007199254740993")
	p.shows(".approval pre", `<b>a\u202e\ufe0f\u00a0\ufe01\udb40\udd00`)
	p.fill(".decide input", "planned")
	p.click("#allow")
	p.shows("#decided", "Allowed by")
	p.shows(`a[href="#/approvals"] .tally`, "1")
	p.lacks("#allow")
	box.Must("tasks", "get", first, "--wait")

	p.click("nav.list a")
	p.shows(".approval pre", "second")
	p.click("#deny")
	p.shows("nav.list", "No call is waiting")
	box.Expect(1, harness.Args("tasks get --wait", second), "denied by")

	third := strings.TrimSpace(box.Must("call", "--task", "db", "echo", `{"s":"third"}`))
	p.click("nav.list a")
	p.shows(".approval pre", "third")
	p.shows("#allow", "Allow")
	box.Must("tasks", "cancel", third)
	p.shows(".approval", "was withdrawn, and did not run")
	p.lacks("#allow, #deny")

	p.goTo("#/server?name=db")
	p.click("#call")
	p.shows("#slow", "a rule holds the call")
}
