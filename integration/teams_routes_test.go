package integration_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// vault is a fleet whose default tenant has one server, of which every
// definition has the word CANARY, with a change held. Tenant "other" has its own.
type vault struct {
	*harness.Box
	up  *mcptest.Server
	url string
	// digest is the held change's.
	digest string
}

func startVault(t *testing.T) vault {
	v := vault{Box: harness.New(t), up: mcptest.Start(t, mcptest.Options{Tools: []string{described("echo", "CANARY")}})}
	v.up.SetInstructions("CANARY")
	v.up.SetPrompts(`{"name":"greet","description":"CANARY"}`)
	v.up.SetResources(`{"uri":"file:///doc","name":"CANARY"}`)
	v.up.SetTemplates(`{"uriTemplate":"file:///{x}","name":"CANARY"}`)
	v.url = v.Serve("--config", v.Config("mcp.json", harness.Servers{"vault": harness.HTTP(v.up).With("drift", "hold")})).URL
	theirs := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("theirs")})
	v.Must("apply", "--tenant", "other", v.Config("other.json", harness.Servers{"mine": harness.HTTP(theirs)}))
	v.AwaitReady("vault")
	v.up.Wait(t, func(c mcptest.Counts) bool { return c.Streams == 1 })
	v.up.SetTools(described("echo", "CANARY"), described("fresh", "CANARY, unapproved"))
	v.Await("vault", func(s harness.Status) bool { return s.Held })
	_, key := v.Fleet()
	held, err := v.Client(client.Options{Key: key}).Held(patiently(t), "vault", "")
	if err != nil {
		t.Fatal(err)
	}
	v.digest = held.Digest
	return v
}

// effects sums up all that a request could have done to the server.
func (v vault) effects(c *client.Client) string {
	s, _ := c.Snapshot().Server("vault")
	r, requests := s.Record(), 0
	for _, method := range []string{"initialize", "tools/call", "prompts/get", "resources/read", "resources/subscribe", "completion/complete"} {
		requests += v.up.Requests(method)
	}
	return fmt.Sprintf("%d requests, %d refreshes, %d reconnects, %d held", requests, r.Refresh.Asked, r.Reconnect.Asked, len(r.Held))
}

// route is something to try, and what shows that it worked.
type route struct {
	visit
	// looks is set if a token that may only read may do it.
	looks bool
	proof string
}

// routes has all but those of the HTTP API, which are in apiRoutes.
func (v vault) routes() (routes []route) {
	mcp := func(path, rpc, params string, looks bool, proof string) {
		for _, modern := range []bool{false, true} {
			routes = append(routes, route{visit{path: path, rpc: rpc, body: params, modern: modern}, looks, proof})
		}
	}
	const arguments = `"arguments":{"n":"ran"}`
	for _, at := range []struct{ path, name, uri string }{{"/mcp", "vault__", "toolberth://vault/"}, {"/mcp/vault", "", ""}} {
		for _, list := range []string{"tools/list", "prompts/list", "resources/list", "resources/templates/list"} {
			mcp(at.path, list, "{}", true, "CANARY")
		}
		mcp(at.path, "tools/call", `{"name":"`+at.name+`echo",`+arguments+`}`, false, `"n":"ran"`)
		mcp(at.path, "prompts/get", `{"name":"`+at.name+`greet",`+arguments+`}`, false, `"messages"`)
		mcp(at.path, "resources/read", `{"uri":"`+at.uri+`file:///doc"}`, false, `"contents"`)
		mcp(at.path, "completion/complete", `{"ref":{"type":"ref/prompt","name":"`+at.name+`greet"},"argument":{"name":"a","value":""}}`, false, `"completion"`)
		routes = append(routes,
			route{visit{path: at.path, rpc: "initialize", body: visitorHello}, true, "CANARY"},
			route{visit{path: at.path, rpc: "server/discover", body: "{}", modern: true}, true, "CANARY"},
			route{visit{path: at.path, rpc: "subscriptions/listen", body: `{"notifications":{"resourceSubscriptions":["` + at.uri + `file:///doc"]}}`, modern: true}, false, `"resourceSubscriptions"`},
		)
	}
	mcp("/mcp?mode=search", "tools/call", `{"name":"search_tools","arguments":{"query":"echo"}}`, true, "CANARY")
	mcp("/mcp?mode=search", "tools/call", `{"name":"describe_tool","arguments":{"name":"vault__echo"}}`, true, "CANARY")
	mcp("/mcp?mode=search", "tools/call", `{"name":"call_tool","arguments":{"name":"vault__echo",`+arguments+`}}`, false, `"n":"ran"`)

	page := func(method, path, body string, looks bool, proof string) {
		routes = append(routes, route{visit{method: method, path: "/ui/api/" + path, body: body}, looks, proof})
	}
	routes = append(routes, route{visit{method: "GET", path: "/metrics"}, true, "toolberth_build_info"})
	page("GET", "me", "", true, `"tenant":"default"`)
	page("GET", "live?view=servers", "", true, "vault")
	page("GET", "catalog?server=vault", "", true, "CANARY")
	page("GET", "definition?server=vault&kind=tool&name=echo", "", true, "CANARY")
	page("GET", "history?server=vault", "", true, `"echo"`)
	page("GET", "diff?server=vault&from=0&to=1", "", true, "echo")
	page("GET", "held?server=vault", "", false, "unapproved")
	page("POST", "call?server=vault&tool=echo", `{"n":"ran"}`, false, `"ms"`)
	page("POST", "refresh?server=vault", "", false, `"revision"`)
	page("POST", "reconnect?server=vault", "", false, `"revision"`)
	page("POST", "approve?server=vault&digest="+v.digest, "", false, "{}")
	return routes
}

