package workers_test

import (
	"strings"
	"testing"

	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestAMisplacedMemberNeverRunsACallWithNoArguments(t *testing.T) {
	a, _, s := startAPIAgent(t, "echo")
	s.SetTools(mcptest.Tool("counter"), `{"name":"echo","inputSchema":{"type":"object","properties":{"text":{}}}}`)
	a.ask("refresh", `{"server":"s"}`)
	for members, named := range map[string]string{
		`"tool":"echo","args":{"text":"a"}`:                                      "args",
		`"tool":"echo","arguments":{},"argumnets":"{}"`:                          "argumnets",
		`"tool":"echo","arguments":null,"payload":{"text":"a"}`:                  "payload",
		`"tool":"echo","text":"a"`:                                               "text",
		`"tool":"counter","step":2`:                                              "step",
		`"method":"tools/call","params":{"name":"echo","input":{"text":"a"}}`:    "input",
		`"method":"tools/call","params":{"name":"echo"},"args":{"text":"a"}`:     "args",
		`"method":"prompts/get","params":{"name":"greeting","args":{"who":"a"}}`: "args",
	} {
		failure := a.ask("call", `{"server":"s",%s}`, members).Get("error")
		if failure.Get("code").Str != "bad-request" || !strings.Contains(failure.Get("message").Str, `"`+named+`"`) {
			t.Errorf("%s got %s", members, failure.Raw)
		}
	}
	if ran := s.Counts().Executions; ran != 0 {
		t.Errorf("%d calls ran", ran)
	}
	for _, members := range []string{
		`"tool":"echo","arguments":{"text":"a"},"later":{"x":1}`, `"tool":"echo","Arguments":{"text":"a"}`, `"Tool":"counter"`,
		`"tool":"echo","args":null,"requestId":7`, `"tool":"counter","_meta":{"a":1},"traceparent":"x"`,
		`"method":"tools/call","params":{"name":"counter","_meta":{"a":1}}`,
	} {
		a.want(a.ask("call", `{"server":"s",%s}`, members), "error", "")
	}
}
