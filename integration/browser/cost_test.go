//go:build browser

package browser_test

import (
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestTheContextPageShowsSizesAndWarnings(t *testing.T) {
	box := harness.New(t)
	up := mcptest.Start(t, mcptest.Options{Tools: []string{mcptest.Tool("get"), `{"name":"<b>either","inputSchema":{"type":"object","oneOf":[{}]}}`}})
	serve := box.Serve("--config", box.Write("mcp.json", `{"mcpServers":{"db":{"url":"`+up.URL()+`"}},"toolsets":{"review":{"db":["get"]}}}`))
	box.AwaitReady("db")
	p := open(t, serve.URL+"/#token="+box.Token())
	p.click(`a[href="#/context"]`)
	p.shows("[data-size=db] td:first-of-type", "2")
	p.shows("[data-size=review] td:first-of-type", "1")
	p.shows("[data-rule=top-level-combinator]", `Anthropic refuses tool "<b>either"`)
}
