package gateway

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

// reaching has every request that reaches a server, for the server and tool named.
func reaching(server, tool string) map[string]string {
	return map[string]string{
		mcpwire.MethodCallTool:     toolCall(server+"__"+tool, "{}"),
		mcpwire.MethodGetPrompt:    `{"name":"` + server + `__greet"}`,
		mcpwire.MethodReadResource: `{"uri":"toolberth://` + server + `/file:///same"}`,
		mcpwire.MethodComplete:     `{"ref":{"type":"ref/prompt","name":"` + server + `__greet"},"argument":{"name":"a","value":""}}`,
	}
}

func TestWhatATokenMayNotSeeLooksLikeWhatDoesNotExist(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		ups := map[string]*mcptest.Server{}
		for name, tools := range map[string][]string{"whole": {"open"}, "part": {"open", "secret"}, "secret": {"open"}} {
			up := library(t, name, mcptest.Legacy)
			up.SetTools(mcptest.Tools(tools...)...)
			up.SetInstructions("Of " + name + ", use " + strings.Join(tools, " and "))
			ups[name] = f.add(name, up)
		}
		_, token := f.token(access.Token{Caller: "c", Servers: []string{"whole", "part", "absent"}, Tools: []string{"open", "absent"}})
		// An admin's list is cached first, which must not be served to others.
		admin := f.connect(era, "/mcp")
		equal(t, "an admin's tools", admin.tools(), "part__open part__secret secret__open whole__open")
		equal(t, "an admin's instructions", strings.Count(admin.greeting.Get("instructions").Str, "## "), 3)

		p, search := f.connect(era, "/mcp", bearing(token)), f.connect(era, "/mcp?mode=search", bearing(token))
		equal(t, "tools", p.tools(), "part__open whole__open")
		equal(t, "instructions", p.greeting.Get("instructions").Str, "## whole (tools named whole__*)\n\nOf whole, use open")
		one := f.connect(era, "/mcp/part", bearing(token))
		shown := one.greeting.Raw + one.tools() + search.call("search_tools", `{"query":"open secret"}`).Raw +
			search.call("describe_tool", `{"name":"part__open"}`).Raw
		for _, list := range []string{"prompts", "resources", "resources/templates"} {
			shown += p.result(list+"/list", "{}").Raw
		}
		equal(t, "disclosed in "+shown, strings.Contains(shown, "secret"), false)

		alike := func(what string, ask func(name string) string) {
			t.Helper()
			equal(t, what, strings.ReplaceAll(ask("secret"), "secret", "absent"), ask("absent"))
		}
		for method := range reaching("", "") {
			alike(method, func(name string) string { return p.failure(method, reaching(name, "open")[method]).Raw })
		}
		alike("a tool", func(name string) string { return p.failure(mcpwire.MethodCallTool, toolCall("part__"+name, "{}")).Raw })
		alike("a tool of one server", func(name string) string { return one.failure(mcpwire.MethodCallTool, toolCall(name, "{}")).Raw })
		alike("an own URI", func(name string) string { return p.failure(mcpwire.MethodReadResource, `{"uri":"ui://`+name+`"}`).Raw })
		for _, meta := range []string{"describe_tool", "call_tool"} {
			alike(meta, func(name string) string { return search.call(meta, `{"name":"part__`+name+`"}`).Raw })
			alike(meta, func(name string) string { return search.call(meta, `{"name":"`+name+`__open"}`).Raw })
		}
		alike("an endpoint", func(name string) string {
			x := f.stranger(era, "/mcp/"+name, bearing(token)).start("tools/list", "{}")
			equal(t, "status", x.StatusCode, http.StatusNotFound)
			return x.next().Raw
		})
		for name, up := range ups {
			equal(t, "requests to "+name, up.Requests(mcpwire.MethodCallTool)+up.Requests(mcpwire.MethodGetPrompt)+up.Requests(mcpwire.MethodReadResource)+up.Requests(mcpwire.MethodComplete), 0)
		}
	})
}

func TestReadTokenListsAndReachesNoServer(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		up := f.add("s", library(t, "s", mcptest.Legacy))
		_, token := f.token(access.Token{Caller: "c", Role: access.Read})
		p, search := f.connect(era, "/mcp", bearing(token)), f.connect(era, "/mcp?mode=search", bearing(token))
		equal(t, "tools", p.tools(), "s__link")
		equal(t, "search", search.call("search_tools", `{"query":"link"}`).Get("structuredContent.matches").Int(), 1)
		equal(t, "call_tool", failureOf(search.call("call_tool", `{"name":"s__link"}`)), `[true,"denied","no"]`)
		requests := reaching("s", "link")
		if p.modern {
			ack := p.start(mcpwire.MethodListen, `{"notifications":{"resourceSubscriptions":["ui://s"]}}`).next()
			equal(t, "subscriptions", ack.Get("params.notifications").Raw, "{}")
		} else {
			requests["resources/subscribe"] = requests[mcpwire.MethodReadResource]
		}
		for method, params := range requests {
			got := p.start(method, params).reply().Raw
			equal(t, method+" is refused: "+got, strings.Contains(got, "may not make calls: that needs the role call"), true)
			equal(t, method+" at the server", up.Requests(method), 0)
		}
	})
}

