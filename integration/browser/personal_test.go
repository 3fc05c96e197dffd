//go:build browser && signin

package browser_test

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/oauthtest"
)

func TestSignInAndConnectPersonalAccounts(t *testing.T) {
	up := mcptest.New(mcptest.Options{Tools: mcptest.Tools("whoami"), Stateless: true})
	up.Handle("whoami", func(r *mcptest.Request) *mcptest.Reply { return mcptest.Text(r.Header.Get("Authorization")) })
	web := httptest.NewServer(oauthtest.Start(t, oauthtest.Options{}).Protect(up))
	t.Cleanup(web.Close)
	c := startCompany(t, harness.Servers{"up": {"url": web.URL + "/mcp", "credentials": "personal"}})
	c.AwaitReady("up")

	var othersLink string
	sessions, accounts := map[string]*mcp.ClientSession{}, map[string]string{}
	whoami := func(login string) gjson.Result { return gjson.Parse(callTool(t, sessions[login], "up__whoami", login)) }
	for _, login := range []string{"alice", "bob"} {
		sessions[login] = c.goClient(func(link string) { allow(t, link, "go-sdk", login) })
		link := whoami(login).Get("_meta.toolberth/error.connectUrl").Str
		p := open(t, link)
		p.click("#use-provider")
		p.logIn(login)
		p.reaches("#log-in")
		p.shows("footer", login+"@example.com")
		if othersLink != "" {
			p.eval("location.href = '" + othersLink + "'")
			p.reaches("[role=alert]")
			p.shows("[role=alert]", "made for someone else")
			p.eval("location.href = '" + link + "'")
			p.reaches("#log-in")
		}
		p.click("#log-in")
		p.reaches("[role=status]")
		p.shows("[role=status]", "up is connected")
		othersLink, accounts[login] = link, whoami(login).Get("content.0.text").Str
	}
	for login, account := range accounts {
		if got := whoami(login).Get("content.0.text").Str; got != account || !strings.HasPrefix(got, "Bearer ") || accounts["alice"] == accounts["bob"] {
			t.Errorf("%s arrives as %q; the accounts are %q", login, got, accounts)
		}
	}

	harness.Contains(t, c.Must("credential", "list"), "alice@example.com", "bob@example.com")
	c.Must("credential", "remove", "up", "--caller", "bob@example.com")
	harness.Contains(t, c.Must("caller", "remove", "alice@example.com"), "credentials and logins: 1")
	harness.Lacks(t, c.Must("credential", "list"), "@example.com")
}
