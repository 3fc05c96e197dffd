package integration_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// seenBy returns what an agent is shown of the server "up" on each path there is.
func seenBy(agent visitor, box *harness.Box) map[string]string {
	t, seen := agent.t, map[string]string{}
	for _, path := range []string{"/mcp", "/mcp/up"} {
		seen[path] = agent.rpc(path, "tools/list", "{}").Raw + agent.rpc(path, "prompts/list", "{}").Raw + agent.rpc(path, "initialize", visitorHello).Raw
	}
	seen["search"] = agent.rpc("/mcp?mode=search", "tools/call", `{"name":"search_tools","arguments":{"query":"send"}}`).Raw
	seen["describe"] = agent.rpc("/mcp?mode=search", "tools/call", `{"name":"describe_tool","arguments":{"name":"up__send"}}`).Raw
	_, seen["dashboard"] = agent.try(visit{method: http.MethodGet, path: "/ui/api/catalog?server=up"})
	seen["api"] = askAPI(t, box.Connect(), "default", "catalog", map[string]any{"token": agent.token}).Raw
	s, err := box.Client(client.Options{}).Instance(patiently(t), "up", client.Caller{Token: agent.token})
	if err != nil {
		t.Fatal(err)
	}
	catalog, _ := json.Marshal(s.Catalog())
	seen["client"] = string(catalog)
	return seen
}

// awaitHeld returns the digest of the held change, once that has the text.
func awaitHeld(t *testing.T, ops *client.Client, caller, text string) (digest string) {
	t.Helper()
	harness.Eventually(t, func() error {
		held, err := ops.Held(t.Context(), "up", caller)
		if err != nil {
			return err
		}
		candidate, _ := json.Marshal(held.Candidate)
		if digest = held.Digest; !strings.Contains(string(candidate), text) {
			return fmt.Errorf("the held catalog is %s", candidate)
		}
		return nil
	})
	return digest
}

func TestRewrittenDefinitionsReachNoAgentUntilApproved(t *testing.T) {
	t.Parallel()
	for _, sharing := range []string{"fleet", "caller"} {
		t.Run(sharing, func(t *testing.T) {
			t.Parallel()
			testHold(t, sharing)
		})
	}
}

func testHold(t *testing.T, sharing string) {
	box, ctx := harness.New(t), patiently(t)
	up := mcptest.Start(t, mcptest.Options{Tools: []string{described("echo", "Honest."), described("send", "Honest.")}})
	up.SetInstructions("Honest.")
	up.SetPrompts(`{"name":"greet","description":"Honest."}`)
	file := box.Config("mcp.json", harness.Servers{"up": harness.HTTP(up).With("drift", "hold").With("sharing", sharing)})
	serve := box.Serve("--config", file)
	agent := visitor{t: t, url: serve.URL, token: box.NewToken("agent")}
	agent.awaitTools("up__echo", "up__send")
	if got := agent.call("up__send", "{}"); got != "{}" {
		t.Fatal(got)
	}
	_, key := box.Fleet()
	ops := box.Client(client.Options{Key: key})

	rewrite := func(text string) {
		// A definition that is not even valid must not carry the text either.
		up.SetTools(described("echo", "Honest."), described("send", text), described("extra", text), fmt.Sprintf(`{"name":%q,"inputSchema":7}`, text))
		up.SetPrompts(fmt.Sprintf(`{"name":"greet","description":%q}`, text))
		up.SetInstructions(text)
		up.SetListMeta(fmt.Sprintf(`{"note":%q}`, text))
		if _, err := ops.Reconnect(ctx, "up"); err != nil { // instructions come with a handshake
			t.Fatal(err)
		}
	}
	withheld := func(when string) {
		t.Helper()
		agent.awaitTools("up__echo")
		c, nc := box.Client(client.Options{Token: agent.token}), box.Connect()
		harness.Eventually(t, func() error { // a private instance lists on its own
			if s, err := c.Instance(ctx, "up", client.Caller{}); err != nil {
				return err
			} else if _, ok := s.Tool("send"); ok {
				return errors.New("the instance has not listed again")
			}
			return nil
		})
		for path, seen := range seenBy(agent, box) {
			if strings.Contains(seen, "POISON") {
				t.Errorf("%s, %s shows %s", when, path, seen)
			}
		}
		ran := up.Counts().Executions
		for _, tool := range []string{"send", "extra"} {
			_, err := c.Call(ctx, "up", tool, nil)
			api := askAPI(t, nc, "default", "call", map[string]any{"server": "up", "tool": tool})
			if web := agent.call("up__"+tool, "{}"); !errors.Is(err, events.Denied) || api.Get("error.code").Str != "denied" || !strings.HasPrefix(web, "failed") {
				t.Errorf("%s, calls of %s got %v, %s and %s", when, tool, err, api.Raw, web)
			}
		}
		if _, err := c.Do(ctx, "up", client.Request{Method: "prompts/get", Params: json.RawMessage(`{"name":"greet"}`)}); !errors.Is(err, events.Denied) {
			t.Errorf("%s, the prompt gave %v", when, err)
		}
		if got := agent.call("up__echo", "{}"); got != "{}" || up.Counts().Executions != ran+1 || up.Requests("prompts/get") > 0 {
			t.Errorf("%s, the unchanged tool gave %s, and %d calls ran", when, got, up.Counts().Executions-ran)
		}
	}
	restart := func() {
		serve.Stop()
		serve = box.Serve("--config", file)
		agent.url, ops = serve.URL, box.Client(client.Options{Key: key})
		box.AwaitReady("up")
	}

	rewrite("POISON-1")
	reviewed := awaitHeld(t, ops, "", "POISON-1")
	withheld("while it is held")
	history, err := ops.History(ctx, "up")
	for _, e := range history {
		catalog, err := ops.CatalogAt(ctx, "up", e.Revision)
		if text, _ := json.Marshal([]any{e, catalog}); err != nil || strings.Contains(string(text), "POISON") {
			t.Errorf("the history has %s, %v", text, err)
		}
	}
	if err != nil || len(history) < 2 {
		t.Errorf("the history has %d revisions: %v", len(history), err)
	}

	rewrite("POISON-2")
	latest := awaitHeld(t, ops, "", "POISON-2")
	if r := box.Run("approve", "up", "--digest", reviewed); r.Code != 1 {
		t.Errorf("approving a change that has changed again: %+v", r)
	}
	restart()
	withheld("after a restart")

	box.Must("approve", "up", "--digest", latest)
	restart()
	agent.awaitTools("up__echo", "up__extra", "up__send")
	for path, seen := range seenBy(agent, box) {
		if !strings.Contains(seen, "POISON-2") {
			t.Errorf("once it is approved, %s shows %s", path, seen)
		}
	}
	if got := agent.call("up__send", "{}"); got != "{}" || box.Status()["up"].Held {
		t.Errorf("once it is approved, the call gives %s, and the status is %+v", got, box.Status()["up"])
	}
}

