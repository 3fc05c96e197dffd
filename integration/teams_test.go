package integration_test

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/integration/harness"
)

// visitor is someone at a listener, with or without a token.
type visitor struct {
	t                   *testing.T
	url, token, session string
}

// visit is one HTTP request. With an rpc, it is that MCP method and body is its params.
type visit struct {
	method, path, rpc, body string
	// modern sends the rpc in the era without sessions.
	modern bool
	// capabilities are a modern client's, if it has any.
	capabilities string
}

func (v visitor) open(r visit) *http.Response {
	v.t.Helper()
	header := http.Header{
		"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "X-Toolberth-Dashboard": {"1"},
	}
	if r.modern {
		header.Set("Mcp-Protocol-Version", "2026-07-28")
		header.Set("Mcp-Method", r.rpc)
		header.Set("Mcp-Name", gjson.Get(r.body, "name").Str+gjson.Get(r.body, "uri").Str)
		meta := `{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":` + cmp.Or(r.capabilities, "{}") + `},`
		r.body = strings.Replace(meta+r.body[1:], ",}", "}", 1)
	}
	if r.rpc != "" {
		r.method, r.body = http.MethodPost, fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, r.rpc, r.body)
	}
	if v.token != "" {
		header.Set("Authorization", "Bearer "+v.token)
	}
	if v.session != "" {
		header.Set("Mcp-Session-Id", v.session)
	}
	ctx, cancel := context.WithTimeout(v.t.Context(), harness.Patience)
	v.t.Cleanup(cancel)
	req, err := http.NewRequestWithContext(ctx, r.method, v.url+r.path, strings.NewReader(r.body))
	if err != nil {
		v.t.Fatal(err)
	}
	req.Header = header
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		v.t.Fatal(err)
	}
	return resp
}

// try returns the status and the body; of an event stream, only its first event.
func (v visitor) try(r visit) (int, string) {
	v.t.Helper()
	resp := v.open(r)
	defer resp.Body.Close()
	stream := strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream")
	var body strings.Builder
	for lines := bufio.NewReader(resp.Body); ; {
		line, err := lines.ReadString('\n')
		// A session's stream has nothing to say yet.
		if body.WriteString(line); err == io.EOF || stream && (strings.HasPrefix(line, "data:") || r.method == http.MethodGet && v.session != "") {
			return resp.StatusCode, body.String()
		} else if err != nil {
			v.t.Fatalf("%+v: %v", r, err)
		}
	}
}

// rpc returns the answer to an MCP request.
func (v visitor) rpc(path, method, params string) gjson.Result {
	v.t.Helper()
	_, body := v.try(visit{path: path, rpc: method, body: params})
	return gjson.Parse(body[max(strings.IndexByte(body, '{'), 0):])
}

// call returns the text of a tool's result, after "failed: " if it is a failure.
func (v visitor) call(tool, arguments string) string {
	v.t.Helper()
	answer := v.rpc("/mcp", "tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments))
	if !answer.Get("result").Exists() || answer.Get("result.isError").Bool() {
		return "failed: " + answer.Raw
	}
	return answer.Get("result.content.0.text").Str
}

// tools returns the names on /mcp, as a JSON array.
func (v visitor) tools() string {
	v.t.Helper()
	return v.rpc("/mcp", "tools/list", "{}").Get("result.tools.#.name").Raw
}

// awaitTools waits until the names on /mcp are these, and no others.
func (v visitor) awaitTools(names ...string) {
	v.t.Helper()
	want, _ := json.Marshal(append([]string{}, names...))
	harness.Eventually(v.t, func() error {
		if got := v.tools(); got != string(want) {
			return fmt.Errorf("the tools are %s, want %s", got, want)
		}
		return nil
	})
}

const visitorHello = `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}`

// inSession returns the visitor with a new session on /mcp.
func (v visitor) inSession() visitor {
	v.t.Helper()
	resp := v.open(visit{path: "/mcp", rpc: "initialize", body: visitorHello})
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	if v.session = resp.Header.Get("Mcp-Session-Id"); v.session == "" {
		v.t.Fatalf("no session: %s %s", resp.Status, body)
	}
	return v
}

// askAPI sends a request to one verb of a tenant's request API.
func askAPI(t *testing.T, nc *nats.Conn, tenant, verb string, request map[string]any) gjson.Result {
	t.Helper()
	body, _ := json.Marshal(request)
	reply, err := nc.Request("toolberth.api."+tenant+"."+verb, body, harness.Patience)
	if err != nil {
		t.Fatalf("%s %s: %v", verb, body, err)
	}
	return gjson.ParseBytes(reply.Data)
}

// deadTokens returns an admin's token that has expired and one that was revoked,
// once the listener at url refuses them.
func deadTokens(t *testing.T, box *harness.Box, url string) (expired, revoked string) {
	t.Helper()
	expired, revoked = box.NewToken("late", "--role", "admin", "--expires", "200ms"), box.NewToken("gone", "--role", "admin")
	list := visit{path: "/mcp", rpc: "tools/list", body: "{}"}
	if status, body := (visitor{t: t, url: url, token: revoked}).try(list); status != http.StatusOK {
		t.Fatalf("before it is revoked, the token gets %d: %s", status, body)
	}
	box.Must("token", "revoke", revoked)
	harness.Eventually(t, func() error {
		for _, token := range []string{expired, revoked} {
			if status, _ := (visitor{t: t, url: url, token: token}).try(list); status != http.StatusUnauthorized {
				return fmt.Errorf("a dead token gets %d", status)
			}
		}
		return nil
	})
	return expired, revoked
}

func described(name, description string) string {
	return fmt.Sprintf(`{"name":%q,"description":%q,"inputSchema":{"type":"object"}}`, name, description)
}

// patiently returns a context for one test's requests on the bus.
func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience+time.Second)
	t.Cleanup(cancel)
	return ctx
}
