package gateway

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func outcomeOf(x *exchange) string {
	return fmt.Sprint(x.StatusCode, " ", x.next().Get("[id,error.code]").Raw)
}

func TestBadMessagesAreRefusedAndNothingRuns(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{MaxBodyBytes: 4096})
	up := f.add("s", f.serving(mcptest.Legacy, "echo"))
	p := f.stranger(mcptest.Legacy, "/mcp")
	call := func(params string) string {
		return `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":` + params + `}`
	}
	good := call(toolCall("s__echo", "{}"))
	for body, want := range map[string]string{
		"":                              "400 [null,-32700]",
		good[1:]:                        "400 [null,-32700]",
		good + good:                     "400 [null,-32700]",
		"[" + good + "]":                "400 [null,-32600]",
		`{"id":7,"method":"x"}`:         "400 [7,-32600]",
		`{"jsonrpc":"2.0"}`:             "400 [null,-32600]",
		call(`[]`):                      "400 [7,-32600]",
		call(`{},"params":{}`):          "400 [7,-32600]",
		call(`{}`):                      "200 [7,-32602]",
		call(`{"name":1}`):              "200 [7,-32602]",
		call(`{"_meta":{},"_meta":{}}`): "400 [7,-32602]",
		call(`{"name":"s__echo","Name":"s__other"}`):                                 "200 [7,-32602]",
		`{"jsonrpc":"2.0","id":{},"method":"ping"}`:                                  "400 [null,-32600]",
		`{"jsonrpc":"2.0","id":"a","method":"none"}`:                                 `200 ["a",-32601]`,
		`{"jsonrpc":"2.0","id":7,"method":"logging/setLevel"}`:                       "400 [7,-32600]",
		call(toolCall("s__echo", strings.Repeat("[", 300)+strings.Repeat("]", 300))): "400 [null,-32700]",
		call(toolCall("s__echo", `{"a":"`+strings.Repeat("x", 4096)+`"}`)):           "413 [null,-32600]",
	} {
		equal(t, body[:min(len(body), 100)], outcomeOf(p.post(body)), want)
	}
	chunked := io.MultiReader(strings.NewReader(good), strings.NewReader(strings.Repeat(" ", 4096)))
	equal(t, "too long, of unknown length", must(p.send(t.Context(), http.MethodPost, chunked))(t).StatusCode, http.StatusRequestEntityTooLarge)
	equal(t, "a form's type", p.post(good, "Content-Type", "text/plain").StatusCode, http.StatusUnsupportedMediaType)
	equal(t, "an unknown version", outcomeOf(p.post(good, mcpwire.HeaderVersion, "1999-01-01")), "400 [7,-32022]")
	equal(t, "an unknown session", outcomeOf(p.post(good, mcpwire.HeaderSession, "none")), "404 [7,-32600]")
	equal(t, "an unknown mode", f.stranger(mcptest.Legacy, "/mcp?mode=x").post(good).StatusCode, http.StatusBadRequest)
	equal(t, "GET with no session", must(p.send(t.Context(), http.MethodGet, nil))(t).StatusCode, http.StatusMethodNotAllowed)
	equal(t, "requests at the server", up.Requests(mcpwire.MethodCallTool), 0)
	equal(t, "with no session", outcomeOf(p.post(good)), "200 [7]")
}

func TestInitializeAgreesOnAVersion(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{Version: "1.2.3"})
	for asked, want := range map[string]string{"2024-11-05": "2024-11-05", "2025-06-18": "2025-06-18", "2099-01-01": "2025-11-25"} {
		got := f.stranger(mcptest.Legacy, "/mcp").result(mcpwire.MethodInitialize, `{"protocolVersion":"`+asked+`"}`)
		equal(t, asked, joined(got.Get("[protocolVersion,serverInfo.version]")), want+" 1.2.3")
	}
}

