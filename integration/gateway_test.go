package integration_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/errgroup"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

// sdkClient is the go-sdk's client, connected to a gateway.
type sdkClient struct {
	*mcp.ClientSession
	changed chan struct{}
}

// connectSDK connects in the protocol version given, and closes with the test.
func connectSDK(tb testing.TB, transport mcp.Transport, version string) (*sdkClient, error) {
	c := &sdkClient{changed: make(chan struct{}, 1)}
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {
			select {
			case c.changed <- struct{}{}:
			default:
			}
		},
	})
	var err error
	if c.ClientSession, err = client.Connect(tb.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version}); err != nil {
		return nil, err
	}
	tb.Cleanup(func() { _ = c.Close() })
	return c, nil
}

func (c *sdkClient) tools(ctx context.Context) (names []string, err error) {
	for tool, err := range c.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		names = append(names, tool.Name)
	}
	return names, nil
}

// echo calls a tool that returns its arguments, and checks that they came back.
func (c *sdkClient) echo(ctx context.Context, tool, id string) error {
	arguments := `{"id":"` + id + `"}`
	result, err := c.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	if err != nil {
		return err
	}
	if got := result.Content[0].(*mcp.TextContent).Text; got != arguments {
		return fmt.Errorf("%s answered %s to %s", tool, got, arguments)
	}
	return nil
}

// awaitTool lists once, and again only when it is told of a change.
func (c *sdkClient) awaitTool(ctx context.Context, name string) error {
	for {
		if names, err := c.tools(ctx); err != nil || slices.Contains(names, name) {
			return err
		}
		select {
		case <-c.changed:
		case <-ctx.Done():
			return fmt.Errorf("never told of %s: %w", name, ctx.Err())
		}
	}
}

var bothVersions = []string{mcptest.LegacyVersion, mcptest.ModernVersion}

func TestFiveHundredClientsOnTwoGatewaysShareOneConnection(t *testing.T) {
	t.Parallel()
	box := harness.New(t).OnNATS(natstest.Start(t).URL())
	ups := map[string]*mcptest.Server{
		"legacy": mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")}),
		"modern": mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo"), Era: mcptest.Modern}),
		"child":  mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")}),
	}
	box.Worker("--allow-stdio", "--config", box.Config("mcp.json", harness.Servers{
		"legacy": harness.HTTP(ups["legacy"]), "modern": harness.HTTP(ups["modern"]), "child": harness.Stdio(ups["child"]),
	}))
	gateways := []*harness.Process{box.Gateway("--no-auth"), box.Gateway("--no-auth")}
	before := map[string]mcptest.Counts{}
	for name, up := range ups {
		box.AwaitReady(name)
		up.Wait(t, func(c mcptest.Counts) bool { return c.Streams == 1 })
		box.Must("refresh", name) // so that no listing of the start is still to come
		before[name] = up.Counts()
	}

	ctx, cancel := context.WithTimeout(t.Context(), 3*harness.Patience)
	defer cancel()
	web := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	t.Cleanup(web.CloseIdleConnections)
	clients := make([]*sdkClient, 500)
	each := func(do func(i int) error) {
		t.Helper()
		var group errgroup.Group
		group.SetLimit(32)
		for i := range clients {
			group.Go(func() error { return do(i) })
		}
		if err := group.Wait(); err != nil {
			t.Fatal(err)
		}
	}
	each(func(i int) (err error) {
		clients[i], err = connectSDK(t, &mcp.StreamableClientTransport{Endpoint: gateways[i%2].URL + "/mcp", HTTPClient: web}, bothVersions[i/2%2])
		for name := range ups {
			if err == nil {
				err = clients[i].awaitTool(ctx, name+"__echo")
			}
			if err == nil {
				err = clients[i].echo(ctx, name+"__echo", fmt.Sprint(i))
			}
		}
		return err
	})
	for name, up := range ups {
		if c := up.Counts(); c.Connections != 1 || c.Streams != 1 || c.Listings != before[name].Listings || c.Executions != len(clients) {
			t.Errorf("%s had %+v before the clients, and %+v with them", name, before[name], c)
		}
	}

	ups["legacy"].SetTools(mcptest.Tools("echo", "added")...)
	each(func(i int) error {
		select {
		case <-clients[i].changed:
		case <-ctx.Done():
		}
		return clients[i].awaitTool(ctx, "legacy__added")
	})
	if got := ups["legacy"].Counts().Listings - before["legacy"].Listings; got != 1 {
		t.Errorf("one change cost %d listings", got)
	}
}

