package integration_test

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/oauthtest"
)

func TestCallersAndSessionsHaveStateOfTheirOwn(t *testing.T) {
	t.Parallel()
	box, ctx := harness.New(t), patiently(t)
	servers := harness.Servers{}
	for _, sharing := range []string{"fleet", "caller", "session"} {
		servers[sharing] = harness.Stdio(mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("counter")})).With("sharing", sharing)
	}
	file := box.Config("mcp.json", servers)
	serve, gateway := box.Serve("--config", file), box.Gateway()
	box.Must("apply", "--tenant", "other", file)
	alice := visitor{t: t, url: serve.URL, token: box.NewToken("alice")}
	aliceElsewhere := visitor{t: t, url: gateway.URL, token: box.NewToken("alice")}
	bob := visitor{t: t, url: serve.URL, token: box.NewToken("bob")}
	namesake := visitor{t: t, url: serve.URL, token: box.NewToken("alice", "--tenant", "other")}
	for _, who := range []visitor{alice, aliceElsewhere, namesake} {
		who.awaitTools("caller__counter", "fleet__counter", "session__counter")
	}
	first, second := alice.inSession(), alice.inSession()

	// Each want has the counts of the fleet's, the caller's and the session's server.
	for i, step := range []struct {
		who  visitor
		want string
	}{
		{alice, "111"}, {bob, "211"}, {aliceElsewhere, "322"}, {namesake, "111"},
		{first, "431"}, {second, "541"}, {first, "652"}, {bob, "722"},
	} {
		if got := step.who.call("fleet__counter", "{}") + step.who.call("caller__counter", "{}") + step.who.call("session__counter", "{}"); got != step.want {
			t.Errorf("step %d: got %s, want %s", i, got, step.want)
		}
	}

	c := box.Client(client.Options{})
	for _, step := range []struct {
		server string
		caller client.Caller
		want   string
	}{
		{"caller", client.Caller{Token: alice.token}, "6"},
		{"caller", client.Caller{}, "1"},
		{"session", client.Caller{Token: alice.token, Session: first.session}, "3"},
		{"session", client.Caller{Token: bob.token, Session: first.session}, "1"},
	} {
		req := client.ToolCall("counter", nil)
		req.Caller = step.caller
		if got, err := c.Do(ctx, step.server, req); err != nil || got.Text() != step.want {
			t.Errorf("%+v on the bus: %s, %v", step, got.JSON, err)
		}
	}
}

func TestPrivateInstancesAreCappedAndEndWhenIdle(t *testing.T) {
	t.Parallel()
	box, ctx := harness.New(t), patiently(t)
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("counter", "block")})
	box.Serve("--config", box.Config("mcp.json", harness.Servers{
		"up": harness.Stdio(up).With("sharing", "session").With("maxInstances", 2).With("idleTimeout", "300ms"),
	}))
	box.AwaitReady("up")
	if n := up.Counts().Children; n != 1 {
		t.Errorf("%d children run before any call, want only the one that lists", n)
	}
	c := box.Client(client.Options{})
	call := func(session, tool string) (client.Result, error) {
		req := client.ToolCall(tool, nil)
		req.Caller.Session = session
		return c.Do(ctx, "up", req)
	}

	// A call in flight keeps its instance from being idle.
	done := make(chan error, 2)
	for _, session := range []string{"a", "b"} {
		go func() { _, err := call(session, "block"); done <- err }()
	}
	up.Wait(t, func(c mcptest.Counts) bool { return c.Running == 2 })
	if _, err := call("c", "counter"); !errors.Is(err, events.Busy) || up.Counts().Children != 3 {
		t.Errorf("over the cap: %v, with %d children", err, up.Counts().Children)
	}
	up.Unblock()
	if err := errors.Join(<-done, <-done); err != nil {
		t.Fatal(err)
	}
	up.Child(t, 1).WaitExit(t)
	up.Child(t, 2).WaitExit(t)
	for _, session := range []string{"c", "a"} {
		harness.Eventually(t, func() error { // the place is free just after the child has gone
			got, err := call(session, "counter")
			if err == nil && got.Text() != "1" || err != nil && !errors.Is(err, events.Busy) {
				t.Fatalf("session %s: %s, %v", session, got.JSON, err)
			}
			return err
		})
	}
}

