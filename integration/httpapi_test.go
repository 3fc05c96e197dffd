package integration_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// apiUser uses the HTTP API, and holds every exchange to its description.
type apiUser struct {
	t          *testing.T
	url, token string
	doc        gjson.Result
	// succeeded has the IDs of the operations that have.
	succeeded map[string]bool
}

func newAPIUser(t *testing.T, url, token string) apiUser {
	u := apiUser{t: t, url: url, token: token, succeeded: map[string]bool{"describe": true}}
	_, text := u.send("GET", "/openapi.json", "")
	u.doc = gjson.Parse(text)
	return u
}

func (u apiUser) as(token string) apiUser {
	u.token = token
	return u
}

func (u apiUser) open(method, path, body string, header ...string) *http.Response {
	u.t.Helper()
	req, err := http.NewRequestWithContext(patiently(u.t), method, u.url+"/api/v1"+path, strings.NewReader(body))
	if err != nil {
		u.t.Fatal(err)
	}
	req.Header.Set("Authorization", "Bearer "+u.token)
	for pair := range slices.Chunk(header, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		u.t.Fatal(err)
	}
	u.t.Cleanup(func() { resp.Body.Close() })
	return resp
}

func (u apiUser) send(method, path, body string) (status int, text string) {
	u.t.Helper()
	resp := u.open(method, path, body)
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err != nil {
		u.t.Fatal(err)
	}
	return resp.StatusCode, string(answer)
}

// operation returns what the description says of a request.
func (u apiUser) operation(method, path string) gjson.Result {
	u.t.Helper()
	path, _, _ = strings.Cut(path, "?")
	for pattern, methods := range u.doc.Get("paths").Map() {
		if slices.EqualFunc(strings.Split(pattern, "/"), strings.Split("/api/v1"+path, "/"), func(want, got string) bool {
			return want == got || strings.HasPrefix(want, "{")
		}) && methods.Get(strings.ToLower(method)).Exists() {
			return methods.Get(strings.ToLower(method))
		}
	}
	u.t.Fatalf("%s %s is not described", method, path)
	return gjson.Result{}
}

func (u apiUser) validate(what string, schema gjson.Result, text string) {
	u.t.Helper()
	whole := strings.ReplaceAll(fmt.Sprintf(`{"allOf":[%s],"$defs":%s}`, schema.Raw, u.doc.Get("components.schemas").Raw), "#/components/schemas/", "#/$defs/")
	var s jsonschema.Schema
	var value any
	if err := json.Unmarshal([]byte(whole), &s); err != nil || !schema.Exists() {
		u.t.Fatalf("%s has no schema: %v", what, err)
	}
	resolved, err := s.Resolve(nil)
	if err == nil {
		err = json.Unmarshal([]byte(text), &value)
	}
	if err == nil {
		err = resolved.Validate(value)
	}
	if err != nil {
		u.t.Errorf("%s: %v in %s", what, err, text)
	}
}

// want sends a request, and checks its status and that its answer has the parts.
func (u apiUser) want(status int, method, path, body string, parts ...string) gjson.Result {
	u.t.Helper()
	const schema = "content.application/json.schema"
	got, text := u.send(method, path, body)
	what, op := method+" "+path, u.operation(method, path)
	if got != status {
		u.t.Fatalf("%s %.200s: %d %s, want %d", what, body, got, text, status)
	}
	harness.Contains(u.t, text, parts...)
	answer := op.Get("responses.default")
	if got < 300 {
		answer, u.succeeded[op.Get("operationId").Str] = op.Get(fmt.Sprint("responses.", got)), true
		if body != "" {
			u.validate("the request of "+what, op.Get("requestBody."+schema), body)
		}
	}
	if text != "" || !answer.Exists() || answer.Get("content").Exists() {
		u.validate(what, answer.Get(schema), text)
	}
	return gjson.Parse(text)
}

// apiStream reads server-sent events.
type apiStream struct {
	user    apiUser
	lines   *bufio.Scanner
	schemas map[string]gjson.Result
	lastID  string
}

