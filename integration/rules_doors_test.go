package integration_test

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// door calls the tool echo of the server "up", which the merged list has as "up__ask", and returns all
// that its caller is told in the end.
type door func(arguments string) string

var taskID = regexp.MustCompile(`"(?:taskId|id)": ?"([^"]+)"`)

// frontDoors returns every way to call a tool.
func frontDoors(t *testing.T, box *harness.Box, url string) map[string]door {
	token := box.NewToken("agent")
	agent, nc, goClient := visitor{t: t, url: url, token: token}, box.Connect(), box.Client(client.Options{})
	agent.awaitTools("up__ask")
	session := agent.inSession()

	// outcome follows a task that an answer names to its end.
	outcome := func(token, answer string) string {
		id := taskID.FindStringSubmatch(answer)
		if id == nil {
			return answer
		}
		task, err := goClient.Tasks(client.Caller{Token: token}).Wait(patiently(t), id[1], nil)
		return fmt.Sprint(task.Result, task.Error, err)
	}
	// overHTTP puts the arguments in the body's place for them.
	overHTTP := func(who visitor, r visit) door {
		return func(arguments string) string {
			r := r
			r.body = fmt.Sprintf(r.body, arguments)
			response := who.open(r)
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			return outcome(token, string(body))
		}
	}
	overMCP := func(who visitor, path, params string, modern bool) door {
		return overHTTP(who, visit{path: path, rpc: "tools/call", body: params, modern: modern})
	}
	overStdio := func(version string) door {
		stdio, err := connectSDK(t, &mcp.CommandTransport{Command: box.Command("stdio"), TerminateDuration: harness.Patience}, version)
		noError(t, err)
		noError(t, stdio.awaitTool(patiently(t), "up__ask"))
		return func(arguments string) string {
			result, err := stdio.CallTool(patiently(t), &mcp.CallToolParams{Name: "up__ask", Arguments: json.RawMessage(arguments)})
			noError(t, err)
			return string(sure(json.Marshal(result)))
		}
	}
	overNATS := func(verb string) door {
		return func(arguments string) string {
			return outcome("", askAPI(t, nc, "default", verb, map[string]any{"server": "up", "tool": "echo", "arguments": json.RawMessage(arguments)}).Raw)
		}
	}
	command := func(token string, flags ...string) door {
		return func(arguments string) string {
			r := box.Run(append([]string{"call", "up", "echo", arguments, "--json"}, flags...)...)
			return outcome(token, r.Stdout+r.Stderr)
		}
	}
	const merged, single = `{"name":"up__ask","arguments":%s}`, `{"name":"echo","arguments":%s}`
	const searched, api = `{"name":"call_tool","arguments":` + merged + `}`, `{"server":"up","tool":"echo","arguments":%s}`
	return map[string]door{
		"gateway, legacy":             overMCP(session, "/mcp", merged, false),
		"gateway, modern":             overMCP(agent, "/mcp", merged, true),
		"a server's endpoint, legacy": overMCP(agent, "/mcp/up", single, false),
		"a server's endpoint, modern": overMCP(agent, "/mcp/up", single, true),
		"search mode, legacy":         overMCP(agent, "/mcp?mode=search", searched, false),
		"search mode, modern":         overMCP(agent, "/mcp?mode=search", searched, true),
		"a task, legacy":              overMCP(session, "/mcp", `{"name":"up__ask","task":{},"arguments":%s}`, false),
		"a task, modern": overHTTP(agent, visit{
			path: "/mcp", rpc: "tools/call", body: merged, modern: true, capabilities: `{"extensions":{"io.modelcontextprotocol/tasks":{}}}`,
		}),
		"stdio, legacy":          overStdio("2025-11-25"),
		"stdio, modern":          overStdio("2026-07-28"),
		"dashboard":              overHTTP(agent, visit{method: "POST", path: "/ui/api/call?server=up&tool=echo", body: "%s"}),
		"HTTP API":               overHTTP(agent, visit{method: "POST", path: "/api/v1/calls", body: api}),
		"HTTP API, a task":       overHTTP(agent, visit{method: "POST", path: "/api/v1/tasks", body: api}),
		"request API":            overNATS("call"),
		"request API, a task":    overNATS("task"),
		"command, with no token": command(""),
		"command, a task":        command("", "--task"),
		"command, with --url":    command(token, "--url", url, "--token", token),
		"Go client, with no token": func(arguments string) string {
			result, err := goClient.Do(patiently(t), "up", client.ToolCall("echo", json.RawMessage(arguments)))
			return fmt.Sprint(result.Text(), err)
		},
	}
}

// denyHeldCalls has an admin deny every call that is held, until the test ends.
func denyHeldCalls(t *testing.T, box *harness.Box, reason string) {
	approvals := box.Client(client.Options{}).Approvals(client.Caller{Token: box.Token()})
	var admin sync.WaitGroup
	t.Cleanup(admin.Wait)
	admin.Go(func() {
		for ctx, tick := t.Context(), time.Tick(10*time.Millisecond); ctx.Err() == nil; <-tick {
			held, _ := approvals.List(ctx) // what fails is tried again, and the caller that waits would notice
			for _, call := range held {
				_, _ = approvals.Decide(ctx, call.ID, false, reason)
			}
		}
	})
}

func TestRulesBindEveryFrontDoor(t *testing.T) {
	t.Parallel()
	box, serve, up := serveOne(t, harness.Entry{"tasks": true, "renameTools": map[string]string{"echo": "ask"}, "rules": []events.Rule{
		{Tools: []string{"echo"}, When: `args.sql.startsWith('drop')`, Then: events.RuleDeny, Reason: "tables stay"},
		{When: `args.sql.startsWith('alter')`, Then: events.RuleApprove},
	}}, mcptest.Tools("echo")...)
	doors := frontDoors(t, box, serve.URL)
	denyHeldCalls(t, box, "not today")
	notRun := regexp.MustCompile(`not run|"notRun": ?true|"ran": ?"no"|"code": ?"denied"`)

	for _, c := range []struct {
		call, arguments, told string
		runs                  int
	}{
		{"denied", `{"sql":"drop t"}`, "tables stay", 0},
		{"with a key twice", `{"sql":"select","sql":"drop t"}`, "a key twice", 0},
		{"held", `{"sql":"alter t"}`, "not today", 0},
		{"allowed", `{"sql":"select","n":9007199254740993}`, "9007199254740993", 1},
	} {
		for name, call := range doors {
			before := up.Requests("tools/call")
			answer := call(c.arguments)
			if runs := up.Requests("tools/call") - before; runs != c.runs || !strings.Contains(answer, c.told) || notRun.MatchString(answer) != (c.runs == 0) {
				t.Errorf("%s: a call %s reached the server %d times, and gave %s", name, c.call, runs, answer)
			}
		}
	}

	// A model reads results, and not errors.
	result := visitor{t: t, url: serve.URL, token: box.Token()}.rpc("/mcp", "tools/call", `{"name":"up__ask","arguments":{"sql":"drop t"}}`).Get("result")
	harness.Contains(t, result.Get("content.0.text").Str, "tables stay", "The call was not run")
	if !result.Get("isError").Bool() {
		t.Errorf("a denial is %s", result.Raw)
	}
	harness.Eventually(t, func() error {
		if n := strings.Count(box.Must("audit", "--no-follow"), "denied by rule 1"); n != 2*len(doors)+1 {
			return fmt.Errorf("the audit has %d denials, through %d doors", n, len(doors))
		}
		return nil
	})
}
