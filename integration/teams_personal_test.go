package integration_test

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/oauthtest"
)

// person has an MCP client with a token, and a browser that is signed in with it.
type person struct {
	visitor
	browser *http.Client
}

func signedInPerson(t *testing.T, origin, token string) person {
	t.Helper()
	jar, _ := cookiejar.New(nil) // fails only for options
	p := person{visitor{t: t, url: origin, token: token}, &http.Client{Jar: jar}}
	harness.Eventually(t, func() error { // until every gateway knows the token
		if _, page := p.browse(origin+"/oauth/session", url.Values{"token": {token}, "next": {"/connections"}}); !strings.Contains(page, "Your connections") {
			return fmt.Errorf("signing in leads to %s", page)
		}
		return nil
	})
	return p
}

// arrival is the head of the answer at which a browser ends up.
type arrival struct {
	StatusCode int
	Status     string
	Header     http.Header
}

// browse opens an address, or posts a form to it, and returns where that ends.
func (p person) browse(address string, form url.Values) (arrival, string) {
	p.t.Helper()
	method := http.MethodPost
	if form == nil {
		method = http.MethodGet
	}
	req, err := http.NewRequestWithContext(patiently(p.t), method, address, strings.NewReader(form.Encode()))
	noError(p.t, err)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := p.browser.Do(req)
	noError(p.t, err)
	defer resp.Body.Close()
	page, err := io.ReadAll(resp.Body)
	noError(p.t, err)
	return arrival{resp.StatusCode, resp.Status, resp.Header}, string(page)
}

// link returns the link with which a call of a tool is refused, once it is.
func (p person) link(tool string) (link string) {
	p.t.Helper()
	harness.Eventually(p.t, func() error {
		answer := p.rpc("/mcp", "tools/call", `{"name":"`+tool+`"}`).Get("result")
		failure := answer.Get("_meta.toolberth/error")
		link = failure.Get("connectUrl").Str
		if !strings.HasPrefix(link, p.url+"/connections/") || failure.Get("ran").Str != "no" || !strings.HasSuffix(answer.Get("content.0.text").Str, link) {
			return fmt.Errorf("no link in %s", answer.Raw)
		}
		return nil
	})
	return link
}

// submit posts one of the forms of a link's page.
func (p person) submit(link, action string, fields ...string) (arrival, string) {
	p.t.Helper()
	u, err := url.Parse(link)
	noError(p.t, err)
	form := u.Query()
	for field := range slices.Chunk(fields, 2) {
		form.Set(field[0], field[1])
	}
	return p.browse(p.url+"/connections/"+action, form)
}

func (p person) connect(link, action string, fields ...string) {
	p.t.Helper()
	_, page := p.submit(link, action, fields...)
	harness.Contains(p.t, page, "is connected")
}

// withWhoami has the tool of that name answer with the credential that it got.
func withWhoami(up *mcptest.Server) *mcptest.Server {
	up.Handle("whoami", func(r *mcptest.Request) *mcptest.Reply {
		if r.Child != nil {
			return mcptest.Text(strings.Join(r.Child.Env, " "))
		}
		return mcptest.Text(r.Header.Get("Authorization") + r.Header.Get("X-Api-Key"))
	})
	return up
}