func TestCallerHasItsOwnCredentialAndCatalog(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	web, local := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("common")}), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	web.SetToolsFor("Bearer alice-secret", mcptest.Tool("hers"))
	web.SetToolsFor("Bearer alice-rotated", mcptest.Tool("rotated"))
	serve := box.Serve("--config", box.Config("mcp.json", harness.Servers{
		"web":   harness.HTTP(web).With("sharing", "caller").With("headers", map[string]string{"Authorization": "Bearer shared"}),
		"local": harness.Stdio(local).With("sharing", "caller"),
		"plain": harness.HTTP(web).With("disabled", true),
	}))
	box.AwaitReady("web", "local")
	alice, bob := visitor{t: t, url: serve.URL, token: box.NewToken("alice")}, visitor{t: t, url: serve.URL, token: box.NewToken("bob")}
	credential := func(input, args string, code int, want string) {
		t.Helper()
		r := box.With("HERS=env-secret").Feed(input, append([]string{"credential"}, strings.Fields(args)...)...)
		if out := r.Stdout + r.Stderr; r.Code != code || !strings.Contains(out, want) || strings.Contains(out, "-secret") {
			t.Errorf("credential %s: %+v", args, r)
		}
	}
	credential("", "set web --caller alice --header Authorization=argv-secret", 2, "command line")
	credential("", "set web --caller alice --header Authorization=env:UNSET", 1, "not set")
	credential("", "set web --caller alice --header Authorization", 1, "empty")
	credential("a\nb", "set web --caller alice --header Authorization", 1, "characters")
	credential("a", "set web --caller alice --header A --header B", 1, "one line for each")
	credential("a", "set web --caller alice --env A", 1, "use --header")
	credential("a", "set plain --caller alice --header A", 1, "sharing: caller")
	credential("", "remove web --caller alice", 1, "no credential")

	credential("Bearer alice-secret\n", "set web --caller alice --header authorization", 0, "Stored")
	credential("line-secret\r\nsecond\r\n", "set local --caller alice --env A --env KEY=env:HERS --env B", 0, "Stored")
	alice.awaitTools("local__echo", "web__hers")
	bob.awaitTools("local__echo", "web__common")
	if got := alice.call("web__hers", "{}") + bob.call("web__common", "{}"); got != "{}{}" {
		t.Errorf("calls of their own tools: %s", got)
	}
	if got := bob.call("web__hers", "{}"); !strings.HasPrefix(got, "failed") {
		t.Errorf("bob called alice's tool: %s", got)
	}
	if hers, shared := web.CountsFor("Bearer alice-secret").Executions, web.CountsFor("Bearer shared").Executions; hers != 1 || shared != 1 {
		t.Errorf("%d calls ran with alice's credential and %d with the shared one", hers, shared)
	}
	for who, own := range map[visitor]bool{alice: true, bob: false} {
		who.call("local__echo", "{}")
		env := local.Last("tools/call").Child.Env
		for _, variable := range []string{"A=line-secret", "B=second", "KEY=env-secret"} {
			if slices.Contains(env, variable) != own {
				t.Errorf("%s in a child's environment: want %v", variable, own)
			}
		}
		if shown := askAPI(t, box.Connect(), "default", "catalog", map[string]any{"token": who.token}).Raw; strings.Contains(shown, `"hers"`) != own {
			t.Errorf("the API shows %s", shown)
		}
	}
	noneInStore(t, box, "alice-secret", "line-secret", "env-secret")

	credential("Bearer alice-rotated", "set web --caller alice --header Authorization", 0, "Stored")
	alice.awaitTools("local__echo", "web__rotated")
	web.Wait(t, func(mcptest.Counts) bool { return web.CountsFor("Bearer alice-secret").Sessions == 0 })
	credential("", "remove web --caller alice", 0, "Dropped")
	alice.awaitTools("local__echo", "web__common")
	web.Wait(t, func(mcptest.Counts) bool { return web.CountsFor("Bearer alice-rotated").Sessions == 0 })
	if strings.Contains(serve.Log(), "-secret") {
		t.Error("the log has a credential")
	}
}

func TestLoginForTheFleetAndForOneCaller(t *testing.T) {
	t.Parallel()
	box, authority := harness.New(t), oauthtest.Start(t, oauthtest.Options{})
	up := mcptest.New(mcptest.Options{Tools: mcptest.Tools("echo"), Stateless: true})
	protected := httptest.NewServer(authority.Protect(up))
	t.Cleanup(protected.Close)
	entry := harness.Entry{"type": "http", "url": protected.URL + "/mcp"}
	serve := box.Serve("--config", box.Config("mcp.json", harness.Servers{"shared": entry, "each": entry.With("sharing", "caller")}))
	box.AwaitAll(func(all map[string]harness.Status) bool {
		return all["shared"].State == events.NeedsAuth && all["each"].State == events.NeedsAuth
	})
	login := func(want string, args ...string) {
		t.Helper()
		p := box.Start(append([]string{"login", "--no-browser"}, args...)...)
		if err := oauthtest.Browse(p.AwaitLog(authority.URL)); err != nil {
			t.Fatal(err)
		}
		if code := p.Wait(); code != 0 || !strings.Contains(p.Stdout(), want) {
			t.Fatalf("login %v: exit %d", args, code)
		}
	}
	if r := box.Run("login", "shared", "--caller", "alice", "--no-browser"); r.Code != 1 || !strings.Contains(r.Stderr, "sharing: caller") {
		t.Errorf("a caller's login to a shared server: %+v", r)
	}

	login("ready, with 1 tool", "shared")
	login("Logged alice in", "each", "--caller", "alice")
	alice, bob := visitor{t: t, url: serve.URL, token: box.NewToken("alice")}, visitor{t: t, url: serve.URL, token: box.NewToken("bob")}
	alice.awaitTools("each__echo", "shared__echo")
	bob.awaitTools("shared__echo")
	got := fmt.Sprint(alice.call("each__echo", "{}"), bob.call("shared__echo", "{}"), bob.call("each__echo", "{}"))
	if !strings.HasPrefix(got, "{}{}failed") || up.Counts().Executions != 2 {
		t.Errorf("got %s, and %d calls ran", got, up.Counts().Executions)
	}
}