func (u apiUser) follow(method, path, body string, header ...string) *apiStream {
	u.t.Helper()
	resp, op := u.open(method, path, body, append(header, "Accept", "text/event-stream")...), u.operation(method, path) //nolint:bodyclose // the stream lasts until the test ends
	if resp.Header.Get("Content-Type") != "text/event-stream" {
		u.t.Fatalf("%s is no stream: %s", path, resp.Status)
	}
	u.succeeded[op.Get("operationId").Str] = true
	return &apiStream{user: u, lines: bufio.NewScanner(resp.Body), schemas: op.Get("responses.200.content.text/event-stream.x-events").Map()}
}

// next returns the next event, or no name at a clean end of the stream.
func (s *apiStream) next() (name, data string) {
	s.user.t.Helper()
	for s.lines.Scan() {
		switch field, value, _ := strings.Cut(s.lines.Text(), ": "); {
		case field == "id":
			s.lastID = value
		case field == "event":
			name = value
		case field == "data":
			data += value
		case name != "":
			schema, named := s.schemas[name]
			if !named {
				schema = s.schemas["*"]
			}
			s.user.validate("the event "+name, schema, data)
			return name, data
		}
	}
	if err := s.lines.Err(); err != nil {
		s.user.t.Fatal(err)
	}
	return "", ""
}

// until returns all events up to the first of that name, which may be that of the end.
func (s *apiStream) until(want string) (all string) {
	s.user.t.Helper()
	for {
		name, data := s.next()
		if all += name + " " + data + "\n"; name == want {
			return all
		} else if name == "" {
			s.user.t.Fatalf("the stream ended before %s: %s", want, all)
		}
	}
}

func startAPI(t *testing.T, flags ...string) (*harness.Box, *harness.Process, apiUser) {
	box := harness.New(t)
	serve := box.Serve(flags...)
	return box, serve, newAPIUser(t, serve.URL, box.NewToken("ci", "--role", "owner"))
}

