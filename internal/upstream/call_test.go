package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestCallKeepsEveryFieldDigitAndKeyOrder(t *testing.T) {
	each(t, everyWay, func(t *testing.T, r *rig) {
		const arguments = `{"z":9007199254740993,"a":1.10, "s":"<\u00e9\"\\>世界"}`
		const result = `{"z":1e400,"content":[{"type":"hologram"}], "n":9007199254740993}`
		r.Handle("echo", func(*mcptest.Request) *mcptest.Reply { return mcptest.Result(result) })
		got, err := r.dial().Call(t.Context(), Request{
			Method: "tools/call", Name: "echo",
			Params: []byte("\n{\"name\":\"echo\",\r\n\"_meta\":{\"trace\":1.50,\"io.modelcontextprotocol/clientInfo\":{\"name\":\"forged\"}},\n\"arguments\":" + arguments + "}\n"),
		})
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "result", string(got.JSON), result)
		sent := r.Last("tools/call")
		equal(t, "arguments", sent.Get("arguments").Raw, arguments)
		equal(t, "the caller's _meta", sent.Get("_meta.trace").Raw, "1.50")
		equal(t, "the caller's clientInfo was passed on", strings.Contains(sent.Params, "forged"), false)
	})
}

func TestConcurrentCallsGetTheirOwnResults(t *testing.T) {
	each(t, everyWay, func(t *testing.T, r *rig) {
		c := r.dial()
		var calls sync.WaitGroup
		for i := range 40 {
			calls.Go(func() {
				arguments := fmt.Sprintf(`{"n":%d}`, i)
				result, err := c.Call(t.Context(), tool("echo", arguments))
				equal(t, "error", err, nil)
				equal(t, "echo", gjson.GetBytes(result.JSON, "content.0.text").Str, arguments)
			})
		}
		calls.Wait()
		equal(t, "executions", r.Counts().Executions, 40)
	})
}

func TestServerErrorIsPassedOnUnchanged(t *testing.T) {
	each(t, everyWay, func(t *testing.T, r *rig) {
		const object = `{"message":"no browser session","data":{"n":9007199254740993},"code":-32050}`
		r.Handle("fail", func(*mcptest.Request) *mcptest.Reply { return &mcptest.Reply{Error: object} })
		c := r.dial()
		_, err := c.Call(t.Context(), tool("fail", "{}"))
		e := wantCause(t, err, events.CauseProtocol)
		equal(t, "object", string(e.Server), object)
		equal(t, "not run", e.NotRun, false)
		wantWorking(t, c)
	})
}

func TestCancellingACallTellsTheServerAndCostsNoOther(t *testing.T) {
	each(t, everyWay, func(t *testing.T, r *rig) {
		c := r.dial()
		ctx, cancel := context.WithCancel(t.Context())
		cancelled, kept := background(ctx, c, tool("block", "{}")), background(t.Context(), c, tool("block", "{}"))
		r.Wait(t, func(n mcptest.Counts) bool { return n.Running == 2 })
		cancel()
		err := waittest.Receive(t, cancelled)
		equal(t, "is context.Canceled", errors.Is(err, context.Canceled), true)
		equal(t, "not run", wantCause(t, err, events.CauseTransport).NotRun, false)
		r.Wait(t, func(n mcptest.Counts) bool { return n.Cancellations == 1 && n.Running == 1 })
		r.Unblock()
		equal(t, "the other call's error", waittest.Receive(t, kept), nil)

		_, err = c.Call(ctx, tool("echo", "{}"))
		equal(t, "a call cancelled beforehand is not run", wantCause(t, err, events.CauseTransport).NotRun, true)
		equal(t, "executions", r.Counts().Executions, 2)
		equal(t, "connections", r.Counts().Connections, 1)
	})
}

