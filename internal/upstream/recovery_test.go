package upstream

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/netguard"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
	"github.com/toolberth/toolberth/internal/upstream/sockets"
)

func TestChangesAndResourceUpdatesAreReported(t *testing.T) {
	each(t, everyWay, func(t *testing.T, r *rig) {
		c := r.dialStreaming()
		r.Wait(t, func(n mcptest.Counts) bool { return n.Streams == 1 })
		for _, list := range []mcptest.List{mcptest.ToolList, mcptest.PromptList, mcptest.ResourceList} {
			r.Notify(list)
			waittest.Receive(t, r.changes)
		}
		equal(t, "subscribe", c.Subscribe(t.Context(), "x:1"), nil)
		equal(t, "subscribe again", c.Subscribe(t.Context(), "x:1"), nil)
		equal(t, "subscriptions", r.Counts().Subscriptions, 1)
		r.NotifyUpdated("x:1")
		equal(t, "updated", waittest.Receive(t, r.resources), "x:1")
		equal(t, "unsubscribe", c.Unsubscribe(t.Context(), "x:1"), nil)
		r.Wait(t, func(n mcptest.Counts) bool { return n.Subscriptions == 0 })
		equal(t, "streaming", c.Info().Streaming, true)
	})
}

func TestSubscriptionThatIsDeclinedFails(t *testing.T) {
	each(t, []way{modernHTTP, modernStdio}, func(t *testing.T, r *rig) {
		c := r.dialStreaming()
		r.Intercept("subscriptions/listen", func(req *mcptest.Request) *mcptest.Reply {
			req.Notify("notifications/subscriptions/acknowledged", `{"_meta":{"io.modelcontextprotocol/subscriptionId":`+req.ID+`},"notifications":{}}`)
			return mcptest.Ignore()
		})
		wantCause(t, c.Subscribe(t.Context(), "x:1"), events.CauseNotMCP)
		wantWorking(t, c)
	})
}

func TestBrokenChangeStreamIsReopenedOnTheSameConnection(t *testing.T) {
	each(t, []way{legacyHTTP, modernHTTP, modernStdio}, func(t *testing.T, r *rig) {
		c := r.dialStreaming()
		equal(t, "subscribe", c.Subscribe(t.Context(), "x:1"), nil)
		tries := func() int { return r.Requests("GET") + r.Requests("subscriptions/listen") }
		before := tries()
		r.RefuseStreams(503)
		r.BreakStreams()
		if r.transport == events.HTTP {
			r.Wait(t, func(mcptest.Counts) bool { return tries() >= before+6 && !c.Info().Streaming })
			equal(t, "changes during the gap", len(r.changes), 0)
		}
		r.RefuseStreams(0)
		waittest.Receive(t, r.changes)
		equal(t, "may have changed", waittest.Receive(t, r.resources), "x:1")
		equal(t, "streaming", c.Info().Streaming, true)
		r.Notify(mcptest.ToolList)
		waittest.Receive(t, r.changes)
		equal(t, "error", c.Err(), nil)
		equal(t, "connections", r.Counts().Connections, 1)
	})
}

func TestChangeStreamThatIsNotOfferedIsAskedForOnce(t *testing.T) {
	t.Parallel()
	for _, status := range []int{400, 403, 404, 405} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			each(t, []way{legacyHTTP, modernHTTP}, func(t *testing.T, r *rig) {
				r.RefuseStreams(status)
				c := r.dial()
				c.life.goroutines.Wait() // the watch has given up
				wantWorking(t, c)
				equal(t, "streaming", c.Info().Streaming, false)
				equal(t, "tries", r.Requests("GET")+r.Requests("subscriptions/listen"), 1)
			})
		})
	}
}

func TestChangeStreamThatOpensLateIsAChange(t *testing.T) {
	each(t, []way{legacyHTTP, modernHTTP}, func(t *testing.T, r *rig) {
		get, listen := r.Hold("GET"), r.Hold("subscriptions/listen")
		c := r.dial()
		equal(t, "streaming", c.Info().Streaming, false)
		get.Release()
		listen.Release()
		waittest.Receive(t, r.changes)
		equal(t, "streaming", c.Info().Streaming, true)
	})
}