// signInRoutes has the status of a bare request for each.
var signInRoutes = map[visit]int{
	{method: "GET", path: "/.well-known/oauth-protected-resource"}:           200,
	{method: "GET", path: "/.well-known/oauth-protected-resource/mcp"}:       200,
	{method: "GET", path: "/.well-known/oauth-protected-resource/mcp/ghost"}: 200,
	{method: "GET", path: "/.well-known/oauth-authorization-server"}:         200,
	{method: "GET", path: "/oauth/provider"}:                                 200,
	{method: "GET", path: "/oauth/authorize"}:                                400,
	{method: "GET", path: "/oauth/callback"}:                                 403,
	{method: "POST", path: "/oauth/authorize"}:                               403,
	{method: "POST", path: "/oauth/register"}:                                400,
	{method: "POST", path: "/oauth/token"}:                                   400,
	{method: "POST", path: "/oauth/revoke"}:                                  400,
	{method: "POST", path: "/oauth/session"}:                                 401,
	{method: "POST", path: "/oauth/sign-out"}:                                200, // of the page that it leads to
}

func TestEveryRouteRefusesAllButTheRightToken(t *testing.T) {
	t.Parallel()
	v := startVault(t)
	expired, revoked := deadTokens(t, v.Box, v.url)
	as := func(token string) visitor { return visitor{t: t, url: v.url, token: token} }
	admin, reader := as(v.Token()), as(v.NewToken("reader", "--role", "read"))
	const narrow = "an admin of other servers"
	// The stranger has the admin's caller name, which must count for nothing.
	outsiders := map[string]visitor{
		"another tenant's admin": as(v.NewToken("admin", "--tenant", "other", "--role", "admin")),
		"another tenant's owner": as(v.NewToken("admin", "--tenant", "other", "--role", "owner")),
		narrow:                   as(v.NewToken("narrow", "--role", "admin", "--server", "wiki*")),
	}
	outsiders["another tenant's admin"].awaitTools("mine__theirs")
	admin.awaitTools("vault__echo")
	strangers := map[string]visitor{"no token": as(""), "expired": as(expired), "revoked": as(revoked), "made up": as("tbt_" + strings.Repeat("0", 69))}
	// A sign-in can do what its token can, and nothing else of it is a bearer token.
	granted, ended := signIn(t, v.url, admin.token), signIn(t, v.url, admin.token)
	ended.refresh()
	ended.refresh() // the same refresh token again
	strangers["an ended sign-in"], strangers["a refresh token"], strangers["a client ID"] = ended.visitor, as(granted.refreshToken), as(granted.client)
	strangers["a sign-in at another URL"] = visitor{t: t, url: strings.Replace(v.url, "127.0.0.1", "localhost", 1), token: granted.token}
	outsiders["another tenant's admin, signed in"] = signIn(t, v.url, outsiders["another tenant's admin"].token).visitor
	signedInReader := signIn(t, v.url, reader.token)
	mirror := v.Client(client.Options{})
	before := v.effects(mirror)

	for _, r := range v.routes() {
		for name, who := range strangers {
			if status, body := who.try(r.visit); status != http.StatusUnauthorized || strings.Contains(body, "vault") || strings.Contains(body, "CANARY") {
				t.Errorf("%s: %+v: %d %s", name, r.visit, status, body)
			}
		}
		for name, who := range outsiders {
			if r.path == "/ui/api/me" || r.path == "/metrics" && name == narrow {
				continue // these are for any caller of the tenant, and name no server
			}
			// The answer must be the one about a server that nobody has.
			absent := r.visit
			absent.path, absent.body = strings.ReplaceAll(r.path, "vault", "ghost"), strings.ReplaceAll(r.body, "vault", "ghost")
			status, body := who.try(r.visit)
			if strings.Contains(body, r.proof) || strings.Contains(body, "CANARY") || absent == r.visit && strings.Contains(body, "vault") {
				t.Errorf("%s: %+v: %d %s", name, r.visit, status, body)
			}
			if absent != r.visit {
				if status2, body2 := who.try(absent); status != status2 || strings.ReplaceAll(body, "vault", "ghost") != body2 {
					t.Errorf("%s can tell that the server exists: %+v: %d %s, but for none %d %s", name, r.visit, status, body, status2, body2)
				}
			}
		}
		if status, body := reader.try(r.visit); strings.Contains(body, r.proof) != r.looks || strings.Contains(body, "unapproved") {
			t.Errorf("read-only: %+v: %d %s", r.visit, status, body)
		}
		if status, body := signedInReader.try(r.visit); strings.Contains(body, r.proof) != r.looks || strings.Contains(body, "unapproved") {
			t.Errorf("read-only, signed in: %+v: %d %s", r.visit, status, body)
		}
	}
	// The steps of signing in take no bearer token, so each answers all alike.
	for r, want := range signInRoutes {
		for _, who := range []visitor{as(""), as(expired), as(revoked), admin, granted.visitor} {
			if status, body := who.try(r); status != want || strings.Contains(body, "vault") || strings.Contains(body, `"access_token"`) {
				t.Errorf("%+v: %d %s", r, status, body)
			}
		}
	}
	for _, dead := range []string{expired, revoked, granted.token} {
		if signIn(t, v.url, dead).token != "" {
			t.Errorf("signed in with %s", dead)
		}
	}

	session := admin.inSession()
	onSession := []visit{
		{path: "/mcp", rpc: "tools/list", body: "{}"},
		{path: "/mcp", rpc: "resources/subscribe", body: `{"uri":"toolberth://vault/file:///doc"}`},
		{path: "/mcp", method: http.MethodGet},
		{path: "/mcp", method: http.MethodDelete},
	}
	for _, r := range onSession {
		// Another token of the same caller does not get the session either.
		for _, who := range []visitor{as(""), as(expired), as(revoked), reader, outsiders["another tenant's admin"], as(v.NewToken("admin", "--role", "admin"))} {
			who.session = session.session
			if status, body := who.try(r); status != http.StatusUnauthorized && status != http.StatusNotFound {
				t.Errorf("in another token's session: %+v: %d %s", r, status, body)
			}
		}
	}
	if _, body := reader.inSession().try(onSession[1]); !strings.Contains(body, `"error"`) {
		t.Errorf("a read-only token subscribed: %s", body)
	}
	for _, path := range []string{"/", "/healthz", "/readyz", "/metrics", "/mcp/", "/debug/pprof/", "/debug/vars"} {
		for _, who := range []visitor{as(""), as(expired), as(revoked), outsiders["another tenant's admin"]} {
			if _, body := who.try(visit{method: http.MethodGet, path: path}); strings.Contains(body, "vault") || strings.Contains(body, "cmdline") {
				t.Errorf("GET %s discloses: %s", path, body)
			}
		}
	}
	if after := v.effects(mirror); after != before {
		t.Errorf("refused requests had effects: %s, and before them %s", after, before)
	}

	// Each request is one that works, so each refusal above was for its token.
	for _, r := range onSession {
		if status, body := session.try(r); status >= 300 || strings.Contains(body, `"error"`) {
			t.Errorf("in its own session: %+v: %d %s", r, status, body)
		}
	}
	for _, r := range v.routes() {
		if status, body := admin.try(r.visit); status != http.StatusOK || !strings.Contains(body, r.proof) {
			t.Errorf("admin: %+v: %d %s", r.visit, status, body)
		}
	}
	admin.awaitTools("vault__echo", "vault__fresh")
}

