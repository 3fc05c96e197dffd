package upstream

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

// answerWith has calls answered with a body in which ID and OK are filled in.
func answerWith(r *rig, body string, header http.Header) {
	r.Intercept("tools/call", func(req *mcptest.Request) *mcptest.Reply {
		return &mcptest.Reply{Header: header, Body: strings.NewReplacer("ID", req.ID, "OK", `{"content":[{"text":"ok"}]}`).Replace(body)}
	})
}

func TestImperfectAnswerWithOneMeaningIsTaken(t *testing.T) {
	each(t, everyWay, func(t *testing.T, r *rig) {
		c := r.dial()
		for _, body := range []string{
			`{"jsonrpc":"2.0","id":ID.0,"result":OK}`,
			`{"jsonrpc":"2.0","id":IDe0,"result":OK}`,
			`{"jsonrpc":"2.0","id":"ID","result":OK}`,
			`{"jsonrpc":"2.0","id":ID,"result":OK,"error":null}`,
			`{"jsonrpc":"2.0","id":ID,"result":OK,"error":{"code":0,"message":""}}`,
			`{"jsonrpc":"2.0","id":ID,"result":OK,"method":"tools/call"}`,
			`{"jsonrpc":2,"id":ID,"result":OK,"took":3}`,
			`{"id":ID,"result":OK}`,
			`[{"jsonrpc":"2.0","id":ID,"result":OK}]`,
			"\ufeff" + `{"jsonrpc":"2.0","id":ID,"result":OK}`,
		} {
			answerWith(r, body, nil)
			equal(t, body, text(t, c, tool("echo", "{}")), "ok")
		}
	})
}

func TestAnswerUnderTheWrongContentTypeIsTaken(t *testing.T) {
	t.Parallel()
	r := newRig(t, legacyHTTP)
	c := r.dial()
	const message = `{"jsonrpc":"2.0","id":ID,"result":OK}`
	for _, media := range []string{"text/plain", mcpwire.TypeJSON, mcpwire.TypeEvents} {
		for _, body := range []string{message, "event: message\ndata: " + message + "\n\n"} {
			answerWith(r, body, http.Header{"Content-Type": {media}})
			equal(t, media+" "+body, text(t, c, tool("echo", "{}")), "ok")
		}
	}
}

func TestErrorWithNoIDIsForTheOnlyCall(t *testing.T) {
	each(t, everyWay, func(t *testing.T, r *rig) {
		c := r.dialStreaming()
		for _, id := range []string{`"id":null,`, ""} {
			answerWith(r, `{"jsonrpc":"2.0",`+id+`"error":{"code":-32602,"message":"no"}}`, nil)
			_, err := c.Call(t.Context(), tool("echo", "{}"))
			equal(t, "error", string(wantCause(t, err, events.CauseProtocol).Server), `{"code":-32602,"message":"no"}`)
		}
	})
}

func TestErrorWithNoIDIsNotGuessedAmongCalls(t *testing.T) {
	t.Parallel()
	r := newRig(t, legacyStdio)
	c := r.dial()
	first, second := background(t.Context(), c, tool("block", "{}")), background(t.Context(), c, tool("block", "{}"))
	r.Wait(t, func(n mcptest.Counts) bool { return n.Running == 2 })
	r.Child(t, 0).Stdout(`{"jsonrpc":"2.0","id":null,"error":{"code":-32602,"message":"no"}}` + "\n" +
		`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}` + "\n")
	waittest.Receive(t, r.changes)
	r.Unblock()
	equal(t, "the first call's error", waittest.Receive(t, first), nil)
	equal(t, "the second call's error", waittest.Receive(t, second), nil)
}

func TestAnswerThatIsNotJSONRPCHasTheSessionChecked(t *testing.T) {
	t.Parallel()
	for _, body := range []string{"<html>sign in", `{"error":"expired"}`} {
		r := newRig(t, legacyHTTP)
		c := r.dialStreaming()
		r.Answer("", &mcptest.Reply{Body: body})
		_, err := c.Call(t.Context(), tool("echo", "{}"))
		equal(t, "not run", wantCause(t, err, events.CauseNotMCP).NotRun, false)
		wantCause(t, c.Err(), events.CauseSessionLost)
	}
	// A server that may only be overloaded keeps its connection, and is listed again.
	r := newRig(t, legacyHTTP)
	c := r.dialStreaming()
	r.Answer("", mcptest.Status(502))
	_, err := c.Call(t.Context(), tool("echo", "{}"))
	wantCause(t, err, events.CauseHTTP)
	waittest.Receive(t, r.changes)
	equal(t, "the connection's error", c.Err(), nil)
}

type countingClock struct{ atomic.Int32 }

func (c *countingClock) Progress() { c.Add(1) }

func TestClockHearsOfProgressThatTheCallerDidNotAskFor(t *testing.T) {
	each(t, everyWay, func(t *testing.T, r *rig) {
		request, clock := tool("progress", "{}"), new(countingClock)
		request.Clock, request.OnNotify = clock, func(_ string, params []byte) { t.Errorf("the caller got %s", params) }
		text(t, r.dial(), request)
		equal(t, "reports", clock.Load(), 3)
	})
}
