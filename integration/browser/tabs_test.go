//go:build browser

package browser_test

import (
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/toolberth/toolberth/integration/harness"
)

// another shows a URL in another window of the same browser.
func (p *page) another(url string) *page {
	p.t.Helper()
	ctx, closeTab := chromedp.NewContext(p.ctx)
	p.t.Cleanup(closeTab)
	if err := chromedp.Do(ctx); err != nil {
		p.t.Fatalf("opening a window: %v", err)
	}
	other := &page{p.t, ctx}
	other.do(chromedp.Navigate(url))
	return other
}

func (p *page) staySignedIn(token string) {
	p.t.Helper()
	p.click("[name=remember]")
	p.set("#token", token)
	p.fill("#token", kb.Enter)
}

func signIns(a *page, box *harness.Box, url string) {
	const signOut = ".top button:not(.icon)"
	admin, guest, revoked := newToken(a.t, box, "root", "admin"), newToken(a.t, box, "guest", "read"), newToken(a.t, box, "former", "admin")
	box.Must("token", "revoke", revoked)
	a.do(chromedp.Navigate(url))
	a.staySignedIn(admin)
	a.shows(".who", "root")

	// A bad link displaces nothing, and does not pass for the remembered sign-in.
	b := a.another(url + "/#token=" + revoked)
	b.shows(".signin [role=alert]", "")
	b.do(chromedp.Reload())
	b.shows(".who", "root")

	b.click(signOut)
	a.shows(".signin [role=alert]", "signed out in another")
	a.do(chromedp.Reload())
	a.staySignedIn(admin)
	a.shows(".who", "root")

	b.shows("#forget", "") // it moves the form
	b.staySignedIn(guest)
	b.shows(".who", "guest")
	a.goTo("#/server?name=plain")
	a.click("#refresh")
	a.shows(".outcome", "Refreshed") // the gateway still takes it for an admin
	a.do(chromedp.Reload())
	a.shows(".who", "root")

	a.click(signOut)
	a.shows(".signin", "still has another sign-in")
	b.do(chromedp.Reload())
	b.shows(".who", "guest")
	a.click("#forget")
	b.shows(".signin", "")
}
