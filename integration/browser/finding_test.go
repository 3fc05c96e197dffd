//go:build browser

package browser_test

import (
	"fmt"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

const longName = "a_name_that_is_long_enough_to_be_cut_on_a_phone_before_its_end_"

func searching(p *page, plain, guarded *mcptest.Server) {
	plain.SetTools(mcptest.Tool("echo"), `{"name":"bill","description":"Bills.\nIt sends an Invoice.","inputSchema":{"type":"object"}}`)
	guarded.SetTools(mcptest.Tools("echo", "unreviewed")...)
	finds := func(words, server, text string) {
		p.t.Helper()
		p.set("#search", words)
		p.await(fmt.Sprintf("[...document.querySelectorAll('[data-server]')].map(row => row.dataset.server).join() === %q", server))
		p.shows(row(server), text)
	}
	p.goTo("#/")
	p.shows(".servers", "")
	finds("unreviewed", "guarded", "unreviewed (held)")
	finds("ready invoice", "plain", "bill")
	finds("Change held", "guarded", "Change held")
	finds("invoice", "plain", "bill")

	p.click(row("plain") + " a")
	p.shows("#tool-name", "bill")
	p.fill("#search", "sends invoice")
	p.await("document.querySelector('.list nav').textContent === 'billBills.'")
	p.press(kb.Escape)
	p.await("document.activeElement.id !== 'search' && document.getElementById('search').value === 'sends invoice'")
	p.press(kb.Escape)
	p.await("document.getElementById('search')?.value === 'invoice' && document.activeElement.textContent === 'plain'")

	p.goTo("#/events?q=catalog+updated+plain")
	p.shows("h1", "Events")
	p.click("[data-event=catalog-updated] a")
	p.shows("h1", "plain")
	p.press(kb.Escape)
	p.await("document.getElementById('search')?.value === 'catalog updated plain'")
}

func onAPhone(p *page, up *mcptest.Server) {
	up.SetTools(mcptest.Tools(longName+"1", longName+"2")...)
	p.do(chromedp.EmulateViewport(360, 740))
	defer p.do(chromedp.EmulateReset())
	for _, view := range []struct{ hash, selector string }{
		{"#/", row(longName + "eu")}, {"#/events", "[data-event] [data-stop]"}, {"#/context", "[data-size]"},
		{"#/server?name=plain&tool=" + longName + "1", "#call"},
	} {
		p.goTo(view.hash)
		p.shows(view.selector, "")
		if width := p.eval("document.documentElement.scrollWidth <= 360"); width != "true" {
			p.t.Errorf("%s is wider than the screen", view.hash)
		}
		p.await("document.querySelector('.who').offsetWidth > 80")
		const all = "[...document.querySelectorAll(%q)].filter(e => e.offsetParent && (%s)).map(e => e.outerHTML).join()"
		if cut := p.eval(fmt.Sprintf(all, "tbody .name, .subject, .list code", "e.scrollWidth > e.clientWidth")); cut != "" {
			p.t.Errorf("%s cuts %s", view.hash, cut)
		}
		if small := p.eval(fmt.Sprintf(all, "button, input, select, summary, nav a, a[data-stop], a.back", "e.offsetHeight < 43")); small != "" {
			p.t.Errorf("%s has small controls: %s", view.hash, small)
		}
	}
}