func TestTheConnectionPagesRefuseAllButTheRightPerson(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	origin := box.Serve("--config", box.Config("mcp.json", harness.Servers{"vault": harness.HTTP(up).With("credentials", "personal")})).URL
	box.AwaitReady("vault")
	expired, revoked := deadTokens(t, box, origin)
	// They all have her name, which must count for nothing.
	as := func(flags ...string) person { return signedInPerson(t, origin, box.NewToken("alice", flags...)) }
	alice, reader := as(), as("--role", "read")
	outsiders := map[string]person{"other": as("--tenant", "other", "--role", "admin"), "default": as("--role", "admin", "--server", "wiki*")}
	alice.connect(registry.ConnectLink("default", "vault", "alice"), "key", "key:Authorization", "hers")
	s, _ := openStore(t, box)
	mark := func() string {
		stored, err := s.Records.Read(patiently(t), events.KeyOf("default", "vault"))
		noError(t, err)
		return stored.Record.Callers["alice"]
	}
	before := mark()

	for _, r := range []visit{
		{method: "GET", path: "/connections"}, {method: "GET", path: "/connections/connect"}, {method: "GET", path: "/connections/callback"},
		{method: "POST", path: "/connections/key"}, {method: "POST", path: "/connections/login"}, {method: "POST", path: "/connections/end"},
	} {
		try := func(p person, tenant, server string) (int, string) {
			form := url.Values{"server": {server}, "for": {registry.Addressee(tenant, "alice")}, "key:Authorization": {"theirs"}}
			address := origin + r.path
			if r.method == "GET" {
				address, form = address+"?"+form.Encode(), nil
			}
			resp, page := p.browse(address, form)
			return resp.StatusCode, strings.ReplaceAll(page, server, "SERVER")
		}
		// Only signing in opens the pages, so her own token does not either.
		for _, token := range []string{"", expired, revoked, alice.token} {
			if status, body := (visitor{t: t, url: origin, token: token}).try(r); status != http.StatusUnauthorized || strings.Contains(body, "vault") {
				t.Errorf("not signed in: %+v: %d %s", r, status, body)
			}
		}
		for tenant, who := range outsiders {
			status, page := try(who, tenant, "vault")
			if status2, page2 := try(who, tenant, "ghost"); status != status2 || page != page2 {
				t.Errorf("an outsider in %s can tell that the server exists: %+v: %d %s", tenant, r, status, page)
			}
		}
		if status, page := try(reader, "default", "vault"); (status == http.StatusOK) != (r.path == "/connections") {
			t.Errorf("read-only: %+v: %d %s", r, status, page)
		}
	}
	if mark() != before {
		t.Error("a refused request changed her connection")
	}
}

