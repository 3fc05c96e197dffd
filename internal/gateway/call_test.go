package gateway

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestCallsKeepEveryByteAcrossEras(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		const arguments = `{"z":9007199254740993,"a":1.10,"s":"<é\u00e9\"\\>","n":{"b":[],"a":null}}`
		for _, upEra := range eras {
			name := upEra.String()
			up := f.add(name, f.serving(upEra, "echo", "odd", "big", "fail"))
			const odd = `"content":[{"type":"hologram","n":18446744073709551615}],"vendor":{"b":1,"a":2}}`
			up.Handle("odd", func(*mcptest.Request) *mcptest.Reply { return mcptest.Result("{" + odd) })
			for path, prefix := range map[string]string{"/mcp": name + "__", "/mcp/" + name: ""} {
				p := f.connect(era, path)
				x := p.start(mcpwire.MethodCallTool, `{"name":"`+prefix+`echo","arguments":`+arguments+`,"_meta":{"mine":1},"extra":2}`)
				equal(t, "content type", x.Header.Get("Content-Type"), "application/json")
				got := x.reply().Get("result")
				equal(t, "result", got.Get("structuredContent").Raw, arguments)
				sent := up.Last(mcpwire.MethodCallTool)
				equal(t, "at the server", sent.Get("[name,_meta.mine,extra]").Raw, `["echo",1,2]`)

				want := "{" + odd
				if p.modern {
					want = `{"resultType":"complete",` + odd
					equal(t, "result types", strings.Count(got.Raw, `"resultType":"complete"`), 1)
				}
				equal(t, "odd result", p.call(prefix+"odd", "{}").Raw, want)
				equal(t, "large result", len(textOf(p.call(prefix+"big", `{"bytes":1200000}`))), 1200000)
				equal(t, "the server's error", p.failure(mcpwire.MethodCallTool, toolCall(prefix+"fail", `{"n":1}`)).Raw,
					`{"code":-32050,"message":"the tool failed","data":{"n":1}}`)
			}
			equal(t, "executions", up.Executions("echo"), 2)
		}
	})
}

func TestProgressAndLogsComeOnlyWhenAskedFor(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		for _, upEra := range eras {
			name := upEra.String()
			f.add(name, f.serving(upEra, "progress", "log"))
			p := f.connect(era, "/mcp/"+name)
			p.call("progress", "{}") // fails on any message ahead of the reply
			p.call("log", "{}")

			x := p.start(mcpwire.MethodCallTool, `{"name":"progress","arguments":{"steps":2},"_meta":{"progressToken":"mine"}}`)
			equal(t, "first step", x.expect("notifications/progress").Get("params.[progressToken,progress]").Raw, `["mine",1]`)
			x.expect("notifications/progress")
			equal(t, "result", textOf(x.reply().Get("result")), `{"steps":2}`)

			if p.logging = `"info"`; !p.modern {
				p.result("logging/setLevel", `{"level":"info"}`)
			}
			x = p.start(mcpwire.MethodCallTool, toolCall("log", `{"message":"hello"}`))
			equal(t, "log", x.expect("notifications/message").Get("params.data").Str, "hello")
			x.reply()
			p.call("progress", "{}")
		}
	})
}