// besideBrokenServers starts a serve with a good server, and with or without one
// that hangs, one that loops its cursor and one that sends invalid tools.
func besideBrokenServers(tb testing.TB, broken bool) (*harness.Box, *sdkClient) {
	box := harness.New(tb)
	servers := harness.Servers{"good": harness.HTTP(mcptest.Start(tb, mcptest.Options{Tools: mcptest.Tools("echo")}))}
	if broken {
		hung, looping := mcptest.Start(tb, mcptest.Options{}), mcptest.Start(tb, mcptest.Options{})
		hung.Answer("", mcptest.Ignore())
		looping.Intercept("tools/list", mcptest.LoopCursor)
		servers["hung"], servers["looping"] = harness.HTTP(hung).With("connectTimeout", "1h"), harness.HTTP(looping)
		servers["invalid"] = harness.HTTP(mcptest.Start(tb, mcptest.Options{Tools: []string{
			`7`, `null`, `{}`, `{"name":1}`, `{"name":"schema","inputSchema":"x"}`, `{"name":"typed","description":[],"inputSchema":{"type":"object"}}`,
			mcptest.Tool("echo"), mcptest.Tool("echo"),
		}}))
	}
	serve := box.Serve("--no-auth", "--config", box.Config("mcp.json", servers))
	if box.AwaitReady("good"); broken {
		box.AwaitReady("invalid")
		box.Await("looping", func(s harness.Status) bool { return s.Cause == "cursor-loop" })
	}
	c, err := connectSDK(tb, &mcp.StreamableClientTransport{Endpoint: serve.URL + "/mcp"}, mcptest.LegacyVersion)
	if err != nil {
		tb.Fatal(err)
	}
	return box, c
}

func TestBrokenServersCostTheGatewaysOthersNothing(t *testing.T) {
	t.Parallel()
	box, c := besideBrokenServers(t, true)
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	if names, err := c.tools(ctx); err != nil || strings.Join(names, " ") != "good__echo invalid__echo" {
		t.Errorf("listed %v, %v", names, err)
	}
	for _, tool := range []string{"good__echo", "invalid__echo"} {
		if err := c.echo(ctx, tool, "1"); err != nil {
			t.Error(err)
		}
	}
	for _, tool := range []string{"hung__echo", "looping__echo"} {
		harness.Contains(t, fmt.Sprint(c.echo(ctx, tool, "1")), "not run", "Try again in")
	}
	if state := box.Status()["hung"].State; state != "pending" {
		t.Errorf("the hung server is %s, so it was not hanging throughout", state)
	}
}

func TestGatewayFlagsTakeEffectAndBadOnesAreRefused(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("a", strings.Repeat("b", 40), "c")})
	serve := box.Serve(harness.Args("--no-auth --page-size 2 --name-length 32 --max-body 2000 --max-sessions 1 --config",
		box.Config("mcp.json", harness.Servers{"s": harness.HTTP(up)}))...)
	box.AwaitReady("s")
	connect := func() (*sdkClient, error) {
		return connectSDK(t, &mcp.StreamableClientTransport{Endpoint: serve.URL + "/mcp"}, mcptest.LegacyVersion)
	}
	c, err := connect()
	if err != nil {
		t.Fatal(err)
	}
	if page, err := c.ListTools(t.Context(), nil); err != nil || len(page.Tools) != 2 || len(page.Tools[1].Name) != 32 || page.NextCursor == "" {
		t.Errorf("the first page is %+v, %v", page, err)
	}
	if _, err := connect(); err == nil {
		t.Error("a second session was let in")
	}
	if c.echo(t.Context(), "s__a", strings.Repeat("x", 2000)) == nil || up.Counts().Executions != 0 {
		t.Error("a body over the limit was let in")
	}
	for _, line := range []string{
		"serve --page-size -1", "gateway --name-length 31", "stdio --max-body 0", "serve --max-sessions 0", "serve --session-idle 0", "stdio --mode x",
	} {
		box.Expect(2, harness.Args(line), strings.Fields(line)[1])
	}
}

func TestServePrintsTheSnippetButNoTokenToAPipe(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	serve := box.Serve()
	serve.AwaitStdout("Bearer TOKEN")
	harness.Contains(t, serve.Stdout(), `"url": "`+serve.URL+`/mcp"`, "mcpServers", box.Data)
	harness.Lacks(t, serve.Stdout()+serve.Log(), box.Token())
}

func TestServeStopsAtOnceWithClientsListening(t *testing.T) {
	t.Parallel()
	serve := harness.New(t).Serve("--no-auth", "--drain", "1h")
	for _, version := range bothVersions {
		if _, err := connectSDK(t, &mcp.StreamableClientTransport{Endpoint: serve.URL + "/mcp", MaxRetries: -1}, version); err != nil {
			t.Fatal(err)
		}
	}
	serve.Stop()
}

func TestSearchCommandRanksTools(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("listIssues", "create_issue", "create.branch", "ping")})
	box.Serve("--config", box.Config("mcp.json", harness.Servers{"git": harness.HTTP(up).With("excludeTools", []string{"*branch"})}))
	box.AwaitReady("git")
	var found []struct{ Server, Tool, Name string }
	box.JSON(&found, "search", "create", "issues")
	if got := fmt.Sprint(found); got != "[{git create_issue git__create_issue} {git listIssues git__listIssues}]" {
		t.Errorf("found %s", got)
	}
	table := box.Must("search", "--limit", "1", "create issues")
	harness.Contains(t, table, "TOOL", "create_issue")
	harness.Lacks(t, table, "listIssues")
	harness.Contains(t, box.Must("search", "--json", "zebra"), "[]")
	box.Expect(0, harness.Args("search zebra"), "No tool matches")
	box.Expect(2, harness.Args("search"), "WORDS is missing")
}