func TestModernHeadersMustAgreeWithTheBody(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	up := f.add("s", mcptest.Start(t, mcptest.Options{Tools: []string{`{"name":"sql","inputSchema":{"type":"object","properties":{` +
		`"region":{"type":"string","x-mcp-header":"Region"},"at":{"type":"object","properties":{"n":{"type":"integer","x-mcp-header":"n"}}}}}}`}}))
	p := f.connect(mcptest.Modern, "/mcp")
	const region, n = "Mcp-Param-Region", "Mcp-Param-N"
	good := 0
	for _, c := range []struct {
		arguments string
		headers   []string
		ok        bool
	}{
		{`{}`, nil, true},
		{`{}`, []string{mcpwire.HeaderName, "=?base64?c19fc3Fs?="}, true},
		{`{"region":"eu","at":{"n":42}}`, []string{region, "eu", n, "42.0"}, true},
		{`{"region":" é"}`, []string{region, "=?base64?IMOp?="}, true},
		{`{"region":null}`, nil, true},
		{`{}`, []string{mcpwire.HeaderVersion, ""}, false},
		{`{}`, []string{mcpwire.HeaderVersion, "2025-11-25"}, false},
		{`{}`, []string{mcpwire.HeaderMethod, ""}, false},
		{`{}`, []string{mcpwire.HeaderMethod, "tools/list"}, false},
		{`{}`, []string{mcpwire.HeaderName, "s__other"}, false},
		{`{}`, []string{region, "eu"}, false},
		{`{"region":"eu"}`, nil, false},
		{`{"region":"eu"}`, []string{region, "us"}, false},
		{`{"region":"eu","region":"us"}`, []string{region, "eu"}, false},
		{`{"region":"eu"}`, []string{region, "=?base64?!?="}, false},
		{`{"at":{"n":42}}`, []string{n, "43"}, false},
	} {
		x := p.start(mcpwire.MethodCallTool, toolCall("s__sql", c.arguments), c.headers...)
		want := "400 [" + x.id + ",-32020]"
		if c.ok {
			want, good = "200 ["+x.id+"]", good+1
		}
		equal(t, fmt.Sprint(c), outcomeOf(x), want)
	}
	equal(t, "executions", up.Executions("sql"), good)
	for _, method := range []string{"ping", mcpwire.MethodInitialize, "resources/subscribe"} {
		x := p.start(method, "{}")
		equal(t, method, outcomeOf(x), "404 ["+x.id+",-32601]")
	}
}

func TestSessionsAreLimitedAndShared(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{MaxSessions: 2})
	_, token := f.token(access.Token{Caller: "c"})
	idle, busy := f.connect(mcptest.Legacy, "/mcp"), f.connect(mcptest.Legacy, "/mcp")
	busy.listen()
	full := func(what string, x *exchange) {
		t.Helper()
		equal(t, what, x.Status+" "+x.Header.Get("Retry-After"), "503 Service Unavailable 5")
	}
	full("a third session", f.stranger(mcptest.Legacy, "/mcp").start(mcpwire.MethodInitialize, "{}"))
	modern := f.connect(mcptest.Modern, "/mcp")
	full("a listen stream", modern.start(mcpwire.MethodListen, `{"notifications":{}}`))
	modern.tools()

	f.gateway.places.EvictableAfter = time.Nanosecond
	f.connect(mcptest.Legacy, "/mcp")
	f.gateway.places.EvictableAfter = time.Minute
	equal(t, "the idle session", idle.start("ping", "{}").StatusCode, http.StatusNotFound)
	busy.result("ping", "{}")

	// Another token gets its half, at the cost of the session that is not in use.
	f.connect(mcptest.Legacy, "/mcp", bearing(token)).result("ping", "{}")
	full("more than its half", f.stranger(mcptest.Legacy, "/mcp", bearing(token)).start(mcpwire.MethodInitialize, "{}"))
	busy.result("ping", "{}")
}

func TestIdleSessionsEnd(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{SessionIdle: 10 * time.Millisecond})
	p := f.stranger(mcptest.Legacy, "/mcp")
	if p.session = p.start(mcpwire.MethodInitialize, "{}").Header.Get(mcpwire.HeaderSession); p.session == "" {
		t.Fatal("no session")
	}
	waittest.Until(t, "the session ends", func() bool { return f.held() == 0 })
	equal(t, "afterwards", p.start("ping", "{}").StatusCode, http.StatusNotFound)
}

func TestQuietStreamsAreKeptAlive(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		p := f.another(Options{KeepAlive: time.Millisecond}).stranger(era, "/mcp")
		if !p.modern {
			x := p.start(mcpwire.MethodInitialize, "{}")
			x.reply()
			p.session = x.Header.Get(mcpwire.HeaderSession)
		}
		stream := p.listen()
		for comments := 0; comments < 3; {
			if strings.HasPrefix(must(stream.lines.ReadString('\n'))(t), ":") {
				comments++
			}
		}
	})
}