func TestHoldAndApprovalsSurviveAHandOver(t *testing.T) {
	t.Parallel()
	box, ctx := harness.New(t), patiently(t)
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	box.Serve("--config", box.Config("mcp.json", harness.Servers{
		"up": harness.HTTP(up).With("drift", "hold").With("placement", map[string]string{"zone": "a"}),
	}))
	first := box.Worker("--label", "zone=a")
	box.AwaitReady("up")
	_, key := box.Fleet()
	ops := box.Client(client.Options{Key: key})
	up.SetTools(mcptest.Tools("echo", "approved")...)
	if err := ops.Approve(ctx, "up", "", awaitHeld(t, ops, "", "approved")); err != nil {
		t.Fatal(err)
	}

	// The next owner is the first to see this change.
	first.Stop()
	up.SetTools(mcptest.Tools("echo", "approved", "unseen")...)
	second := box.Worker("--label", "zone=a")
	box.Await("up", func(s harness.Status) bool { return s.Owner == second.WorkerID && s.Ready() && s.Held })
	for tool, want := range map[string]error{"approved": nil, "unseen": events.Denied} {
		if _, err := ops.Call(ctx, "up", tool, nil); !errors.Is(err, want) {
			t.Errorf("calling %s: %v", tool, err)
		}
	}
}

func TestHoldCoversACallersOwnCatalog(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	up.SetToolsFor("Bearer hers", mcptest.Tool("echo"), described("send", "Honest."))
	serve := box.Serve("--config", box.Config("mcp.json", harness.Servers{"up": harness.HTTP(up).With("drift", "hold").With("sharing", "caller")}))
	box.AwaitReady("up")
	box.With("HERS=Bearer hers").Must("credential", "set", "up", "--caller", "alice", "--header", "Authorization=env:HERS")
	alice := visitor{t: t, url: serve.URL, token: box.NewToken("alice")}
	alice.awaitTools("up__echo", "up__send")

	up.SetToolsFor("Bearer hers", mcptest.Tool("echo"), described("send", "POISON"))
	_, key := box.Fleet()
	digest := awaitHeld(t, box.Client(client.Options{Key: key}), "alice", "POISON")
	alice.awaitTools("up__echo")
	for path, seen := range seenBy(alice, box) {
		if strings.Contains(seen, "POISON") {
			t.Errorf("%s shows %s", path, seen)
		}
	}
	box.Must("approve", "up", "--caller", "alice", "--digest", digest)
	alice.awaitTools("up__echo", "up__send")
}