func TestTwoPeopleConnectTheirOwnAccountsThroughTwoGateways(t *testing.T) {
	t.Parallel()
	box, authority := harness.New(t), oauthtest.Start(t, oauthtest.Options{})
	web := httptest.NewServer(authority.Protect(withWhoami(mcptest.New(mcptest.Options{Tools: mcptest.Tools("whoami"), Stateless: true}))))
	t.Cleanup(web.Close)
	box.Serve("--config", box.Config("mcp.json", harness.Servers{"up": {"url": web.URL + "/mcp", "credentials": "personal"}}))
	box.AwaitReady("up") // though it lists for nobody yet
	aliceToken, bobToken := box.NewToken("alice"), box.NewToken("bob", "--tool", "who*")
	lb := box.Balancer(2)
	alice, bob := signedInPerson(t, lb.URL, aliceToken), signedInPerson(t, lb.URL, bobToken)

	alice.awaitTools("up__connect_account")
	link := alice.link("up__connect_account")
	if resp, page := alice.browse(link, nil); resp.StatusCode != http.StatusOK || !strings.Contains(page, "Log in to up") {
		t.Fatalf("her own link: %s %s", resp.Status, page)
	}
	if resp, page := bob.browse(link, nil); resp.StatusCode != http.StatusForbidden || !strings.Contains(page, "someone else") {
		t.Errorf("another person's link: %s %s", resp.Status, page)
	}
	for _, action := range []string{"login", "key", "end"} {
		if resp, _ := bob.submit(link, action, "key:Authorization", "bob"); resp.StatusCode != http.StatusForbidden {
			t.Errorf("another person's form %s: %s", action, resp.Status)
		}
	}

	// The provider's answer is good only for her, and in the browser that began.
	alice.browser.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
		if next.URL.Path == "/connections/callback" {
			return http.ErrUseLastResponse
		}
		return nil
	}
	resp, _ := alice.submit(link, "login")
	callback, err := url.Parse(resp.Header.Get("Location"))
	noError(t, err)
	shared := signedInPerson(t, lb.URL, bobToken) // as if he had signed in at her machine
	shared.browser.Jar.SetCookies(callback, slices.DeleteFunc(alice.browser.Jar.Cookies(callback), func(c *http.Cookie) bool {
		return !strings.HasPrefix(c.Name, "toolberth_login_")
	}))
	for name, other := range map[string]person{"bob": bob, "bob in her browser": shared, "she in another": signedInPerson(t, lb.URL, aliceToken)} {
		if resp, _ := other.browse(callback.String(), nil); resp.StatusCode != http.StatusForbidden || authority.Counts().TokenRequests > 0 {
			t.Fatalf("the callback for %s: %s, %+v", name, resp.Status, authority.Counts())
		}
	}
	_, page := alice.browse(callback.String(), nil)
	harness.Contains(t, page, "up is connected", "Connected with a login")
	if resp, _ := alice.browse(callback.String(), nil); resp.StatusCode != http.StatusForbidden {
		t.Errorf("the callback, once more: %s", resp.Status)
	}
	alice.browser.CheckRedirect = nil

	hers := alice.call("up__whoami", "{}")
	harness.Contains(t, alice.call("up__connect_account", "{}"), "is connected")
	alice.awaitTools("up__whoami")
	bob.awaitTools("up__connect_account")
	bob.connect(bob.link("up__whoami"), "login")
	his := bob.call("up__whoami", "{}")
	if !strings.HasPrefix(hers, "Bearer ") || !strings.HasPrefix(his, "Bearer ") || hers == his {
		t.Fatalf("alice arrives as %q, and bob as %q", hers, his)
	}
	for range 2 {
		for want, p := range map[string]person{hers: alice, his: bob} {
			for range 2 { // on each gateway
				if got := p.call("up__whoami", "{}"); got != want {
					t.Errorf("a call arrived as %q, want %q", got, want)
				}
			}
		}
	}

	authority.RevokeAll()
	alice.connect(alice.link("up__whoami"), "login")
	if again := alice.call("up__whoami", "{}"); !strings.HasPrefix(again, "Bearer ") || again == hers {
		t.Errorf("after a new login she arrives as %q", again)
	}
	_, page = alice.submit(link, "end")
	harness.Contains(t, page, "Not connected")
	alice.link("up__whoami")
	alice.awaitTools("up__connect_account")
	if status := box.Status()["up"]; !status.Ready() {
		t.Errorf("the server is %+v", status)
	}
}