func TestTheHTTPAPIIsAsItsDescriptionSays(t *testing.T) {
	t.Parallel()
	box, _, api := startAPI(t, "--allow-network", "127.0.0.0/8")
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo", "block", "progress")})
	const odd = "/servers/a%2Fb%20%3F%25"
	entry := fmt.Sprintf(`{"url":%q,"drift":"hold"}`, up.URL())

	api.want(200, "GET", "/me", "", `"caller":"ci"`, `"role":"owner"`)
	api.want(200, "PUT", odd+"?dryRun=true", entry, `"added"`)
	api.want(404, "GET", odd, "", `"unknown-server"`, `"ran":"no"`)
	api.want(201, "PUT", odd, entry, `"name":"a/b ?%"`)
	api.want(200, "PUT", odd, entry, `"unchanged"`)
	api.want(200, "POST", "/servers", fmt.Sprintf(`{"source":"s","mcpServers":{"own":{"url":%q,"sharing":"caller","replicas":1},"bad":{"url":"x"}}}`, up.URL()), `"invalid"`)
	api.want(200, "POST", odd+"/refresh", "", `"ready"`)
	api.want(202, "POST", "/servers/own/reconnect?noWait=true", "")
	api.want(200, "GET", "/servers?catalog=true", "", `"bad"`, `"inputSchema"`)
	api.want(200, "GET", odd, "", `"tools":3`)
	api.want(200, "GET", odd+"/activity", "", `"calls"`)
	api.want(200, "GET", "/activity", "", `"a/b ?%"`)
	api.want(200, "GET", "/tools", "", `"name":"echo"`)
	api.want(200, "GET", "/search?q=echo", "", `"tool":"echo"`)
	api.want(200, "GET", "/cost", "", `"estimatedTokens"`)

	const call = `{"server":"a/b ?%%","tool":%q,"arguments":{"n":12345678901234567890.50}%s}`
	api.want(200, "POST", "/calls", fmt.Sprintf(call, "echo", ""), `12345678901234567890.50`)
	api.want(404, "POST", "/calls", fmt.Sprintf(call, "none", ""), `"unknown-tool"`, `"ran":"no"`)
	api.want(502, "POST", "/calls", fmt.Sprintf(call, "block", `,"timeout":"500ms"`), `"ran":"unknown"`)
	harness.Contains(t, api.follow("POST", "/calls", fmt.Sprintf(call, "progress", "")).until("result"), "notifications/progress")
	task := "/tasks/" + api.want(202, "POST", "/tasks", fmt.Sprintf(call, "block", `,"ttl":"2h"`)).Get("id").Str
	api.want(200, "POST", task+"/answer", `{"answers":{}}`)
	api.want(200, "POST", task+"/cancel", "", `"cancelled"`)
	api.want(200, "GET", task+"?after=1", "", `"cancelled"`)
	api.want(200, "GET", "/tasks", "", `"block"`)

	api.want(204, "GET", odd+"/held", "")
	up.SetTools(mcptest.Tools("echo", "block", "progress", "fresh")...)
	api.want(200, "POST", odd+"/refresh", "", `"held":true`)
	digest := api.want(200, "GET", odd+"/held", "", `"fresh"`).Get("digest").Str
	api.want(400, "POST", odd+"/approve", `{"digest":"other"}`)
	api.want(204, "POST", odd+"/approve", `{"digest":"`+digest+`"}`)
	first := api.want(200, "GET", odd+"/history", "", `"fresh"`).Get("@reverse.0.revision").Raw
	api.want(200, "GET", odd+"/diff?from="+first, "", `"op":"added"`)
	harness.Lacks(t, api.want(200, "GET", odd+"/catalog?revision="+first, "", `"echo"`).Raw, "fresh")

	api.want(200, "POST", "/toolsets", `{"toolsets":{"review":{"*":["echo"]}}}`, `"kind":"toolset"`, `"added"`)
	api.want(400, "POST", "/toolsets", `{"toolsets":{"review":{"*":["!"]}}}`, "nothing was changed")
	api.want(200, "GET", "/toolsets", "", `"review"`)
	harness.Lacks(t, api.want(200, "GET", "/tools?toolset=review", "", `"echo"`).Raw, `"block"`)
	api.want(204, "DELETE", "/toolsets/review", "")
	bob := api.want(201, "POST", "/tokens", `{"caller":"bob","rate":"1/h","servers":["a*"]}`)
	api.as(bob.Get("token").Str).want(200, "POST", "/calls", fmt.Sprintf(call, "echo", ""))
	api.as(bob.Get("token").Str).want(429, "POST", "/calls", fmt.Sprintf(call, "echo", ""), `"retryAfter"`)
	harness.Lacks(t, api.want(200, "GET", "/tokens", "", `"bob"`).Raw, "tbt_")
	api.want(204, "PUT", "/credentials/own/bob", `{"headers":{"X-Key":"CANARY"}}`)
	harness.Lacks(t, api.want(200, "GET", "/credentials", "", `"bob"`).Raw, "CANARY")
	api.want(200, "DELETE", "/tokens/"+bob.Get("id").Str, "")
	api.want(200, "DELETE", "/callers/bob", "", `"credentials":1`)
	api.want(204, "PUT", "/credentials/own/eve", `{"headers":{"X-Key":"k"}}`)
	api.want(204, "DELETE", "/credentials/own/eve", "")
	api.want(200, "POST", "/servers", `{"source":"s","prune":true,"mcpServers":{}}`, `"pruned"`)
	api.follow("GET", "/events", "").until("state")
	api.want(204, "DELETE", odd, "")
	api.as("wrong").want(401, "GET", "/servers", "", `"denied"`)

	tryApprovals(t, box, api)
	api.follow("GET", "/audit?follow=true", "").until("record")
	acts := api.want(200, "GET", "/audit", "").Get(`#(caller=="ci")#.act`).Raw
	harness.Contains(t, acts, "apply", "remove", "refresh", "approve", "tools/call", "token-create", "token-revoke", "credential-set")

	for path, methods := range api.doc.Get("paths").Map() {
		for _, method := range []string{"get", "put", "post", "delete", "patch"} {
			if op := methods.Get(method); op.Exists() {
				if !api.succeeded[op.Get("operationId").Str] {
					t.Errorf("%s %s is described, and was not seen to work", method, path)
				}
			} else if status, text := api.send(strings.ToUpper(method), strings.TrimPrefix(path, "/api/v1"), ""); status != 405 || !gjson.Get(text, "error.code").Exists() {
				t.Errorf("%s %s is not described, and gets %d %s", method, path, status, text)
			}
		}
	}
}

