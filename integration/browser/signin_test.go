//go:build browser && signin

package browser_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

const machineAudience = "https://tools.example.com"

// company is a fleet behind two gateways that take turns, with a real identity provider.
type company struct {
	*harness.Box
	t           *testing.T
	url, issuer string
	// scripts is the folder of the Node programs.
	scripts string
}

func startCompany(t *testing.T, servers harness.Servers) company {
	harness.RequireOnlyLoopback(t)
	modules := harness.NPM(t, "integration/browser")
	c := company{Box: harness.New(t), t: t, scripts: filepath.Join(modules.Dir, "..", "testdata")}
	provider := c.Program("node", filepath.Join(c.scripts, "provider.mjs"))
	c.Serve("--config", c.Config("mcp.json", servers))
	c.issuer = strings.TrimPrefix(strings.TrimSpace(provider.AwaitStdout("issuer http")), "issuer ")
	file := c.Write("sign-in.yaml", fmt.Sprintf(`
issuer: %s
clientId: toolberth
clientSecret: ${OIDC_SECRET}
audience: %s
access:
  - {match: {groups: ops}, role: admin}
  - {match: {groups: eng}}
  - {match: {client_id: ci}, tools: echo}
`, c.issuer, machineAudience))
	c.url = c.With("OIDC_SECRET=hush").Balancer(2, "--sign-in", file).URL
	return c
}

// reaches waits for an element, on whichever page the browser is on its way to.
func (p *page) reaches(selector string) {
	p.t.Helper()
	harness.Eventually(p.t, func() error {
		found, err := chromedp.Run(p.ctx, chromedp.Evaluate[bool](fmt.Sprintf("!!document.querySelector(%q)", selector)))
		if !found {
			text, _ := chromedp.Run(p.ctx, chromedp.Evaluate[string]("location.href + document.body.innerText"))
			return fmt.Errorf("no %s (%w) at %s", selector, err, text)
		}
		return nil
	})
}

// logIn is a person at the provider's pages.
func (p *page) logIn(login string) {
	p.t.Helper()
	p.reaches("input[name=login]")
	p.fill("input[name=login]", login)
	p.fill("input[name=password]", "any")
	p.click("button[type=submit]")
	p.reaches("input[name=prompt][value=consent]")
	p.click("button[type=submit]")
}

// allow is a person who follows a client's link in a browser of their own.
func allow(t *testing.T, link, client, login string) *page {
	t.Helper()
	p := open(t, link)
	p.shows("#client", client)
	p.click("#allow")
	p.logIn(login)
	return p
}

// goClient is the go-sdk's client, given the bare URL. The function is the person who gets its link.
func (c company) goClient(follow func(link string)) *mcp.ClientSession {
	c.t.Helper()
	answers := make(chan url.Values, 1)
	callback := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/callback" {
			answers <- r.URL.Query()
		}
	}))
	c.t.Cleanup(callback.Close)
	handler, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{
			Metadata: &oauthex.ClientRegistrationMetadata{ClientName: "go-sdk", RedirectURIs: []string{callback.URL + "/callback"}},
		},
		AuthorizationCodeFetcher: func(_ context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			follow(args.URL)
			answer := waittest.Receive(c.t, answers)
			return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, nil
		},
	})
	if err != nil {
		c.t.Fatal(err)
	}
	return c.connect(&mcp.StreamableClientTransport{Endpoint: c.url + "/mcp", OAuthHandler: handler})
}

func (c company) connect(transport mcp.Transport) *mcp.ClientSession {
	c.t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(c.t.Context(), transport, nil)
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { _ = session.Close() })
	return session
}

func callTool(t *testing.T, session *mcp.ClientSession, tool, from string) string {
	t.Helper()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: map[string]string{"from": from}})
	if err != nil {
		t.Fatal(err)
	}
	text, _ := json.Marshal(result)
	return string(text)
}