func TestServerThatGoesAwayIsNoticedWithoutACall(t *testing.T) {
	each(t, everyWay, func(t *testing.T, r *rig) {
		c := r.dialStreaming()
		r.Down()
		waittest.Receive(t, c.Done())
		causes := map[events.Transport]events.Cause{events.HTTP: events.CauseUnreachable, events.SSE: events.CauseTransport, events.Stdio: events.CauseExited}
		wantCause(t, c.Err(), causes[r.transport])
		_, err := c.Call(t.Context(), tool("echo", "{}"))
		equal(t, "not run", wantCause(t, err, causes[r.transport]).NotRun, true)
	})
}

func TestCallThatCannotConnectEndsTheConnection(t *testing.T) {
	t.Parallel()
	r := rigWith(t, legacyHTTP, mcptest.Options{Stateless: true})
	r.opts.Guard = netguard.New([]netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}) // for a socket pool of its own
	c := r.dial()
	c.life.goroutines.Wait()
	r.opts.Guard.Pool(nil).Transport.CloseIdleConnections()
	r.Down()
	_, err := c.Call(t.Context(), tool("echo", "{}"))
	equal(t, "not run", wantCause(t, err, events.CauseUnreachable).NotRun, true)
	waittest.Receive(t, c.Done())
}

func TestForgottenSessionIsNoticedHoweverItIsReported(t *testing.T) {
	t.Parallel()
	for _, status := range []int{404, 400, 401} {
		t.Run(fmt.Sprint(status, " without a call"), func(t *testing.T) {
			r := newRig(t, legacyHTTP)
			c := r.dialStreaming()
			r.DropSessions(status)
			waittest.Receive(t, c.Done())
			wantCause(t, c.Err(), events.CauseSessionLost)
			equal(t, "sessions left", r.Counts().Sessions, 0)
		})
		t.Run(fmt.Sprint(status, " by calls"), func(t *testing.T) {
			r := newRig(t, legacyHTTP)
			r.RefuseStreams(405)
			c := r.dial()
			r.DropSessions(status)
			var calls []<-chan error
			for range 10 {
				calls = append(calls, background(t.Context(), c, tool("echo", "{}")))
			}
			for _, call := range calls {
				equal(t, "not run", wantCause(t, waittest.Receive(t, call), events.CauseSessionLost).NotRun, true)
			}
			waittest.Receive(t, c.Done())
			equal(t, "executions", r.Counts().Executions, 0)
		})
	}
	t.Run("as 401, with no answer to a new handshake", func(t *testing.T) {
		r := newRig(t, legacyHTTP)
		r.RefuseStreams(405)
		c := r.dial()
		r.DropSessions(401)
		r.Answer("initialize", mcptest.Cut())
		_, err := c.List(t.Context())
		wantCause(t, err, events.CauseSessionLost)
	})
	t.Run("as a JSON-RPC error", func(t *testing.T) {
		r := newRig(t, legacyHTTP)
		c := r.dialStreaming()
		r.Answer("", mcptest.Fail(-32001, "Session not found"))
		_, err := c.List(t.Context())
		wantCause(t, err, events.CauseSessionLost)
		waittest.Receive(t, c.Done())
	})
}

func TestCallThatRanIsNotCalledUnrunWhenItsSessionIsLost(t *testing.T) {
	t.Parallel()
	r := newRig(t, legacyHTTP)
	c := r.dialStreaming()
	finishes, cutShort := r.Hold("prompts/get"), r.Hold("tools/call")
	r.SetPrompts(mcptest.Prompt("p"))
	prompt := background(t.Context(), c, Request{Method: "prompts/get", Params: []byte(`{"name":"p"}`)})
	call := background(t.Context(), c, tool("echo", "{}"))
	finishes.Wait(t, 1)
	cutShort.Wait(t, 1)
	r.Answer("ping", mcptest.Fail(-32001, "Session not found"))
	equal(t, "alive", c.Alive(t.Context()), false)
	finishes.Release()
	equal(t, "a request that the server still answers", waittest.Receive(t, prompt), nil)
	equal(t, "Close", c.Close(), nil)
	equal(t, "not run", wantCause(t, waittest.Receive(t, call), events.CauseSessionLost).NotRun, false)
}

func TestErrorInAnswerToAPingProvesLife(t *testing.T) {
	each(t, []way{legacyHTTP, legacySSE, legacyStdio}, func(t *testing.T, r *rig) {
		r.Answer("ping", mcptest.Fail(-32601, "what is a ping"))
		equal(t, "alive", r.dial().Alive(t.Context()), true)
	})
}

