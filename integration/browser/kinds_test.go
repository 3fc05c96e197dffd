//go:build browser

package browser_test

import (
	"net/http/httptest"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/oauthtest"
)

func TestAnOwnerSeesReplicasSleepAndAccountsOnAPhone(t *testing.T) {
	box, echo := harness.New(t), mcptest.Options{Tools: mcptest.Tools("echo")}
	locked := httptest.NewServer(oauthtest.Start(t, oauthtest.Options{}).Protect(mcptest.New(echo)))
	t.Cleanup(locked.Close)
	serve := box.Serve("--config", box.Config("mcp.json", harness.Servers{
		"twice":  harness.HTTP(mcptest.Start(t, echo)).With("replicas", 2),
		"sleepy": harness.Stdio(mcptest.Start(t, echo)).With("start", "on-use").With("idleTimeout", "1s"),
		"own":    {"url": locked.URL + "/mcp", "credentials": "personal"},
	}))
	p := open(t, serve.URL+"/#token="+newToken(t, box, "boss", "owner"))
	p.do(chromedp.EmulateViewport(390, 740))
	p.shows(row("twice")+" .badge.warn", "1 of 2 replicas")
	p.shows(row("own")+" .badge", "personal")
	p.shows(row("sleepy"), "asleep")
	p.await("[...document.querySelectorAll('.servers .badge')].every(badge => badge.offsetWidth)")

	p.goTo("#/server?name=twice")
	p.shows(".facts", "1 of 2 ready, too few workers")
	p.click("#refresh")
	p.shows(".outcome", "Refreshed")

	p.goTo("#/server?name=sleepy&tab=stderr")
	p.shows(".facts", "asleep until its next call")
	p.shows(".tabs [aria-current]", "Stderr")

	p.goTo("#/server?name=own")
	p.shows(".empty", "listed with their own account")
	p.shows(`.facts a[href="connections"]`, "yours is not connected")
}