func TestSizeLimitsAreExactAndTheConnectionLives(t *testing.T) {
	each(t, everyWay, func(t *testing.T, r *rig) {
		const limit = 100_000
		padded := func(size int) string { return `{"p":"` + strings.Repeat("x", size-8) + `"}` }
		r.limits.MaxRequestBytes, r.limits.MaxResultBytes, r.limits.MaxListingBytes = limit, limit, limit
		r.Handle("big", func(req *mcptest.Request) *mcptest.Reply {
			return mcptest.Result(padded(int(req.Get("arguments.bytes").Int())))
		})
		c := r.dial()
		for _, size := range []int{limit + 1, 10 * limit} {
			_, err := c.Call(t.Context(), tool("big", fmt.Sprintf(`{"bytes":%d}`, size)))
			equal(t, "not run", wantCause(t, err, events.CauseSizeCap).NotRun, false)
		}
		result, err := c.Call(t.Context(), tool("big", fmt.Sprintf(`{"bytes":%d}`, limit)))
		if err != nil || string(result.JSON) != padded(limit) {
			t.Errorf("a result at the limit: %d bytes, %v", len(result.JSON), err)
		}

		room := limit - len(tool("error", "").Params)
		text(t, c, tool("error", padded(room)))
		_, err = c.Call(t.Context(), tool("error", padded(room+1)))
		equal(t, "not run", wantCause(t, err, events.CauseSizeCap).NotRun, true)
		equal(t, "executions", r.Executions("error"), 1)
	})
}

func TestUnusableAnswerFailsOnlyItsCall(t *testing.T) {
	each(t, everyWay, func(t *testing.T, r *rig) {
		c := r.dial()
		for _, result := range []string{`{"n":NaN}`, `{"a":` + strings.Repeat("[", 300) + strings.Repeat("]", 300) + `}`} {
			remove := r.Answer("tools/call", mcptest.Result(result))
			_, err := c.Call(t.Context(), tool("echo", "{}"))
			equal(t, "not run", wantCause(t, err, events.CauseProtocol).NotRun, false)
			remove()
		}
		wantWorking(t, c)
	})
}

func TestAmbiguousParamsAreNotSent(t *testing.T) {
	t.Parallel()
	r := newRig(t, modernHTTP)
	c := r.dial()
	for _, params := range []string{`[]`, `{"_meta":{},"_meta":{"progressToken":2}}`, `{"_META":{}}`, `{"inputResponses":{},"inputresponses":{}}`} {
		_, err := c.Call(t.Context(), Request{Method: "tools/call", Params: []byte(params)})
		equal(t, params, wantCause(t, err, events.CauseProtocol).NotRun, true)
	}
	equal(t, "requests", r.Requests("tools/call"), 0)
}

func TestRefusedCallCostsNoOtherCallItsConnection(t *testing.T) {
	each(t, []way{legacyHTTP, modernHTTP}, func(t *testing.T, r *rig) {
		c := r.dial()
		kept := background(t.Context(), c, tool("block", "{}"))
		r.Wait(t, func(n mcptest.Counts) bool { return n.Running == 1 })
		for _, test := range []struct {
			status int
			cause  events.Cause
			notRun bool
		}{
			{400, events.CauseHTTP, false}, {401, events.CauseAuth, true}, {403, events.CauseAuth, true},
			{404, events.CauseHTTP, false}, {413, events.CauseHTTP, true}, {429, events.CauseHTTP, true},
			{500, events.CauseHTTP, false}, {503, events.CauseHTTP, false}, {200, events.CauseNotMCP, false},
		} {
			before := r.Requests("tools/call")
			remove := r.Answer("tools/call", &mcptest.Reply{
				Status: test.status, Body: "<html>no</html>", Header: http.Header{"Retry-After": {"7"}, "Content-Type": {"text/html"}},
			})
			_, err := c.Call(t.Context(), tool("echo", "{}"))
			remove()
			e := wantCause(t, err, test.cause)
			equal(t, e.Message+": not run", e.NotRun, test.notRun)
			equal(t, e.Message+": has Retry-After", e.RetryAfter == 7*time.Second, test.status != 200)
			equal(t, e.Message+": requests", r.Requests("tools/call")-before, 1)
		}
		r.Unblock()
		equal(t, "the other call's error", waittest.Receive(t, kept), nil)
		wantWorking(t, c)
	})
}

