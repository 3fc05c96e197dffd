package integration_test

import (
	"encoding/json"
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestBusRefusesAllButTheRightToken(t *testing.T) {
	t.Parallel()
	v, ctx := startVault(t), patiently(t)
	expired, revoked := deadTokens(t, v.Box, v.url)
	other, reader := v.NewToken("admin", "--tenant", "other", "--role", "admin"), v.NewToken("reader", "--role", "read")
	narrow := v.NewToken("narrow", "--role", "admin", "--server", "wiki*")
	dead := map[string]string{"expired": expired, "revoked": revoked, "another tenant's": other, "made up": "tbt_0", "a made-up assertion": "tba_local_0"}
	c, nc := v.Client(client.Options{}), v.Connect()
	own := mcptest.Start(t, mcptest.Options{})
	before := v.effects(c)

	do := func(method, params string) func(client.Caller) error {
		return func(caller client.Caller) error {
			_, err := c.Do(ctx, "vault", client.Request{Method: method, Params: json.RawMessage(params), Caller: caller})
			return err
		}
	}
	requests := []struct {
		name  string
		looks bool
		try   func(client.Caller) error
	}{
		{"call", false, do("tools/call", `{"name":"echo"}`)},
		{"prompt", false, do("prompts/get", `{"name":"greet"}`)},
		{"read", false, do("resources/read", `{"uri":"file:///doc"}`)},
		{"complete", false, do("completion/complete", `{"ref":{"type":"ref/prompt","name":"greet"},"argument":{"name":"a","value":""}}`)},
		{"subscribe", false, func(caller client.Caller) error {
			return c.Subscribe(ctx, "vault", "file:///doc", caller, func([]byte) {})
		}},
		{"activity", true, func(caller client.Caller) error { _, err := c.Activity(ctx, "vault", caller); return err }},
	}
	verbs := []struct {
		verb    string
		looks   bool
		request map[string]any
	}{
		{"catalog", true, map[string]any{"server": "vault"}},
		{"call", false, map[string]any{"server": "vault", "tool": "echo"}},
		{"call", false, map[string]any{"server": "vault", "method": "prompts/get", "params": map[string]string{"name": "greet"}}},
		{"refresh", false, map[string]any{"server": "vault"}},
	}
	ask := func(tenant, verb, token string, request map[string]any) (code, body string) {
		request = maps.Clone(request)
		request["token"] = token
		answer := askAPI(t, nc, tenant, verb, request)
		return answer.Get("error.code").Str, answer.Raw
	}

	for _, r := range requests {
		for name, token := range dead {
			if err := r.try(client.Caller{Token: token}); !errors.Is(err, events.Denied) {
				t.Errorf("%s, %s: %v", r.name, name, err)
			}
		}
		if err := r.try(client.Caller{Token: narrow}); !errors.Is(err, events.UnknownServer) {
			t.Errorf("%s, for other servers: %v", r.name, err)
		}
		if err := r.try(client.Caller{Token: reader}); r.looks && err != nil || !r.looks && !errors.Is(err, events.Denied) {
			t.Errorf("%s, read-only: %v", r.name, err)
		}
	}
	for _, r := range verbs {
		for name, token := range dead {
			if code, body := ask("default", r.verb, token, r.request); code != "denied" || strings.Contains(body, "vault") {
				t.Errorf("%v, %s: %s", r, name, body)
			}
		}
		for tenant, token := range map[string]string{"default": narrow, "other": other} {
			if code, body := ask(tenant, r.verb, token, r.request); code != "unknown-server" {
				t.Errorf("%v, an outsider of %s: %s", r, tenant, body)
			}
		}
		if code, body := ask("default", r.verb, reader, r.request); r.looks && code != "" || !r.looks && code != "denied" {
			t.Errorf("%v, read-only: %s", r, body)
		}
	}
	// The worker refuses loopback too, so the words show that the token was what failed.
	for _, token := range []string{expired, revoked, other, reader, narrow} {
		if code, body := ask("default", "ensure", token, map[string]any{"url": own.URL()}); code != "denied" || !strings.Contains(body, "token") {
			t.Errorf("ensure: %s", body)
		}
		if _, body := ask("default", "catalog", token, map[string]any{}); strings.Contains(body, "vault") != (token == reader) {
			t.Errorf("the whole catalog: %s", body)
		}
		if all, _ := c.Activities(ctx, client.Caller{Token: token}); (len(all) > 0) != (token == reader) {
			t.Errorf("all activities: %v", all)
		}
	}
	if after := v.effects(c); after != before || own.Requests("") > 0 {
		t.Errorf("refused requests had effects: %s, and before them %s", after, before)
	}

	for _, r := range requests {
		if err := r.try(client.Caller{Token: v.Token()}); err != nil {
			t.Errorf("%s, admin: %v", r.name, err)
		}
	}
	for _, r := range verbs {
		if code, body := ask("default", r.verb, v.Token(), r.request); code != "" {
			t.Errorf("%v, admin: %s", r, body)
		}
	}
}

func TestTokenSeesExactlyWhatItMayCall(t *testing.T) {
	t.Parallel()
	box, ctx := harness.New(t), patiently(t)
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("get_issue", "delete_repo")})
	serve := box.Serve("--config", box.Config("mcp.json", harness.Servers{"github": harness.HTTP(up), "jira": harness.HTTP(up)}))
	box.AwaitReady("github", "jira")
	ci := visitor{t: t, url: serve.URL, token: box.NewToken("ci", "--server", "git*", "--tool", "get_*")}
	ci.awaitTools("github__get_issue")
	c, nc := box.Client(client.Options{Token: ci.token}), box.Connect()

	for _, shown := range []string{
		askAPI(t, nc, "default", "catalog", map[string]any{"token": ci.token}).Raw,
		ci.rpc("/mcp/github", "tools/list", "{}").Raw,
		ci.rpc("/mcp?mode=search", "tools/call", `{"name":"search_tools","arguments":{"query":"get issue delete repo"}}`).Raw,
	} {
		if !strings.Contains(shown, "get_issue") || strings.Contains(shown, "delete_repo") || strings.Contains(shown, "jira") {
			t.Errorf("the token is shown %s", shown)
		}
	}
	for _, tc := range []struct {
		server, tool string
		want         error
	}{{"github", "get_issue", nil}, {"github", "delete_repo", events.UnknownTool}, {"jira", "get_issue", events.UnknownServer}} {
		if _, err := c.Call(ctx, tc.server, tc.tool, nil); !errors.Is(err, tc.want) {
			t.Errorf("%+v on the bus: %v", tc, err)
		}
		if got := ci.call(tc.server+"__"+tc.tool, "{}"); (got == "{}") != (tc.want == nil) {
			t.Errorf("%+v on the gateway: %s", tc, got)
		}
	}
	if n := up.Counts().Executions; n != 2 {
		t.Errorf("%d calls ran, want 2", n)
	}

	// A call through the gateway must count once, not again at the worker.
	web := visitor{t: t, url: serve.URL, token: box.NewToken("web", "--rate", "2/h")}
	direct := client.ToolCall("get_issue", nil)
	direct.Caller.Token = box.NewToken("direct", "--rate", "2/h")
	for i := range 3 {
		if got := web.call("jira__get_issue", "{}"); (got == "{}") != (i < 2) || i == 2 && !strings.Contains(got, "rate limit") {
			t.Errorf("limited call %d on the gateway: %s", i, got)
		}
		_, err := c.Do(ctx, "jira", direct)
		if e, _ := errors.AsType[*events.Error](err); (err == nil) != (i < 2) || i == 2 && (e == nil || e.Code != events.Busy || e.RetryAfter <= 0) {
			t.Errorf("limited call %d on the bus: %v", i, err)
		}
	}
	if n := up.Counts().Executions; n != 6 {
		t.Errorf("%d calls ran, want 6", n)
	}
}