func TestCancellationReachesTheServer(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		up := f.add("s", f.serving(mcptest.Legacy, "block"))
		p := f.connect(era, "/mcp")
		id, done, hangUp := p.background(mcpwire.MethodCallTool, toolCall("s__block", "{}"))
		defer hangUp()
		up.Wait(t, func(c mcptest.Counts) bool { return c.Running == 1 })
		if cancel := `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + id + `}}`; p.modern {
			hangUp()
			waittest.Receive(t, done)
		} else {
			p.post(cancel)
			equal(t, "reply to a cancelled request", waittest.Receive(t, done).next().Raw, "")
		}
		up.Wait(t, func(c mcptest.Counts) bool { return c.Cancellations == 1 && c.Running == 0 })
	})
}

func TestLongCallIsKeptAliveAndItsResultIsOneLine(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{KeepAlive: 5 * time.Millisecond})
	up := f.add("s", f.serving(mcptest.Legacy, "slow"))
	up.Handle("slow", func(*mcptest.Request) *mcptest.Reply { return mcptest.Result("{\r\n \"content\": [\n]\n}") })
	gate := up.Hold(mcpwire.MethodCallTool)
	x := f.stranger(mcptest.Legacy, "/mcp").start(mcpwire.MethodCallTool, toolCall("s__slow", "{}"))
	for range 2 {
		equal(t, "keep-alive", must(x.lines.ReadString('\n'))(t)+must(x.lines.ReadString('\n'))(t), ": keep-alive\n\n")
	}
	gate.Release()
	equal(t, "result", x.reply().Get("result.content|@ugly").Raw, "[]")

	x = f.stranger(mcptest.Legacy, "/mcp").start(mcpwire.MethodCallTool, `{"name":"s__slow","_meta":{"progressToken":1}}`, "Accept", "application/json")
	equal(t, "for a client that takes no streams", x.Header.Get("Content-Type"), "application/json")
}

func failureOf(result gjson.Result) string {
	return result.Get(`[isError,_meta.toolberth/error.code,_meta.toolberth/error.ran]`).Raw
}

func TestFailuresSayWhetherTheCallRan(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		up := f.add("s", f.serving(mcptest.Legacy, "echo", "cut", "big"), func(s *events.Spec) {
			s.Limits.MaxResultBytes, s.Limits.ConnectionWait = 4096, events.Duration(50*time.Millisecond)
		})
		p := f.connect(era, "/mcp")
		equal(t, "result too large", failureOf(p.call("s__big", `{"bytes":10000}`)), `[true,"too-large","yes"]`)
		cut := p.call("s__cut", "{}")
		equal(t, "cut off", failureOf(cut), `[true,"outcome-unknown","unknown"]`)
		equal(t, "says so", strings.Contains(textOf(cut), "may have run"), true)
		equal(t, "executions", up.Executions("cut"), 1)
		equal(t, "unknown tool", p.failure(mcpwire.MethodCallTool, toolCall("s__none", "{}")).Get("code").Int(), -32602)

		up.Down()
		f.await("s", func(s *client.Server) bool { return s.Status().Stale })
		down := p.call("s__echo", "{}")
		equal(t, "server down", failureOf(down), `[true,"unavailable","no"]`)
		if !strings.Contains(textOf(down), "not run. Try again in") || down.Get("_meta.toolberth/error.retryAfterMs").Int() <= 0 {
			t.Errorf("the failure does not say when to try again: %s", down.Raw)
		}
		equal(t, "stale tools stay", p.tools(), "s__big s__cut s__echo")
	})
}

func TestServerThatNeverListedIsUnavailableRatherThanUnknown(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	up := f.serving(mcptest.Legacy, "echo")
	up.Down()
	f.register("s", up)
	f.await("s", func(s *client.Server) bool { return s.Status().State == events.Reconnecting })
	equal(t, "call", failureOf(f.connect(mcptest.Legacy, "/mcp").call("s__echo", "{}")), `[true,"unavailable","no"]`)
}

func TestRestartedChildIsToldInTheResult(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	up := f.serving(mcptest.Legacy, "counter")
	f.add("s", up, func(s *events.Spec) { s.Endpoint = up.Endpoint(events.Stdio) })
	p := f.connect(mcptest.Legacy, "/mcp")
	equal(t, "blocks at first", p.call("s__counter", "{}").Get("content.#").Int(), 1)
	up.Child(t, 0).Exit(1)
	up.Child(t, 1)
	f.refresh("s")
	got := p.call("s__counter", "{}")
	equal(t, "result", got.Get("[content.0.text,_meta.toolberth/stateLost]").Raw, `["1",true]`)
	equal(t, "note", strings.Contains(got.Get("content.1.text").Str, "restarted"), true)
	equal(t, "told once", p.call("s__counter", "{}").Get("content.#").Int(), 1)
}

func TestLegacyClientsAreSparedOutputThatIsNotAnObject(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	up := mcptest.Start(t, mcptest.Options{Era: mcptest.Modern, Tools: []string{
		`{"name":"rows","inputSchema":{"type":"object"},"outputSchema":{"type":"array"}}`,
	}})
	up.Handle("rows", func(*mcptest.Request) *mcptest.Reply {
		return mcptest.Result(`{"resultType":"complete","content":[],"structuredContent":[1]}`)
	})
	f.add("s", up)
	for era, want := range map[mcptest.Era]string{mcptest.Legacy: ` {"result":[1]}`, mcptest.Modern: `{"type":"array"} [1]`} {
		p := f.connect(era, "/mcp")
		equal(t, era.String(), p.result("tools/list", "{}").Get("tools.0.outputSchema").Raw+" "+p.call("s__rows", "{}").Get("structuredContent").Raw, want)
	}
}

func TestCloseEndsRunningCalls(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	up := f.add("s", f.serving(mcptest.Legacy, "block"))
	p := f.connect(mcptest.Modern, "/mcp")
	stream := p.listen()
	_, done, hangUp := p.background(mcpwire.MethodCallTool, toolCall("s__block", "{}"))
	defer hangUp()
	up.Wait(t, func(c mcptest.Counts) bool { return c.Running == 1 })

	f.gateway.Drain()
	equal(t, "end of the stream", rawjson.Get(stream.reply().Get("result._meta"), mcpwire.MetaSubscription).Raw, stream.id)
	equal(t, "running after Drain", up.Counts().Running, 1)
	f.gateway.Close()
	x := waittest.Receive(t, done)
	equal(t, "status", x.StatusCode, http.StatusOK)
	equal(t, "result", failureOf(x.reply().Get("result")), `[true,"outcome-unknown","unknown"]`)
	up.Wait(t, func(c mcptest.Counts) bool { return c.Cancellations == 1 })
}