func TestSignInFromABareURL(t *testing.T) {
	c := startCompany(t, harness.Servers{"up": harness.HTTP(mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")}))})
	c.AwaitReady("up")
	within := func(name string, run func(t *testing.T, c company)) {
		t.Run(name, func(t *testing.T) {
			c := c
			c.t, c.Box = t, c.For(t)
			run(t, c)
		})
	}
	// ran checks that a call has been made, and as whom.
	ran := func(c company, result, from, who string) {
		harness.Contains(c.t, result, `"from":"`+from+`"`)
		harness.Eventually(c.t, func() error {
			if log := c.Must("audit", "--no-follow", "--caller", who); !strings.Contains(log, "tools/call") {
				return fmt.Errorf("no call by %s in:\n%s", who, log)
			}
			return nil
		})
	}

	for _, client := range []struct{ kind, name, login string }{{"sdk", "TypeScript SDK", "alice"}, {"mcp-remote", "MCP CLI", "bob"}} {
		within(client.kind, func(t *testing.T, c company) {
			program := c.Program("node", filepath.Join(c.scripts, "client.mjs"), client.kind, c.url+"/mcp", "up__echo")
			allow(t, strings.TrimSpace(program.AwaitLog(c.url+"/oauth/authorize?")), client.name, client.login)
			ran(c, program.Output(), client.kind, client.login+"@example.com")
			harness.Contains(t, c.Must("token", "list"), client.login+"@example.com", client.name)
		})
	}
	within("go-sdk", func(t *testing.T, c company) {
		session := c.goClient(func(link string) { allow(t, link, "go-sdk", "olga") })
		ran(c, callTool(t, session, "up__echo", "go"), "go", "olga@example.com")
	})
	within("a machine", func(t *testing.T, c company) {
		machine := clientcredentials.Config{
			ClientID: "ci", ClientSecret: "hush", TokenURL: c.issuer + "/token", EndpointParams: url.Values{"resource": {machineAudience}},
		}
		session := c.connect(&mcp.StreamableClientTransport{Endpoint: c.url + "/mcp", HTTPClient: oauth2.NewClient(t.Context(), machine.TokenSource(t.Context()))})
		ran(c, callTool(t, session, "up__echo", "ci"), "ci", "ci#*")
	})
	within("the dashboard", func(t *testing.T, c company) {
		p := open(t, c.url+"/#/workers")
		p.click("#use-provider")
		p.logIn("olga")
		p.reaches(".who")
		p.shows(".who", "olga@example.com · admin")
		p.shows(`.top a[href="/connections"]`, "Connections")
		p.await("location.search === '' && location.hash === '#/workers'")

		p.eval("sessionStorage.setItem('toolberth.token', 'expired')")
		p.click("a.brand")
		p.shows(row("up"), "")
		p.await("sessionStorage.getItem('toolberth.token').startsWith('tbs_')")

		c.Must("token", "revoke", "olga@example.com")
		p.shows("#use-provider", "Sign in at")
	})
	within("a stranger", func(t *testing.T, c company) {
		p := open(t, c.url)
		p.click("#use-provider")
		p.logIn("mallory")
		p.reaches("[role=alert]")
		p.shows("[role=alert]", "You signed in as mallory@example.com, but no rule")
	})
}

func TestSignInWithATokenWhereThereIsNoProvider(t *testing.T) {
	c := company{Box: harness.New(t), t: t}
	c.Serve("--config", c.Config("mcp.json", harness.Servers{"up": harness.HTTP(mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")}))}))
	c.url = strings.Replace(c.Balancer(2).URL, "127.0.0.1", "localhost", 1)
	c.AwaitReady("up")
	session := c.goClient(func(link string) {
		p := open(t, link)
		p.fill("input[name=token]", c.NewToken("alice"))
		p.click("#allow")
	})
	harness.Contains(t, callTool(t, session, "up__echo", "go"), `"from":"go"`)
}
