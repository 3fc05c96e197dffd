package integration_test

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestCostIsTheSameOnNATSAndOverHTTPAndKeepsToAToken(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	up := mcptest.Start(t, mcptest.Options{Tools: []string{mcptest.Tool("get"), `{"name":"either","inputSchema":{"type":"object","oneOf":[{}]}}`}})
	serve := box.Serve("--config", box.Write("mcp.json",
		`{"mcpServers":{"db":{"url":"`+up.URL()+`"},"secret":{"url":"`+up.URL()+`"}},"toolsets":{"review":{"db":["get"]},"wide":{"*":["*"]}}}`))
	box.AwaitReady("db", "secret")
	overHTTP := func(token string, args ...string) string {
		return box.Must(append([]string{"tools", "--cost", "--url", serve.URL, "--token", token}, args...)...)
	}

	text := box.Must("tools", "--cost")
	harness.Contains(t, strings.Join(strings.Fields(text), " "), "db 2 ", "(all) 4 ", "review 1 ", "estimate", `Anthropic refuses tool "either" of server "db"`)
	if remote := overHTTP(box.Token()); remote != text {
		t.Errorf("over HTTP:\n%s\non NATS:\n%s", remote, text)
	}
	for printed, want := range map[string]string{
		box.Must("tools", "--cost", "--json", "--toolset", "review"):                   `[1,["db"],["review"],[]]`,
		overHTTP(box.Token(), "--json", "--toolset", "wide", "secret"):                 `[2,["secret"],["wide"],["secret"]]`,
		overHTTP(box.NewToken("narrow", "--role", "read", "--server", "db"), "--json"): `[2,["db"],["review","wide"],["db"]]`,
	} {
		if got := gjson.Get(printed, "[total.tools,servers.#.name,toolsets.#.name,warnings.#.server]").Raw; got != want {
			t.Errorf("got %s, want %s in\n%s", got, want, printed)
		}
	}
}