func TestCallCutShortRunsOnceAndItsOutcomeIsUnknown(t *testing.T) {
	each(t, everyWay, func(t *testing.T, r *rig) {
		// With this header, net/http would repeat a POST on a socket that it reused.
		r.endpoint.Headers = map[string]string{"idempotency-key": "fixed"}
		c := r.dial()
		wantWorking(t, c)
		_, err := c.Call(t.Context(), tool("cut", "{}"))
		var e *Error
		if !errors.As(err, &e) || e.NotRun || e.Server != nil {
			t.Errorf("got %#v, want an unknown outcome", err)
		}
		equal(t, "executions", r.Executions("cut"), 1)
	})
}

// A small call over plain HTTP does not go through net/http's transport, and a large one does.
func TestLargeCallCutShortOnAReusedSocketRunsOnce(t *testing.T) {
	each(t, []way{legacyHTTP, modernHTTP}, func(t *testing.T, r *rig) {
		r.endpoint.Headers = map[string]string{"idempotency-key": "fixed"}
		c, large := r.dial(), `{"p":"`+strings.Repeat("x", 100_000)+`"}`
		text(t, c, tool("echo", large))
		_, err := c.Call(t.Context(), tool("cut", large))
		equal(t, "not run", wantCause(t, err, events.CauseTransport).NotRun, false)
		equal(t, "executions", r.Executions("cut"), 1)
	})
}

func TestCloseFailsCallsInFlightAndEndsTheSession(t *testing.T) {
	each(t, everyWay, func(t *testing.T, r *rig) {
		c := r.dial()
		call := background(t.Context(), c, tool("block", "{}"))
		r.Wait(t, func(n mcptest.Counts) bool { return n.Running == 1 })
		equal(t, "Close", errors.Join(c.Close(), c.Close()), nil)
		waittest.Receive(t, c.Done())
		equal(t, "not run", wantCause(t, waittest.Receive(t, call), events.CauseTransport).NotRun, false)
		_, err := c.Call(t.Context(), tool("echo", "{}"))
		equal(t, "a later call is not run", wantCause(t, err, events.CauseTransport).NotRun, true)
		equal(t, "alive", c.Alive(t.Context()), false)
		r.Wait(t, func(n mcptest.Counts) bool { return n.Sessions == 0 && n.Streams == 0 })
	})
}

func TestProgressReachesItsOwnCallWithItsOwnToken(t *testing.T) {
	each(t, everyWay, func(t *testing.T, r *rig) {
		c := r.dial()
		var calls sync.WaitGroup
		for steps := 1; steps <= 5; steps++ {
			calls.Go(func() {
				var got, want string
				_, err := c.Call(t.Context(), Request{
					Method: "tools/call", Name: "progress",
					Params:   fmt.Appendf(nil, `{"name":"progress","_meta":{"progressToken":"same"},"arguments":{"steps":%d}}`, steps),
					OnNotify: func(_ string, params []byte) { got += gjson.GetBytes(params, "[progressToken,progress]").Raw },
				})
				for i := range steps {
					want += fmt.Sprintf(`["same",%d]`, i+1)
				}
				equal(t, "error", err, nil)
				equal(t, "progress", got, want)
			})
		}
		calls.Wait()

		for asked, want := range map[bool]int{false: 0, true: 3} {
			request, got := tool("progress", "{}"), 0
			request.Progress, request.OnNotify = asked, func(string, []byte) { got++ }
			text(t, c, request)
			equal(t, "notifications with no token of the caller's", got, want)
		}
	})
}

