package integration_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/access"
)

// apiRoute is a request of the HTTP API, with the least role that may make it.
type apiRoute struct{ role, method, path, body string }

// apiRoutes has every route, in an order in which each works.
func (v vault) apiRoutes(task, allow, deny string) []apiRoute {
	const call = `{"server":"vault","tool":"echo"}`
	return []apiRoute{
		{"read", "GET", "/openapi.json", ""}, {"read", "GET", "/me", ""}, {"read", "GET", "/events", ""}, {"read", "GET", "/activity", ""},
		{"read", "GET", "/servers?catalog=true", ""}, {"read", "GET", "/tools", ""}, {"read", "GET", "/tools?server=vault", ""}, {"read", "GET", "/search?q=echo", ""},
		{"read", "GET", "/servers/vault", ""}, {"read", "GET", "/servers/vault/activity", ""}, {"read", "GET", "/servers/vault/catalog", ""},
		{"read", "GET", "/cost", ""}, {"read", "GET", "/cost?server=vault", ""}, {"read", "GET", "/servers/vault/history", ""}, {"read", "GET", "/servers/vault/diff", ""},
		{"call", "POST", "/calls", call}, {"call", "POST", "/tasks", call}, {"call", "GET", "/tasks", ""}, {"call", "GET", "/tasks/" + task, ""},
		{"call", "POST", "/tasks/" + task + "/answer", `{"answers":{}}`}, {"call", "POST", "/tasks/" + task + "/cancel", ""},
		{"admin", "GET", "/approvals", ""}, {"admin", "GET", "/approvals/" + allow, ""},
		{"admin", "POST", "/approvals/" + allow + "/allow", ""}, {"admin", "POST", "/approvals/" + deny + "/deny", ""},
		{"admin", "GET", "/audit", ""}, {"admin", "GET", "/servers/vault/held", ""}, {"admin", "POST", "/servers/vault/approve", `{"digest":"` + v.digest + `"}`},
		{"admin", "POST", "/servers/vault/refresh", ""}, {"admin", "POST", "/servers/vault/reconnect", ""},
		{"owner", "PUT", "/servers/vault", `{"url":"` + v.up.URL() + `","sharing":"caller"}`},
		{"admin", "PUT", "/credentials/vault/bob", `{"headers":{"A":"b"}}`}, {"admin", "GET", "/credentials", ""}, {"admin", "DELETE", "/credentials/vault/bob", ""},
		{"owner", "POST", "/servers", `{"mcpServers":{}}`}, {"owner", "DELETE", "/servers/vault", ""},
		{"owner", "POST", "/toolsets", `{"toolsets":{"all":{"*":["*"]}}}`}, {"read", "GET", "/toolsets", ""}, {"owner", "DELETE", "/toolsets/all", ""},
		{"owner", "POST", "/tokens", `{"caller":"bob"}`}, {"owner", "GET", "/tokens", ""}, {"owner", "DELETE", "/callers/bob", ""}, {"owner", "DELETE", "/tokens/bob", ""},
	}
}

func TestEveryRouteOfTheHTTPAPIRefusesAllButTheRightToken(t *testing.T) {
	t.Parallel()
	v := startVault(t)
	as := func(token string) visitor { return visitor{t: t, url: v.url, token: token} }
	expired, revoked := deadTokens(t, v.Box, v.url)
	strangers := map[string]visitor{"no token": as(""), "expired": as(expired), "revoked": as(revoked), "made up": as("tbt_" + strings.Repeat("0", 69))}
	outsiders := map[string]visitor{
		"another tenant's admin":    as(v.NewToken("admin", "--tenant", "other", "--role", "admin")),
		"an owner of other servers": as(v.NewToken("narrow", "--role", "owner", "--server", "wiki*")),
	}
	task := strings.TrimSpace(v.Must("call", "vault", "echo", "--task", "--token", v.Token()))
	v.Must("tasks", "get", task, "--wait", "--token", v.Token())
	v.Must("apply", v.Config("up.json", harness.Servers{"up": harness.HTTP(v.up).With("rules", holdAll)}))
	v.AwaitReady("up")
	allow, deny := startTask(v.Box, "echo", `{"s":"CANARY"}`), startTask(v.Box, "echo", `{"s":"CANARY"}`)
	mirror := v.Client(client.Options{})
	before := v.effects(mirror)

	roles := []string{"read", "call", "admin", "owner"}
	holders := map[string]visitor{}
	for _, role := range roles { // they share a name, and so the task
		holders[role] = as(v.NewToken("admin", "--role", role))
	}
	api, tried := newAPIUser(t, v.url, holders["read"].token), map[string]bool{}
	for _, r := range v.apiRoutes(task, allow, deny) {
		tried[api.operation(r.method, r.path).Get("operationId").Str] = true
		at := visit{method: r.method, path: "/api/v1" + r.path, body: r.body}
		for name, who := range strangers {
			if status, body := who.try(at); status != http.StatusUnauthorized || gjson.Get(body, "error.code").Str != "denied" {
				t.Errorf("%s: %+v: %d %s", name, r, status, body)
			}
		}
		for _, role := range roles[:slices.Index(roles, r.role)] {
			if status, body := holders[role].try(at); status != http.StatusForbidden {
				t.Errorf("the role %s: %+v: %d %s", role, r, status, body)
			}
		}
		absent := visit{method: r.method, path: strings.ReplaceAll(at.path, "vault", "ghost"), body: strings.ReplaceAll(r.body, "vault", "ghost")}
		for name, who := range outsiders {
			if r.path == "/events" && name != "another tenant's admin" {
				continue // it has nothing to send them
			}
			status, body := who.try(at)
			if strings.Contains(body, "CANARY") || absent == at && r.path != "/audit" && strings.Contains(body, "vault") || strings.Contains(body, `"tenant":"default"`) && r.path != "/me" {
				t.Errorf("%s: %+v: %d %s", name, r, status, body)
			}
			if absent == at {
				continue
			}
			if status2, body2 := who.try(absent); status < 400 || status != status2 || strings.ReplaceAll(body, "vault", "ghost") != body2 {
				t.Errorf("%s can tell that the server exists: %+v: %d %s, but for none %d %s", name, r, status, body, status2, body2)
			}
		}
	}
	for _, methods := range api.doc.Get("paths").Map() {
		for _, op := range methods.Map() {
			if id := op.Get("operationId").Str; !tried[id] {
				t.Errorf("the table lacks the operation %s", id)
			}
		}
	}
	// Another tenant's owner may do all of it, in that tenant.
	rival := api.as(v.NewToken("admin", "--tenant", "other", "--role", "owner"))
	rival.want(http.StatusNotFound, "DELETE", "/servers/vault", "")
	rival.want(http.StatusBadRequest, "DELETE", "/tokens/"+access.IDOf(v.Token()), "")
	harness.Lacks(t, rival.want(http.StatusOK, "GET", "/tokens", "").Raw, `"default"`)
	if after := v.effects(mirror); after != before {
		t.Errorf("refused requests had effects: %s, and before them %s", after, before)
	}

	for _, r := range v.apiRoutes(task, allow, deny) {
		if status, body := holders[r.role].try(visit{method: r.method, path: "/api/v1" + r.path, body: r.body}); status >= 300 {
			t.Errorf("the role %s: %+v: %d %s", r.role, r, status, body)
		}
	}
}