func TestACallerWithNoAccountIsNeverGivenTheSharedCredential(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), withWhoami(mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("whoami")}))
	entry := harness.HTTP(up).With("credentials", "personal").With("headers", map[string]string{"Authorization": "Key shared"}).
		With("personalKeys", []string{"X-Api-Key"}).With("tasks", true)
	serve := box.Serve("--no-auth", "--config", box.Config("mcp.json", harness.Servers{"up": entry}))
	box.AwaitReady("up")
	token := box.NewToken("alice")
	alice := signedInPerson(t, serve.URL, token)
	alice.awaitTools("up__whoami") // as the entry's credential lists them
	link := alice.link("up__whoami")

	const call, urls = `{"name":"up__whoami"}`, `{"elicitation":{"url":{}}}`
	for name, v := range map[string]visit{
		"modern":      {path: "/mcp", rpc: "tools/call", body: call, modern: true},
		"one server":  {path: "/mcp/up", rpc: "tools/call", body: `{"name":"whoami"}`},
		"search mode": {path: "/mcp?mode=search", rpc: "tools/call", body: `{"name":"call_tool","arguments":` + call + `}`},
		"task":        {path: "/mcp", rpc: "tools/call", body: `{"name":"up__whoami","task":{}}`},
		"resource":    {path: "/mcp/up", rpc: "resources/read", body: `{"uri":"file:///doc"}`},
		"dashboard":   {method: http.MethodPost, path: "/ui/api/call?server=up&tool=whoami", body: "{}"},
	} {
		for _, who := range []visitor{alice.visitor, {t: t, url: serve.URL}} {
			if _, body := who.try(v); !strings.Contains(body, "needs your own account") {
				t.Errorf("%s, with the token %q: %s", name, who.token, body)
			}
		}
	}
	reply := askAPI(t, box.Connect(), "default", "call", map[string]any{"server": "up", "tool": "whoami"})
	harness.Contains(t, reply.Get("error.connect").Str, "/connections/connect?")
	box.Expect(1, harness.Args("call up whoami"), "needs your own account", "toolberth login --caller CALLER")
	box.Expect(1, harness.Args("call --task up whoami"), "needs your own account")

	hello := alice.open(visit{path: "/mcp", rpc: "initialize", body: strings.Replace(visitorHello, "{}", urls, 1)})
	noError(t, hello.Body.Close())
	legacy := alice.visitor
	legacy.session = hello.Header.Get("Mcp-Session-Id")
	if failure := legacy.rpc("/mcp", "tools/call", call).Get("error"); failure.Get("code").Int() != -32042 || failure.Get("data.elicitations.0.url").Str != link {
		t.Errorf("a legacy client that opens URLs gets %s", failure.Raw)
	}
	modern := func(more string) gjson.Result {
		_, body := alice.try(visit{path: "/mcp", rpc: "tools/call", body: `{"name":"up__whoami"` + more + `}`, modern: true, capabilities: urls})
		return gjson.Get(body, "result")
	}
	asked := modern("")
	if asked.Get("resultType").Str != "input_required" || asked.Get("inputRequests.connect.params.url").Str != link {
		t.Fatalf("a modern client that opens URLs gets %s", asked.Raw)
	}
	answer := func(action string) string {
		return `,"requestState":` + asked.Get("requestState").Raw + `,"inputResponses":{"connect":{"action":"` + action + `"}}`
	}
	harness.Contains(t, modern(answer("decline")).Get("content.0.text").Str, "was not run", link)
	if n := up.Requests("tools/call") + up.Requests("resources/read"); n > 0 {
		t.Fatalf("%d requests reached the server", n)
	}

	alice.connect(link, "key", "key:X-Api-Key", " hers\n", "key:Authorization", "Key chosen")
	if got := modern(answer("accept")).Get("content.0.text").Str; got != "hers" {
		t.Errorf("her call arrived with %q, want only her key", got)
	}
	up.RequireAuth("Key shared")
	alice.link("up__whoami") // her key is refused
}

