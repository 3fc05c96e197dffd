//go:build browser

package browser_test

import (
	"encoding/json"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

const lookup = `{"name":"lookup","inputSchema":{"type":"object","required":["number"],"properties":{
	"number":{"type":"integer","maximum":9223372036854775807},"note":{"type":"string"}}}}`

func newToken(t *testing.T, box *harness.Box, caller, role string) string {
	t.Helper()
	return strings.TrimSpace(box.Must("token", "create", caller, "--role", role))
}

func TestAnAdminWatchesARecoveryApprovesAChangeAndCallsATool(t *testing.T) {
	box := harness.New(t)
	flaky := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	guarded := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	serve := box.Serve("--config", box.Config("mcp.json", harness.Servers{
		"guarded": harness.HTTP(guarded).With("drift", "hold"),
		"wobbly":  harness.HTTP(flaky).With("backoffMax", "500ms").With("staleFor", "1ms"),
	}))
	box.AwaitReady("guarded", "wobbly")

	p := open(t, serve.URL)
	p.fill("#token", "wrong"+kb.Enter)
	p.shows("[role=alert]", "not valid")
	p.eval("document.getElementById('token').value = ''")
	p.fill("#token", newToken(t, box, "ops", "admin")+kb.Enter)
	p.shows(row("wobbly"), "Ready")
	p.eval("window.sameDocument = true")

	heal := flaky.Answer("tools/list", mcptest.Fail(-32603, "the index is on fire"))
	flaky.Notify(mcptest.ToolList)
	p.shows("tbody:first-of-type"+row("wobbly"), "the index is on fire")
	if hue := p.hue("wobbly"); hue != "red" {
		t.Errorf("a broken server is %s, want red", hue)
	}
	p.shows("[data-event=evicted]", "wobbly")
	p.shows(row("wobbly")+" .badge", "tools not offered")
	heal()
	p.shows(row("wobbly"), "Ready")
	p.lacks(row("wobbly") + " .badge")
	if hue := p.hue("wobbly"); hue != "green" {
		t.Errorf("a server that has recovered is %s, want green", hue)
	}

	guarded.SetTools(mcptest.Tool("echo"), mcptest.Tool("draft"))
	p.shows(row("guarded"), "Change held")
	p.click(row("guarded") + " a")
	p.shows(".review", "draft")
	// A change that arrives during the review must not slip under the button.
	guarded.SetTools(mcptest.Tool("echo"), lookup)
	p.lacks("#approve")
	p.click("#review-again")
	p.shows(".review", "lookup")
	p.lacks(`.list a[href$="tool=lookup"]`)
	p.click("#approve")
	p.lacks(".review")

	p.click(`.list a[href$="tool=lookup"]`)
	p.shows("#definition", "9223372036854775807")
	p.fill("[name=argument-number]", "9007199254740993")
	p.fill("[name=argument-note]", `a "quote"`)
	p.click("#call")
	p.shows("#result details", `"number": 9007199254740993`)
	sent := guarded.Last("tools/call")
	if sent.Get("arguments.number").Raw != "9007199254740993" || sent.Get("arguments.note").Str != `a "quote"` || guarded.Executions("lookup") != 1 {
		t.Errorf("the server got %s, and ran it %d times", sent.Params, guarded.Executions("lookup"))
	}

	before := guarded.Counts()
	p.click("#refresh")
	p.shows(".outcome", "Refreshed: 2 tools")
	p.click("#reconnect")
	p.shows(".outcome", "Reconnected")
	if after := guarded.Counts(); after.Listings < before.Listings+2 || after.Connections != before.Connections+1 {
		t.Errorf("the buttons took the server from %+v to %+v", before, after)
	}
	p.click(`.tabs a[href$="tab=revisions"]`)
	p.shows(".pane .diff", "lookup")
	if p.eval("window.sameDocument") != "true" {
		t.Error("the page was reloaded along the way")
	}
}

func TestWhatAServerSaysStaysText(t *testing.T) {
	const markup = `<img src=x onerror="window.ran=1"><script>window.ran=1</script><b>bold</b>`
	quoted, _ := json.Marshal(markup)
	box := harness.New(t)
	up := mcptest.Start(t, mcptest.Options{Tools: []string{fmt.Sprintf(
		`{"name":%[1]s,"description":%[1]s,"inputSchema":{"type":"object","properties":{"text":{"type":"string","description":%[1]s}}}}`, quoted)}})
	serve := box.Serve("--no-auth", "--config", box.Config("mcp.json", harness.Servers{"<b>a/b</b>?&": harness.Stdio(up)}))
	box.AwaitReady("<b>a/b</b>?&")
	up.Child(t, 0).Stderr(markup + "\n")

	p := open(t, serve.URL)
	isText := func(selector string) {
		t.Helper()
		p.shows(selector, markup)
		if made := p.eval("window.ran || document.querySelector('main :is(img, script, b)')?.outerHTML"); made != "undefined" {
			t.Errorf("at %s the page made %s", selector, made)
		}
	}
	p.shows("[data-server] a", "<b>a/b</b>?&")
	p.click("[data-server] a")
	isText("#tool-name")
	isText("#tool-description")
	isText(".try small")
	up.Answer("tools/call", mcptest.Text(markup))
	p.click("#call")
	isText("#result")
	for tab, selector := range map[string]string{"revisions": ".diff", "events": ".timeline", "stderr": "#stderr"} {
		p.click(fmt.Sprintf(`.tabs a[href$="tab=%s"]`, tab))
		isText(selector)
	}
}

func TestTheKeyboardSearchesPagesAndOpens(t *testing.T) {
	box, farm, servers := harness.New(t), mcptest.StartFarm(t), harness.Servers{}
	for i := range 60 {
		name := fmt.Sprintf("server-%02d", i)
		servers[name] = harness.HTTP(farm.Add(name, mcptest.Options{Tools: mcptest.Tools("echo", fmt.Sprintf("only_%02d", i))}))
	}
	serve := box.Serve("--config", box.Config("mcp.json", servers))

	p := open(t, serve.URL+"/#token="+newToken(t, box, "guest", "read"))
	p.shows(".health .figure", "60 of 60")
	if address := p.eval("location.href"); strings.Contains(address, "token") {
		t.Errorf("the token stayed in the address, %s", address)
	}
	p.press("]")
	p.shows(".pager", "51–60 of 60")
	// Unlike a keyboard, chromedp types the slash even though the page took the key.
	p.press("/" + kb.Backspace + "only_07")
	p.await("document.querySelectorAll('[data-server]').length === 1")
	p.press(kb.ArrowDown + kb.Enter)
	p.shows("h1", "server-07")
	p.shows("#tool-name", "only_07")
	p.lacks("#call, #refresh, #reconnect") // a reader's page
	p.press(kb.Escape)
	p.await("document.getElementById('search')?.value === 'only_07'")
	p.set("#search", "")
	p.shows(".pager", "1–50 of 60")
	p.press("]")
	p.click(row("server-59") + " a")
	p.shows("h1", "server-59")
	p.press(kb.Escape)
	p.shows(".pager", "51–60 of 60")

	p.do(chromedp.EmulateViewport(360, 740))
	for _, view := range []struct{ hash, selector string }{
		{"#/", ".servers"}, {"#/workers", ".worker"}, {"#/events", "[data-event]"}, {"#/server?name=server-07", "#definition"},
	} {
		p.eval(fmt.Sprintf("location.hash = %q", view.hash))
		p.shows(view.selector, "")
		if width := p.eval("document.documentElement.scrollWidth"); width != "360" {
			t.Errorf("%s is %s pixels wide on a screen of 360", view.hash, width)
		}
	}
}

func TestThePageSaysWhenItIsNotLiveAndComesBack(t *testing.T) {
	box := harness.New(t)
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	box.Serve("--config", box.Config("mcp.json", harness.Servers{"up": harness.HTTP(up)}))
	gateway := box.Gateway()
	token := newToken(t, box, "guest", "read")
	p := open(t, gateway.URL+"/#token="+token)
	p.shows(row("up"), "Ready")

	gateway.Stop()
	p.shows("#offline", "Not live")
	up.SetTools(mcptest.Tools("echo", "second")...)
	// Another process takes the viewer on, with nothing handed over.
	_, port, _ := net.SplitHostPort(strings.TrimPrefix(gateway.URL, "http://"))
	box.Gateway("--listen", "127.0.0.1:"+port)
	p.lacks("#offline")
	p.shows(row("up")+" .tools", "2")

	box.Must("token", "revoke", token)
	p.shows(".signin [role=alert]", "revoked")
}