func TestRateLimitSaysWhenToTryAgain(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	up := f.add("s", f.serving(mcptest.Legacy, "echo"))
	_, token := f.token(access.Token{Caller: "c", Rate: access.Rate{Count: 2, Per: time.Hour}})
	p := f.connect(mcptest.Legacy, "/mcp", bearing(token))
	p.call("s__echo", "{}")
	p.call("s__echo", "{}")
	got := p.call("s__echo", "{}")
	equal(t, "third call", failureOf(got), `[true,"busy","no"]`)
	equal(t, "a wait of minutes", got.Get("_meta.toolberth/error.retryAfterMs").Int() > 60_000, true)
	equal(t, "executions", up.Executions("echo"), 2)
}

func TestSessionBelongsToItsTokenAndEndpoint(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	f.add("s", f.serving(mcptest.Legacy, "echo"))
	_, mine := f.token(access.Token{Caller: "c"})
	_, sameName := f.token(access.Token{Caller: "c"})
	p := f.connect(mcptest.Legacy, "/mcp", bearing(mine))
	for _, other := range []*peer{
		f.stranger(mcptest.Legacy, "/mcp", bearing(sameName)), f.stranger(mcptest.Legacy, "/mcp"), f.stranger(mcptest.Legacy, "/mcp/s", bearing(mine)),
	} {
		other.session = p.session
		equal(t, "POST", other.start("ping", "{}").StatusCode, http.StatusNotFound)
		for _, method := range []string{http.MethodGet, http.MethodDelete} {
			equal(t, method, must(other.send(t.Context(), method, nil))(t).StatusCode, http.StatusNotFound)
		}
	}
	p.result("ping", "{}")
	equal(t, "its own DELETE", must(p.send(t.Context(), http.MethodDelete, nil))(t).StatusCode, http.StatusNoContent)
	equal(t, "afterwards", p.start("ping", "{}").StatusCode, http.StatusNotFound)
}

func TestRevokingEndsSessionsStreamsAndCalls(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		up := library(t, "s", mcptest.Legacy)
		up.SetTools(mcptest.Tool("block"))
		f.add("s", up)
		id, token := f.token(access.Token{Caller: "c"})
		p := f.connect(era, "/mcp", bearing(token))
		stream := p.listen("ui://s")
		_, done, hangUp := p.background(mcpwire.MethodCallTool, toolCall("s__block", "{}"))
		defer hangUp()
		up.Wait(t, func(c mcptest.Counts) bool { return c.Running == 1 && c.Subscriptions == 1 })

		must(access.Revoke(t.Context(), f.store, f.key, events.DefaultTenant, id))(t)
		for stream.next().Exists() {
		}
		equal(t, "the call failed", waittest.Receive(t, done).reply().Get("result.isError").Bool(), true)
		up.Wait(t, func(c mcptest.Counts) bool { return c.Running == 0 && c.Subscriptions == 0 })
		tn := must(f.gateway.tenants.Get(t.Context(), events.DefaultTenant))(t)
		waittest.Until(t, "nothing is kept", func() bool { return f.held() == 0 && tn.Listeners() == 0 })
	})
}

func TestEachTokenGetsItsOwnTenant(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	theirs := *f
	theirs.client = f.clientOf("other")
	f.add("s", f.serving(mcptest.Legacy, "ours"))
	up := theirs.add("s", f.serving(mcptest.Legacy, "theirs"))
	clients := map[string]*client.Client{events.DefaultTenant: f.client, "other": theirs.client}
	f = f.another(Options{Clients: func(_ context.Context, tenant string) (*client.Client, error) { return clients[tenant], nil }})
	_, token := f.token(access.Token{Caller: "c", Tenant: "other"})
	p := f.connect(mcptest.Legacy, "/mcp", bearing(token))
	equal(t, "lists", f.connect(mcptest.Legacy, "/mcp").tools()+" "+p.tools(), "s__ours s__theirs")
	p.call("s__theirs", "{}")
	p.failure(mcpwire.MethodCallTool, toolCall("s__ours", "{}"))
	equal(t, "executions", up.Counts().Executions, 1)
}

func TestGatewayWithoutAGuardServesNobody(t *testing.T) {
	t.Parallel()
	g := New(Options{})
	defer g.Close()
	w := httptest.NewRecorder()
	g.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/mcp", strings.NewReader("{}")))
	equal(t, "status", w.Code, http.StatusUnauthorized)
}