func TestAPastedKeyFillsOnlyItsVariable(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), withWhoami(mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("whoami")}))
	const name = "<b>notes"
	entry := harness.Stdio(up).With("credentials", "personal")
	env := entry["env"].(map[string]string)
	env["NOTES_TOKEN"], env["GIT_ASKPASS"], env["REGION"] = "the-shared-one", "/shared/askpass", "north"
	serve := box.Serve("--config", box.Config("mcp.json", harness.Servers{name: entry}))
	box.AwaitReady(name)
	alice := signedInPerson(t, serve.URL, box.NewToken("alice"))
	tool := alice.rpc("/mcp", "tools/list", "{}").Get("result.tools.0.name").Str
	link := alice.link(tool)
	_, page := alice.browse(link, nil)
	harness.Contains(t, page, html.EscapeString(name), `name="key:NOTES_TOKEN"`)
	harness.Lacks(t, page, name, "ASKPASS", "the-shared-one")

	for key, want := range map[string]string{" ": "is empty", "a\r\nPATH=b": "line break", strings.Repeat("k", 9000): "bytes long", strings.Repeat("k", 70000): "bytes long"} {
		if resp, page := alice.submit(link, "key", "key:NOTES_TOKEN", key); resp.StatusCode != http.StatusBadRequest || !strings.Contains(page, want) {
			t.Errorf("the key %.20q: %s %s", key, resp.Status, page)
		}
	}
	alice.connect(link, "key", "key:NOTES_TOKEN", "her-own", "key:NODE_OPTIONS", "chosen", "key:PATH", "chosen", "key:GIT_ASKPASS", "chosen")
	got := alice.call(tool, "{}")
	harness.Contains(t, got, "NOTES_TOKEN=her-own", "REGION=north")
	harness.Lacks(t, got, "chosen", "the-shared-one", "/shared/askpass")
}

func TestARemovedCallerLeavesNothingToTheNextOfThatName(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), withWhoami(mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("whoami", "counter")}))
	stateful := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("counter")})
	serve := box.Serve("--config", box.Config("mcp.json", harness.Servers{
		"up": harness.HTTP(up).With("credentials", "personal").With("drift", "hold"), "pad": harness.Stdio(stateful).With("sharing", "caller"),
	}))
	box.AwaitReady("up", "pad")
	old, bob := signedInPerson(t, serve.URL, box.NewToken("alice")), signedInPerson(t, serve.URL, box.NewToken("bob"))
	for key, p := range map[string]person{"old-secret": old, "bobs-secret": bob} {
		p.connect(p.link("up__whoami"), "key", "key:Authorization", key)
		if got := p.call("up__whoami", "{}") + p.call("pad__counter", "{}"); got != "Bearer "+key+"1" {
			t.Fatalf("got %q", got)
		}
	}
	tasks := func(p person) *client.Client { return box.Client(client.Options{Token: p.token}) }
	task := client.ToolCall("whoami", nil)
	task.Task = &client.TaskOptions{}
	_, err := tasks(old).Do(patiently(t), "up", task)
	noError(t, err)
	listed := box.Must("credential", "list") + box.Must("credential", "list", "--json")
	harness.Contains(t, listed, "alice", "bob", "Authorization")
	harness.Lacks(t, listed, "-secret")

	// Her browser's grant counts as a token.
	harness.Contains(t, box.Must("caller", "remove", "alice"), "Tokens: 2, credentials and logins: 1, instances: 2, catalogs: 1, tasks: 1")
	box.Expect(1, harness.Args("caller remove alice"), "nothing left")
	harness.Lacks(t, box.Must("credential", "list"), "alice")
	s, _ := openStore(t, box)
	keys, err := s.State.Keys(patiently(t), "secret.*.*.*.*.alice") // delete markers stay
	noError(t, err)
	for _, key := range keys {
		if left, err := s.State.Latest(patiently(t), key); err != nil || left.Value != nil {
			t.Errorf("the store still has %s, %v", key, err)
		}
	}
	next := signedInPerson(t, serve.URL, box.NewToken("alice"))
	next.link("up__whoami")
	if left, err := tasks(next).Tasks(client.Caller{}).List(patiently(t)); err != nil || len(left) > 0 {
		t.Errorf("the new alice has the tasks %+v, %v", left, err)
	}
	if got := next.call("pad__counter", "{}") + bob.call("pad__counter", "{}") + bob.call("up__whoami", "{}"); got != "12Bearer bobs-secret" {
		t.Errorf("the new alice's counter, bob's and his account are %q", got)
	}
	if status, _ := old.try(visit{path: "/mcp", rpc: "tools/list", body: "{}"}); status != http.StatusUnauthorized {
		t.Errorf("the old token gets %d", status)
	}
}