func TestAStreamOfEventsResumesAndHasOnlyWhatItsTokenSees(t *testing.T) {
	t.Parallel()
	box, serve, api := startAPI(t, "--allow-network", "127.0.0.0/8")
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("get_a", "secret_a")})
	relist := func(tools ...string) {
		up.SetTools(mcptest.Tools(tools...)...)
		api.want(200, "POST", "/servers/unseen/refresh", "")
		api.want(200, "POST", "/servers/seen/refresh", "")
	}
	api.want(200, "POST", "/servers", fmt.Sprintf(`{"mcpServers":{"seen":{"url":%[1]q},"unseen":{"url":%[1]q}}}`, up.URL()))
	relist("get_a", "secret_a")
	agent := api.as(box.NewToken("agent", "--role", "read", "--server", "seen", "--tool", "get_*"))

	stream := agent.follow("GET", "/events", "")
	told := stream.until("state")
	harness.Contains(t, told, `"tools":1`)
	relist("get_a", "get_b", "secret_b")
	for !strings.Contains(told, `"added":["get_b"]`) {
		told += stream.until("catalog-updated")
	}
	relist("get_a", "get_b", "get_c")
	missed := agent.follow("GET", "/events", "", "Last-Event-ID", stream.lastID).until("catalog-updated")
	harness.Contains(t, missed, `"added":["get_c"]`)
	harness.Lacks(t, missed, "state ", "reset")
	lost := agent.follow("GET", "/events", "", "Last-Event-ID", "999999").until("state")
	if !strings.HasPrefix(lost, "reset ") {
		t.Errorf("a position that is not kept gives %s", lost)
	}
	for _, path := range []string{"/servers?catalog=true", "/tools", "/search?q=secret", "/cost", "/activity", "/servers/seen/history", "/servers/seen/diff", "/servers/seen/catalog?revision=1"} {
		_, text := agent.send("GET", path, "")
		told += text
	}

	api.want(200, "DELETE", "/tokens/agent", "")
	harness.Lacks(t, told+missed+lost+stream.until(""), "unseen", "secret")
	last := api.follow("GET", "/events", "")
	serve.Stop()
	last.until("")
}

func TestATokenMakesNoTokenWithMoreThanItHas(t *testing.T) {
	t.Parallel()
	box, _, api := startAPI(t)
	limited := api.as(box.NewToken("limited", "--role", "owner", "--rate", "10/s", "--expires", "2100-01-01T00:00:00Z"))
	limited.want(201, "POST", "/tokens", `{"caller":"a","role":"owner"}`, `"rate":"10/s"`, `"expires":"2100-01-01T00:00:00Z"`)
	limited.want(201, "POST", "/tokens", `{"caller":"a","rate":"5/m","expires":"2099-01-01T00:00:00Z"}`, `"rate":"5/m"`)
	for _, more := range []string{`"rate":"11/s"`, `"rate":"600/m"`, `"rate":"2/100ms"`, `"expires":"2100-01-02T00:00:00Z"`, `"tenant":"other"`} {
		limited.want(403, "POST", "/tokens", `{"caller":"a",`+more+`}`)
	}
	for _, wrong := range []string{`"role":"root"`, `"person":"p"`, `"id":"0"`, `"expires":"2001-01-01T00:00:00Z"`, `"servers":"x"`} {
		limited.want(400, "POST", "/tokens", `{"caller":"a",`+wrong+`}`)
	}
	limited.want(403, "GET", "/tokens?allTenants=true", "")
	limited.want(403, "GET", "/audit?allTenants=true", "")
	for _, glob := range []string{"--server", "--tool"} {
		api.as(box.NewToken("confined", "--role", "owner", glob, "a*")).want(403, "POST", "/tokens", `{"caller":"a"}`)
	}
}
