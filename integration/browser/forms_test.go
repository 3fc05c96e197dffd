//go:build browser

package browser_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

// TestThePageNeverMisleads has one fleet and one browser, since starting them is most of its time.
func TestThePageNeverMisleads(t *testing.T) {
	box := harness.New(t)
	start := func() *mcptest.Server { return mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")}) }
	plain, guarded, ruled := start(), start(), start()
	serve := box.Serve("--config", box.Config("mcp.json", harness.Servers{
		"plain":         harness.HTTP(plain),
		longName + "eu": harness.HTTP(start()),
		"guarded":       harness.HTTP(guarded).With("drift", "hold"),
		"ruled":         harness.HTTP(ruled).With("rules", []harness.Entry{{"then": "approve"}}),
	}))
	box.AwaitReady("plain", "guarded", "ruled", longName+"eu")
	proxy := startLossyProxy(t, serve.URL)
	first := open(t, proxy.url+"/#token="+newToken(t, box, "ops", "admin"))
	first.shows(".who", "ops")
	part := func(name string, run func(p *page)) {
		t.Run(name, func(t *testing.T) { run(&page{t, first.ctx}) })
	}
	part("a tool that is gone has no form", func(p *page) { goneTool(p, plain) })
	part("a form calls only its own definition", func(p *page) { changedTool(p, plain, proxy) })
	part("what is shown is what is sent", func(p *page) { everyField(p, plain) })
	part("images are shown", func(p *page) { images(p, plain) })
	part("a lost call runs once", func(p *page) { lostCall(p, plain, proxy) })
	part("lost actions on a server", func(p *page) { lostActions(p, guarded, proxy) })
	part("a lost decision", func(p *page) { lostDecision(p, box.For(p.t), proxy) })
	part("the search finds, and Esc keeps it", func(p *page) { searching(p, plain, guarded) })
	part("a phone shows whole names", func(p *page) { onAPhone(p, plain) })
	part("tabs keep their own sign-ins", func(p *page) { signIns(p, box.For(p.t), serve.URL) })
}

func (p *page) goTo(hash string) {
	p.t.Helper()
	p.eval(fmt.Sprintf("location.hash = %q", hash))
}

// set gives a field a value at once, as pasting or choosing does.
func (p *page) set(selector, value string) {
	p.t.Helper()
	p.shows(selector, "")
	p.eval(fmt.Sprintf("(e => { e.value = %q; e.dispatchEvent(new Event('input')) })(document.querySelector(%q))", value, selector))
}

// calls presses "Call tool", and checks the arguments that the server gets.
func (p *page) calls(up *mcptest.Server, want string) {
	p.t.Helper()
	before := up.Requests("tools/call")
	p.click("#call")
	harness.Eventually(p.t, func() error {
		if up.Requests("tools/call") == before {
			return fmt.Errorf("no call came, and the page shows:\n%s", p.eval("document.body.innerText"))
		}
		return nil
	})
	p.shows("#call", "Call tool")
	if got := up.Last("tools/call").Get("arguments|@ugly").Raw; got != want {
		p.t.Errorf("the server got %s, want %s", got, want)
	}
}

func goneTool(p *page, up *mcptest.Server) {
	up.SetTools(mcptest.Tools("delete_all", "look")...)
	p.goTo("#/server?name=plain&tool=look")
	p.shows("#tool-name", "look")
	up.SetTools(mcptest.Tools("delete_all", "peek")...)
	p.shows(".pane", "look is no longer offered")
	p.lacks("#call")

	// The same goes for the tool that opens when none is named.
	p.goTo("#/server?name=plain")
	p.shows("#tool-name", "delete_all")
	up.SetTools(mcptest.Tools("peek")...)
	p.shows(".pane", "delete_all is no longer offered")
	p.lacks("#call")
}

func changedTool(p *page, up *mcptest.Server, proxy *lossyProxy) {
	withModes := func(modes string) string {
		return `{"name":"echo","inputSchema":{"type":"object","properties":{"mode":{"enum":[` + modes + `]},"note":{"type":"string"}}}}`
	}
	up.SetTools(withModes(`"keep","wipe"`))
	p.goTo("#/server?name=plain&tool=echo")
	p.set("[name=argument-mode]", `"wipe"`)
	p.fill("[name=argument-note]", "kept")

	// The change comes after the click, so only the gateway can stop the call.
	arrived, release := make(chan struct{}), make(chan struct{})
	proxy.delayNext(func() {
		close(arrived)
		select {
		case <-release:
		case <-p.t.Context().Done():
		}
	})
	p.click("#call")
	waittest.Receive(p.t, arrived)
	up.SetTools(withModes(`"safe","keep"`))
	p.shows("#tool-changed", "has changed")
	close(release)
	p.shows("#result", "Not run")
	p.lacks("#call")
	if ran := up.Executions("echo"); ran != 0 {
		p.t.Errorf("a changed tool ran %d times", ran)
	}

	p.click("#show-latest")
	p.shows("#cleared", "mode")
	p.shows("option:checked", "Not sent")
	p.calls(up, `{"note":"kept"}`)
}

func everyField(p *page, up *mcptest.Server) {
	up.SetTools(`{"name":"shape","inputSchema":{"type":"object","required":["level"],"$defs":{"level":{"type":"string","enum":["low","high"]}},"properties":{
		"level":{"$ref":"#/$defs/level"},"body":{"type":"string"},"mixed":{"enum":[1,"1",null]},"count":{"type":"integer"},"nested":{"type":"object"}}}}`)
	p.goTo("#/server?name=plain&tool=shape")
	p.shows("#definition", "$defs")
	p.click("#call")
	p.shows("#fault", "“level” is required")
	p.fill("[name=argument-level]", "high")
	p.fill("[name=argument-body]", "one"+kb.Enter+"two")
	p.shows("[name=argument-mixed]", `1"1"null`)
	p.set("[name=argument-mixed]", `"1"`)
	p.fill("[name=argument-nested]", `1, "smuggled": 2`)
	p.click("#call")
	p.shows("#fault", "“nested” must be JSON")
	p.set("[name=argument-nested]", `{"n": 9007199254740993}`)
	p.calls(up, `{"level":"high","body":"one\ntwo","mixed":"1","nested":{"n":9007199254740993}}`)

	p.click("#as-json")
	p.set("#arguments", `{"level":`)
	p.click("#as-json")
	p.shows("#fault", "not JSON")
	// The fields take back even what the schema does not expect.
	const edited = `{"level":"other","body":"a\r\n\"},","mixed":null,"count":18446744073709551615,"nested":{"a":[1.10,{}]},"extra":""}`
	p.set("#arguments", edited)
	p.click("#as-json")
	p.await(`document.querySelector('input[name=argument-count]')?.value === '18446744073709551615'`)
	p.calls(up, edited)
}

func images(p *page, up *mcptest.Server) {
	var picture bytes.Buffer
	if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 900, 120))); err != nil {
		p.t.Fatal(err)
	}
	block := func(media string, data []byte) string {
		return fmt.Sprintf(`{"type":"image","mimeType":%q,"data":%q}`, media, base64.StdEncoding.EncodeToString(data))
	}
	svg := []byte(`<svg xmlns="http://www.w3.org/2000/svg" onload="top.ran=1"/>`)
	blocks := []string{block("image/png", picture.Bytes()), block("image/svg+xml", svg), block("image/png", svg), `{"type":"resource_link","name":"a","uri":"/a.png"}`}
	up.SetTools(mcptest.Tools("echo", "draw")...)
	defer up.Answer("tools/call", mcptest.Result(`{"content":[`+strings.Join(blocks, ",")+`],"resultType":"complete"}`))()
	p.goTo("#/server?name=plain&tool=draw")
	p.shows("#tool-name", "draw")
	p.click("#call")
	p.await("[...document.querySelectorAll('#result img')].map(img => img.naturalWidth).join() === '900' && !window.ran")
	p.shows("#result .others", "image (image/svg+xml), image (image/png), resource_link (/a.png)")
}
