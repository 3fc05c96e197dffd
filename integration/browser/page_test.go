//go:build browser

// Package browser_test drives the dashboard of the built binary in Chromium.
package browser_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/toolberth/toolberth/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// page is a tab of a Chromium that ends with the test.
type page struct {
	t   *testing.T
	ctx context.Context
}

// open shows a URL. The test fails if the page throws, or breaks its own policy.
func open(t *testing.T, url string) *page {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("these tests need Chromium on PATH: %v", err)
	}
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path), chromedp.WindowSize(1440, 900), chromedp.StartTimeout(harness.Patience),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // as root it does not start otherwise
	})
	for _, flag := range []string{"disable-gpu", "disable-quic", "disable-background-networking", "disable-component-update", "disable-sync"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	var listener sync.WaitGroup
	t.Cleanup(listener.Wait)
	browser, closeBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(closeBrowser)
	ctx, closeTab := chromedp.NewContext(browser)
	t.Cleanup(closeTab)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("starting Chromium: %v", err)
	}
	console := chromedp.Console(ctx)
	listener.Go(func() {
		for message, err := range console {
			if err != nil {
				return
			}
			if text := message.String(); message.IsException() || strings.Contains(text, "Content Security Policy") {
				t.Errorf("the page's console: %s", text)
			}
		}
	})
	p := &page{t, ctx}
	p.do(chromedp.Navigate(url))
	return p
}

func (p *page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, harness.Patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		p.t.Fatalf("%v\nthe page shows:\n%s", err, p.eval("document.body.innerText"))
	}
}

// eval returns the value of a script as text.
func (p *page) eval(script string) string {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, harness.Patience)
	defer cancel()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[string]("String("+script+")"))
	if err != nil {
		p.t.Fatalf("evaluating %s: %v", script, err)
	}
	return value
}

// await waits until a script is true.
func (p *page) await(script string) {
	p.t.Helper()
	harness.Eventually(p.t, func() error {
		if p.eval("Boolean("+script+")") != "true" {
			return fmt.Errorf("not so: %s\nthe page shows:\n%s", script, p.eval("document.body.innerText"))
		}
		return nil
	})
}

// shows waits until an element that the selector finds has the text.
func (p *page) shows(selector, text string) {
	p.t.Helper()
	p.await(fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => e.textContent.includes(%q))", selector, text))
}

// lacks waits until the selector finds nothing.
func (p *page) lacks(selector string) {
	p.t.Helper()
	p.await(fmt.Sprintf("!document.querySelector(%q)", selector))
}

func (p *page) click(selector string) {
	p.t.Helper()
	p.shows(selector, "")
	p.do(chromedp.Click(chromedp.CSS(selector)))
}

func (p *page) fill(selector, text string) {
	p.t.Helper()
	p.shows(selector, "")
	p.do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

func (p *page) press(keys string) {
	p.t.Helper()
	p.do(chromedp.KeyEvent(keys))
}

// hue says which of red, green and blue is strongest in the mark of a server's state.
func (p *page) hue(server string) string {
	p.t.Helper()
	return p.eval(fmt.Sprintf(`(rgb => ['red', 'green', 'blue'][rgb.indexOf(Math.max(...rgb))])(
		getComputedStyle(document.querySelector(%q), '::before').backgroundColor.match(/\d+/g).map(Number))`, row(server)+" .pill"))
}

func row(server string) string { return fmt.Sprintf("[data-server=%q]", server) }
