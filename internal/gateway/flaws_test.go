package gateway

import (
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/testkit/flawtest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func count[T any](t *testing.T, list iter.Seq2[T, error]) (n int) {
	t.Helper()
	for _, err := range list {
		if err != nil {
			t.Fatal(err)
		}
		n++
	}
	return n
}

func TestTheGoSDKAcceptsListsWhateverOneServerDefines(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	healthy, flawed := flawtest.Servers(t, 1)
	f.add("flawed", flawed)
	f.add("healthy", healthy)
	for era, version := range map[mcptest.Era]string{mcptest.Legacy: mcptest.LegacyVersion, mcptest.Modern: mcptest.ModernVersion} {
		for _, path := range []string{"/mcp", "/mcp/flawed"} {
			transport := &mcp.StreamableClientTransport{Endpoint: f.url + path, HTTPClient: f.stranger(era, path).http, DisableStandaloneSSE: true}
			s := must(mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version}))(t)
			t.Cleanup(func() { _ = s.Close() })
			ctx := t.Context()
			counts := []int{count(t, s.Tools(ctx, nil)), count(t, s.Prompts(ctx, nil)), count(t, s.Resources(ctx, nil)), count(t, s.ResourceTemplates(ctx, nil))}
			if slices.Min(counts) < 300 {
				t.Errorf("%s, %s: listed only %v", era, path, counts)
			}
		}
		if !strings.Contains(f.connect(era, "/mcp").result(mcpwire.MethodListTools, "{}").Raw, flawtest.Named(flawtest.Tool, "healthy__echo")) {
			t.Errorf("%s: the healthy tool is not whole", era)
		}
	}
}

func TestAToolWithNoSchemaIsOfferedAndCanBeCalled(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		given := []string{`{"name":"bare"}`, `{"name":"empty","inputSchema":{},"description":null}`}
		up := f.add("s", mcptest.Start(t, mcptest.Options{Era: era, Tools: given}))
		p, search := f.connect(era, "/mcp"), f.connect(era, "/mcp?mode=search")
		const bare, empty = `{"name":"s__bare","inputSchema":{"type":"object"}}`, `{"name":"s__empty","inputSchema":{"type":"object"}}`
		equal(t, "tools", p.result(mcpwire.MethodListTools, "{}").Get("tools").Raw, "["+bare+","+empty+"]")
		equal(t, "described", search.call("describe_tool", `{"name":"s__empty"}`).Get("structuredContent.tool").Raw, empty)
		p.call("s__bare", "{}")
		search.call("call_tool", `{"name":"s__empty"}`)
		equal(t, "calls", up.Counts().Executions, 2)
		stored, _ := f.client.Snapshot().Server("s")
		equal(t, "stored", string(stored.Catalog().Tools[1].JSON), given[1])
		equal(t, "for the go-sdk", must(stored.SDKTools())(t)[0].InputSchema.(map[string]any)["type"], any("object"))
	})
}

func TestTwoOutputSchemasNeverShareAnID(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	for server, needed := range map[string]string{"a": "x", "b": "x", "c": "y"} {
		f.add(server, mcptest.Start(t, mcptest.Options{Tools: []string{
			`{"name":"t","inputSchema":{"type":"object"},"outputSchema":{"$id":"Result","type":"object","required":["` + needed + `"]}}`,
		}}))
	}
	schemas := func(path string) string {
		return f.connect(mcptest.Legacy, path).result(mcpwire.MethodListTools, "{}").Get("tools.#.outputSchema.[$id,required]").Raw
	}
	equal(t, "merged", schemas("/mcp"), `[["Result",["x"]],["Result",["x"]],[["y"]]]`)
	equal(t, "by itself", schemas("/mcp/c"), `[["Result",["y"]]]`)
}
