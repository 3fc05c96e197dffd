package gateway

import (
	"testing"

	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestACallOfAToolThatHasJustGoneReachesItsOwner(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	up := f.add("s", f.serving(mcptest.Legacy, "echo", "gone", "stays"))
	p := f.connect(mcptest.Legacy, "/mcp")
	equal(t, "at first", p.tools(), "s__echo s__gone s__stays")
	up.SetQuiet(true)
	up.SetTools(mcptest.Tool("stays"))
	f.refresh("s")
	equal(t, "after the refresh", p.tools(), "s__stays")
	for _, name := range []string{"s__gone", "s__never"} {
		equal(t, name, p.failure(mcpwire.MethodCallTool, `{"name":"`+name+`"}`).Get("code").Int(), -32602)
	}
	up.SetTools(mcptest.Tools("echo", "stays")...)
	equal(t, "a tool that is back", p.call("s__echo", `{"n":1}`).Get("content.0.text").Str, `{"n":1}`)
}