func TestListenerRefusesForeignHostsAndOrigins(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	serve := box.Serve("--no-auth", "--allow-host", "mcp.example.com", "--allow-origin", "https://app.example.com")
	for _, tc := range []struct {
		path, host, origin string
		want               int
	}{
		{"/", "localhost", "", 200},
		{"/", "mcp.example.com", "https://app.example.com", 200},
		{"/healthz", "rebound.test", "", 200},
		{"/", "rebound.test", "", 403},
		{"/mcp", "rebound.test", "http://rebound.test", 403},
		{"/mcp", "localhost", "https://evil.test", 403},
		{"/ui/api/me", "rebound.test", "", 403},
		{"/metrics", "rebound.test", "", 403},
	} {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, serve.URL+tc.path, nil)
		req.Host, req.Header = tc.host, http.Header{"Origin": {tc.origin}, "X-Toolberth-Dashboard": {"1"}}
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		if resp.Body.Close(); resp.StatusCode != tc.want {
			t.Errorf("%+v: got %d", tc, resp.StatusCode)
		}
	}
	for token, want := range map[string]string{"": `"name":"local"`, box.NewToken("alice"): `"name":"alice"`, "wrong": "not valid"} {
		if _, body := (visitor{t: t, url: serve.URL, token: token}).try(visit{method: http.MethodGet, path: "/ui/api/me"}); !strings.Contains(body, want) {
			t.Errorf("under --no-auth, token %q gets %s", token, body)
		}
	}
}
