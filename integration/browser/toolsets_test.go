//go:build browser

package browser_test

import (
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestTheToolSetsPageShowsEachChoiceAsText(t *testing.T) {
	box := harness.New(t)
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("get", "drop")})
	serve := box.Serve("--config", box.Write("mcp.json", `{"mcpServers":{"db":{"url":"`+up.URL()+`"}},"toolsets":{"<b>a":{"db":["*","!drop","!drip"]},"bad":[]}}`))
	box.AwaitReady("db")
	p := open(t, serve.URL+"/#token="+box.Token())
	p.click(`a[href="#/toolsets"]`)
	for _, text := range []string{"<b>a", "/mcp?toolset=%3Cb%3Ea", "1 of 2 tools", "Nothing matches db: !drip"} {
		p.shows("section.card:first-child", text)
	}
	p.shows("section.card:last-child", "Invalid")
}
