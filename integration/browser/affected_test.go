//go:build browser

package browser_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestTheCardOfAHeldChangeNamesWhoWillBreak(t *testing.T) {
	box, up := harness.New(t), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("lookup", "goes")})
	serve := box.Serve("--config", box.Config("mcp.json", harness.Servers{"db": harness.HTTP(up).With("drift", "hold")}))
	box.AwaitReady("db")
	box.Must("call", "db", "goes")
	box.Must("call", "--url", serve.URL, "--token", newToken(t, box, "ann", "admin"), "db", "lookup")
	harness.Eventually(t, func() error {
		if strings.Count(box.Must("audit", "--no-follow"), "tools/call") < 2 {
			return errors.New("the calls are not audited yet")
		}
		return nil
	})
	up.SetTools(lookup)

	p := open(t, serve.URL+"/#token="+box.Token())
	p.shows(row("db"), "Change held")
	p.click(row("db") + " a")
	p.shows(".review .warn .callers", "Used by ann (1 call")
	p.shows(".review .bad .callers", "Used by bus (1 call")
	p.shows(".review .callers", " ago)")
}