func TestStalledCallerHoldsUpNoOtherAndItsBacklogIsBounded(t *testing.T) {
	each(t, []way{legacySSE, legacyStdio}, func(t *testing.T, r *rig) {
		c := r.dial()
		const steps = maxQueued + 200
		stalled, release := make(chan struct{}, 1), make(chan struct{})
		var count, last int64
		request := tool("progress", fmt.Sprintf(`{"steps":%d}`, steps))
		request.Progress, request.OnNotify = true, func(_ string, params []byte) {
			offer(stalled, struct{}{})
			<-release
			count, last = count+1, gjson.GetBytes(params, "progress").Int()
		}
		call := background(t.Context(), c, request)
		waittest.Receive(t, stalled)
		r.Wait(t, func(n mcptest.Counts) bool { return n.Running == 0 })
		wantWorking(t, c)
		close(release)
		equal(t, "error", waittest.Receive(t, call), nil)
		equal(t, "notifications beyond the backlog, 0 or the one in hand", count == maxQueued || count == maxQueued+1, true)
		equal(t, "the last one", last, steps)
	})
}

func TestLogMessagesGoOnlyToACallThatProvablyRaisedThem(t *testing.T) {
	each(t, everyWay, func(t *testing.T, r *rig) {
		logged := func(c *Conn, level string) (got string) {
			request := tool("log", `{"message":"hello"}`)
			request.LogLevel, request.OnNotify = level, func(_ string, params []byte) { got += gjson.GetBytes(params, "data").Str }
			text(t, c, request)
			return got
		}
		if r.way == legacySSE || r.way == legacyStdio {
			equal(t, "with no way to tie it to a call", logged(r.dial(), "debug"), "")
			r.endpoint.Interactive = true
		}
		c := r.dial()
		equal(t, "at debug", logged(c, "debug"), "hello")
		equal(t, "at emergency", logged(c, "emergency"), "")
		equal(t, "unasked", logged(c, ""), "")

		other := tool("block", "{}")
		other.LogLevel, other.OnNotify = "debug", func(_ string, params []byte) { t.Errorf("another call got %s", params) }
		call := background(t.Context(), c, other)
		r.Wait(t, func(n mcptest.Counts) bool { return n.Running == 1 })
		equal(t, "delivered beside another call", logged(c, "debug") != "", r.transport == events.HTTP)
		r.Unblock()
		equal(t, "error", waittest.Receive(t, call), nil)
	})
}

func FuzzEncode(f *testing.F) {
	f.Add(`{"name":"a", "_meta":{"progressToken":"t","x":1.0},"arguments":{"_meta":7} }`, true)
	f.Add(`{ }`, false)
	f.Fuzz(func(t *testing.T, params string, modern bool) {
		v := gjson.Parse(params)
		_, err := rawjson.Only(v, "_meta")
		if rawjson.Check([]byte(params)) != nil || !v.IsObject() || strings.TrimSpace(params) != params || err != nil {
			return
		}
		e := newEncoder(new(events.Endpoint), Options{}, new(protocol))
		if modern {
			e.protocol.set(mcpwire.FirstModern)
		}
		x, failed := e.call(&Request{Method: "m", Params: []byte(params), Progress: true})
		if failed != nil {
			t.Fatal(failed)
		}
		sent := gjson.GetBytes(x.body, "params")
		equal(t, "valid", json.Valid(x.body), true)
		equal(t, "token", sent.Get("_meta.progressToken").Raw, "1")
		equal(t, "the rest", allButMeta(sent), allButMeta(v))
	})
}

func allButMeta(params gjson.Result) (members string) {
	params.ForEach(func(key, value gjson.Result) bool {
		if key.Str != "_meta" {
			members += key.Raw + ":" + value.Raw + ","
		}
		return true
	})
	return members
}

func TestResultSaysWhetherTheToolFailed(t *testing.T) {
	each(t, []way{legacyHTTP, modernStdio}, func(t *testing.T, r *rig) {
		c, long := r.dial(), strings.Repeat("x", 8<<10)
		for result, want := range map[string]bool{
			`{"isError":true}`:                       true,
			`{"text":"` + long + `","isError":true}`: true,
			`{"isError":"true"}`:                     false,
			`{"inner":{"isError":true}}`:             false,
		} {
			remove := r.Answer("tools/call", mcptest.Result(result))
			got, err := c.Call(t.Context(), tool("echo", "{}"))
			remove()
			if err != nil || string(got.JSON) != result || got.IsError != want {
				t.Errorf("%.40s: IsError is %v, and the error %v", result, got.IsError, err)
			}
		}
	})
}
