package integration_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

var holdAll = []harness.Entry{{"then": "approve", "reason": "ask first"}}

func TestAHeldCallOutlivesAKilledServeAndIsDecidedByCommands(t *testing.T) {
	t.Parallel()
	posted := make(chan string, 100)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { posted <- r.Header.Get("webhook-id") }))
	t.Cleanup(hook.Close)
	box, up := harness.New(t).With("HOOK=CANARY-of-enough-bytes"), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	config := box.Config("mcp.json", harness.Servers{"up": harness.HTTP(up).With("rules", holdAll).
		With("approvals", harness.Entry{"timeout": "1h", "webhook": harness.Entry{"url": hook.URL, "secret": "${HOOK}"}})})
	harness.Lacks(t, box.Must("check", config, "--json"), "CANARY")
	serve := box.Serve("--config", config)
	box.AwaitReady("up")
	alice := box.NewToken("alice", "--role", "admin")
	const arguments = `{"n":9007199254740993,"s":"a` + "\u202e\ufe0f\u00a0" + `"}`
	id := startTask(box, "echo", arguments, "--token", alice)
	if got := waittest.Receive(t, posted); got != id {
		t.Errorf("the webhook was told of %q", got)
	}

	serve.Kill()
	serve = box.Serve("--config", config)
	box.AwaitReady("up")
	remote := harness.New(t).With("TOOLBERTH_API_URL="+serve.URL, "TOOLBERTH_TOKEN="+alice)
	for _, from := range []*harness.Box{box, remote} {
		harness.Contains(t, from.Must("approvals"), id, "echo on up", "by alice", "ask first", "9007199254740993", `"a\u202e\ufe0f\u00a0"`)
		listed := gjson.Get(from.Must("approvals", "--json"), "0.[id,caller,server,tool,arguments.n]").Raw
		if listed != `["`+id+`","alice","up","echo",9007199254740993]` {
			t.Errorf("the list has %s", listed)
		}
	}
	remote.Expect(1, harness.Args("approvals allow", id), "your own")
	box.Expect(1, harness.Args("approvals allow nothing"), "no call")
	box.Expect(0, harness.Args("approvals allow --reason planned", id), "is allowed")
	remote.Expect(1, harness.Args("approvals deny", id), "already allowed")
	box.Must("tasks", "get", "--wait", id, "--token", alice)
	if got := up.Last("tools/call").Get("arguments").Raw; got != arguments {
		t.Errorf("the server got %+q", got)
	}

	large := `{"s":"` + strings.Repeat("x", 70_000) + `END"}`
	waiting := box.Start("call", "up", "echo", large)
	waiting.AwaitLog("awaiting a person's approval")
	listed := gjson.Get(remote.Must("approvals", "--json"), "0")
	id = listed.Get("id").Str
	harness.Contains(t, listed.Get("arguments.s").Str, "END")
	remote.Expect(0, harness.Args("approvals show", id), "END")
	remote.Expect(0, harness.Args("approvals deny --reason never", id), "is denied")
	if waiting.Wait() != 1 || up.Counts().Executions != 1 {
		t.Errorf("after %d runs the denied call has: %s", up.Counts().Executions, waiting.Log())
	}
	harness.Contains(t, waiting.Log(), "not run", "denied by alice: never")
	harness.Contains(t, box.Must("audit", "--no-follow"), "allow-call", "planned", "deny-call", "never")
}

func TestAWebhookFromTheHTTPAPIReachesNoPrivateAddress(t *testing.T) {
	t.Parallel()
	private, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil {
		t.Skipf("this machine has one loopback address: %v", err)
	}
	defer private.Close()
	box, serve, api := startAPI(t, "--allow-network", "127.0.0.1/32")
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	api.want(201, "PUT", "/servers/up", fmt.Sprintf(`{"url":%q,"rules":[{"then":"approve"}],
		"approvals":{"webhook":{"url":"http://%s","secret":"a key of enough bytes"}}}`, up.URL(), private.Addr()))
	box.AwaitReady("up")
	startTask(box, "echo")
	serve.AwaitLog("the webhook was not told", "not public")
}
