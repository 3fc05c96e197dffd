package mcptest_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// raw is a legacy streamable HTTP client that hides nothing.
type raw struct{ url, auth, session string }

func (c *raw) do(method, body string) (*http.Response, error) {
	req := must(http.NewRequest(method, c.url, strings.NewReader(body)))
	req.Close = true
	req.Header.Set("Authorization", c.auth)
	req.Header.Set("Mcp-Session-Id", c.session)
	return http.DefaultClient.Do(req)
}

type answer struct {
	status int
	body   string
	err    error
}

func (c *raw) ask(method, params string) answer {
	resp, err := c.do(http.MethodPost, `{"jsonrpc":"2.0","id":1,"method":"`+method+`","params":`+params+`}`)
	if err != nil {
		return answer{err: err}
	}
	defer resp.Body.Close()
	if id := resp.Header.Get("Mcp-Session-Id"); id != "" {
		c.session = id
	}
	body, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, string(body), err}
}

func (c *raw) tools() string {
	return gjson.Get(c.ask("tools/list", "{}").body, "result.tools.#.name").Raw
}

func (c *raw) stream(t *testing.T) (status int, events *bufio.Reader) {
	resp, err := c.do(http.MethodGet, "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { resp.Body.Close() })
	return resp.StatusCode, bufio.NewReader(resp.Body)
}

func open(s *mcptest.Server, auth string) *raw {
	c := &raw{url: s.URL(), auth: auth}
	c.ask("initialize", `{"protocolVersion":"2025-06-18"}`)
	return c
}

func start(t *testing.T) *mcptest.Server {
	t.Parallel()
	return mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("block")})
}

func TestDefinitionsAreSentAsGiven(t *testing.T) {
	s := start(t)
	s.SetTools(`{"z":1.0, "name":"<a>","n":9007199254740993}`, "42")
	equal(t, "reply", open(s, "").ask("tools/list", "{}").body,
		`{"jsonrpc":"2.0","id":1,"result":{"tools":[{"z":1.0, "name":"<a>","n":9007199254740993},42]}}`)
}

func TestHooksTakeOverAMethodUntilRemoved(t *testing.T) {
	s := start(t)
	c := open(s, "")
	remove := s.Answer("tools/list", mcptest.Fail(-1, "no"))
	equal(t, "code", gjson.Get(c.ask("tools/list", "{}").body, "error.code").Int(), -1)
	equal(t, "other method", c.ask("ping", "{}").body, `{"jsonrpc":"2.0","id":1,"result":{}}`)
	remove()
	s.Intercept("tools/list", mcptest.Times(1, mcptest.Status(503)))
	equal(t, "status", c.ask("tools/list", "{}").status, 503)

	remove = s.Intercept("tools/list", func(r *mcptest.Request) *mcptest.Reply {
		defer s.SetTools(mcptest.Tool("next"))
		return r.Default()
	})
	equal(t, "overtaken listing", c.tools(), `["block"]`)
	remove()
	equal(t, "next listing", c.tools(), `["next"]`)

	s.Intercept("tools/list", mcptest.LoopCursor)
	equal(t, "cursor", gjson.Get(c.ask("tools/list", `{"cursor":"again"}`).body, "result.nextCursor").Str, "again")
	equal(t, "listings", s.Counts().Listings, 4)
}

func TestAGateHoldsRequestsUntilReleased(t *testing.T) {
	s := start(t)
	c, gate, listed := open(s, ""), s.Hold("tools/list"), make(chan string)
	go func() { listed <- c.tools() }()
	gate.Wait(t, 1)
	s.SetTools(mcptest.Tool("later"))
	gate.Release()
	equal(t, "tools", <-listed, `["later"]`)
}

func TestCredentialsSelectTools(t *testing.T) {
	s := start(t)
	s.RequireAuth("Bearer a", "Bearer b")
	s.SetToolsFor("Bearer a", mcptest.Tool("mine"))
	a, b := open(s, "Bearer a"), open(s, "Bearer b")
	equal(t, "a's tools", a.tools(), `["mine"]`)
	equal(t, "b's tools", b.tools(), `["block"]`)
	equal(t, "b calling a's", gjson.Get(b.ask("tools/call", `{"name":"mine"}`).body, "error.code").Int(), -32602)
	equal(t, "header seen", s.Last("tools/call").Header.Get("Authorization"), "Bearer b")
	equal(t, "stranger", open(s, "Bearer c").ask("ping", "{}").status, 401)
	equal(t, "a's counts", s.CountsFor("Bearer a"), mcptest.Counts{Connections: 1, Sessions: 1, Listings: 1})
}