func TestRevokedCredentialsEndTheConnection(t *testing.T) {
	each(t, []way{legacyHTTP, modernHTTP, legacySSE}, func(t *testing.T, r *rig) {
		c := r.dialStreaming()
		r.RequireAuth("Bearer other")
		_, err := c.Call(t.Context(), tool("echo", "{}"))
		equal(t, "not run", wantCause(t, err, events.CauseAuth).NotRun, true)
		wantCause(t, c.Err(), events.CauseAuth)
	})
}

// answersOnChangeStream returns a server that sends large results on its GET stream.
func answersOnChangeStream(t *testing.T) *rig {
	answers := make(chan string, 1)
	return front(t, legacyHTTP, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		body, _ := io.ReadAll(req.Body)
		req.Body = io.NopCloser(strings.NewReader(string(body)))
		switch {
		case gjson.GetBytes(body, "method").Str == "tools/call":
			answers <- fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{"p":"%s"}}`, gjson.GetBytes(body, "id").Raw, strings.Repeat("x", maxNotification))
			w.WriteHeader(http.StatusAccepted)
		case req.Method == http.MethodGet:
			w.Header().Set("Content-Type", mcpwire.TypeEvents)
			for http.NewResponseController(w).Flush() == nil {
				select {
				case answer := <-answers:
					fmt.Fprintf(w, "data: %s\n\n", answer)
				case <-req.Context().Done():
					return
				}
			}
		default:
			next.ServeHTTP(w, req)
		}
	})
}

func TestLargeAnswerOnTheChangeStreamIsAcceptedFromATrustedServer(t *testing.T) {
	t.Parallel()
	text(t, answersOnChangeStream(t).dialStreaming(), tool("echo", "{}"))

	r := answersOnChangeStream(t)
	r.opts.Guard = netguard.New([]netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")})
	_, err := r.dialStreaming().Call(t.Context(), tool("echo", "{}"))
	wantCause(t, err, events.CauseSizeCap)
}

func TestCallsStreamIsResumedAfterTheServersDelay(t *testing.T) {
	t.Parallel()
	const retry = 50 * time.Millisecond
	var posts, resumes atomic.Int32
	var id atomic.Pointer[string]
	var ended atomic.Pointer[time.Time]
	r := front(t, legacyHTTP, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		body, _ := io.ReadAll(req.Body)
		req.Body = io.NopCloser(strings.NewReader(string(body)))
		switch {
		case gjson.GetBytes(body, "method").Str == "tools/call":
			posts.Add(1)
			id.Store(new(gjson.GetBytes(body, "id").Raw))
			ended.Store(new(time.Now()))
			w.Header().Set("Content-Type", mcpwire.TypeEvents)
			fmt.Fprintf(w, "id: e1\nretry: %d\ndata:\n\n", retry.Milliseconds())
		case req.Header.Get("Last-Event-ID") != "e1":
			next.ServeHTTP(w, req)
		case resumes.Add(1) == 1:
			equal(t, "waited", time.Since(*ended.Load()) >= retry, true)
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			w.Header().Set("Content-Type", mcpwire.TypeEvents)
			fmt.Fprintf(w, "id: e2\ndata: {\"jsonrpc\":\"2.0\",\"id\":%s,\ndata: \"result\":{\"content\":[{\"text\":\"resumed\"}]}}\n\n", *id.Load())
		}
	})
	equal(t, "result", text(t, r.dial(), tool("echo", "{}")), "resumed")
	equal(t, "posts", posts.Load(), 1)
	equal(t, "resumptions", resumes.Load(), 2)
}

func TestAShortageClosesTheIdleSocketsOfEveryPool(t *testing.T) {
	var open atomic.Int64
	server := httptest.NewUnstartedServer(mcptest.New(mcptest.Options{Stateless: true, Tools: mcptest.Tools("echo")}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		open.Add(map[http.ConnState]int64{http.StateNew: 1, http.StateClosed: -1}[state])
	}
	server.Start()
	defer server.Close()
	r := rigFor(t, events.Endpoint{Transport: events.HTTP, URL: server.URL, TLS: &events.TLS{CA: newCertificate(t).CA}})
	c := r.dial()
	c.life.goroutines.Wait()
	equal(t, "has an idle socket", open.Load() > 0, true)
	sockets.CloseAllIdle()
	waittest.Until(t, "no open socket", func() bool { return open.Load() == 0 })
}