func TestDroppedSessionsAreRefused(t *testing.T) {
	s := start(t)
	for _, status := range []int{404, 400, 401} {
		c := open(s, "")
		_, stream := c.stream(t)
		s.DropSessions(status)
		_, err := io.ReadAll(stream)
		equal(t, "end of stream", err, nil)
		equal(t, "status", c.ask("tools/call", `{"name":"block"}`).status, status)
	}
	equal(t, "counts", s.Counts(), mcptest.Counts{Connections: 3, StreamsOpened: 3})
}

func TestStreamsBreakAndAreRefusedWhileTheSessionLives(t *testing.T) {
	s := start(t)
	c := open(s, "")
	_, stream := c.stream(t)
	s.Notify(mcptest.ToolList)
	s.RefuseStreams(503)
	s.BreakStreams()
	heard, err := io.ReadAll(stream)
	equal(t, "heard", strings.Contains(string(heard), "tools/list_changed"), true)
	equal(t, "cut", err != nil, true)
	status, _ := c.stream(t)
	equal(t, "refused", status, 503)
	s.RefuseStreams(0)
	status, _ = c.stream(t)
	equal(t, "reopened", status, 200)
	equal(t, "counts", s.Counts(), mcptest.Counts{Connections: 1, Sessions: 1, Streams: 1, StreamsOpened: 2})
}

func TestModernStreamsBreakWhileCallsGoOn(t *testing.T) {
	t.Parallel()
	for _, transport := range []events.Transport{events.HTTP, events.Stdio} {
		s := mcptest.Start(t, mcptest.Options{Era: mcptest.Modern, Tools: mcptest.Builtins()})
		session := connect(t, s.Endpoint(transport), &mcp.ClientOptions{
			ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {},
		})
		s.Wait(t, func(c mcptest.Counts) bool { return c.Streams == 1 })
		s.BreakStreams()
		equal(t, "streams", s.Counts().Streams, 0)
		equal(t, "echo", call(t, session, "echo", "{}"), "{}")
	}
}

func TestAModernServerRefusesLegacyAndMislabelledRequests(t *testing.T) {
	t.Parallel()
	c := &raw{url: mcptest.Start(t, mcptest.Options{Era: mcptest.Modern}).URL()}
	equal(t, "initialize", gjson.Get(c.ask("initialize", "{}").body, "error.code").Int(), -32022)
	const meta = `{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}}`
	equal(t, "no headers", gjson.Get(c.ask("tools/list", meta).body, "error.code").Int(), -32020)
}

func TestAServerComesBackOnItsAddress(t *testing.T) {
	s := start(t)
	c, blocked := open(s, ""), make(chan answer)
	go func() { blocked <- c.ask("tools/call", `{"name":"block"}`) }()
	s.Wait(t, func(c mcptest.Counts) bool { return c.Running == 1 })
	s.Down()
	equal(t, "call cut", (<-blocked).err != nil, true)
	refusal, ok := errors.AsType[*net.OpError](c.ask("ping", "{}").err)
	equal(t, "refused", ok && refusal.Op == "dial", true)
	s.Up()
	equal(t, "old session", c.ask("ping", "{}").status, 404)
	equal(t, "tools", open(s, "").tools(), `["block"]`)
	s.Wait(t, func(c mcptest.Counts) bool { return c.Running == 0 })
	equal(t, "cancellations", s.Counts().Cancellations, 0)
}

func TestAFarmHostsThousandsOfIndependentServers(t *testing.T) {
	farm, before := mcptest.StartFarm(t), runtime.NumGoroutine()
	for i := range 5000 {
		name := strconv.Itoa(i)
		farm.Add(name, mcptest.Options{Tools: mcptest.Tools(name)})
	}
	equal(t, "goroutines added", runtime.NumGoroutine() > before, false)
	farm.Server("7").Down()
	equal(t, "down", open(farm.Server("7"), "").ask("ping", "{}").err != nil, true)
	equal(t, "its neighbour", open(farm.Server("8"), "").tools(), `["8"]`)
	farm.Server("7").Up()
	equal(t, "up", open(farm.Server("7"), "").tools(), `["7"]`)
}
