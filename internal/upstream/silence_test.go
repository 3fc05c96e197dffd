package upstream

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

// proxied returns a server behind a proxy, over "http", "https" or "h2".
func proxied(t *testing.T, w way, scheme string) (*rig, *natstest.Proxy) {
	r := newRig(t, w)
	u, _ := url.Parse(r.endpoint.URL)
	if scheme != "http" {
		s, material := secureServer(t, r.Server)
		s.EnableHTTP2 = scheme == "h2"
		s.StartTLS()
		u.Scheme, u.Host, r.endpoint.TLS = "https", s.Listener.Addr().String(), material
	}
	proxy := natstest.NewProxy(t, u.Host)
	u.Host = proxy.Addr()
	r.endpoint.URL = u.String()
	return r, proxy
}

// timeOut makes a call that must get no answer.
func timeOut(t *testing.T, c *Conn, r Request) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 900*time.Millisecond)
	defer cancel()
	_, err := c.Call(ctx, r)
	equal(t, "not run", wantCause(t, err, events.CauseTimeout).NotRun, false)
}

// inParallel runs tests that mostly wait, more of them at once than t.Parallel would.
func inParallel(t *testing.T, ways []way, test func(t *testing.T, w way, scheme string)) {
	t.Parallel()
	var tests sync.WaitGroup
	for _, w := range ways {
		for _, scheme := range []string{"http", "https", "h2"} {
			tests.Go(func() { t.Run(fmt.Sprint(w.era, " ", scheme), func(t *testing.T) { test(t, w, scheme) }) })
		}
	}
	tests.Wait()
}

func TestDeadSocketsCostOneTimeoutAndKeepTheSession(t *testing.T) {
	inParallel(t, []way{legacyHTTP, modernHTTP}, func(t *testing.T, w way, scheme string) {
		r, proxy := proxied(t, w, scheme)
		c := r.dialStreaming()
		large := `{"p":"` + strings.Repeat("x", 20_000) + `"}`
		var calls []<-chan error
		for range 4 {
			calls = append(calls, background(t.Context(), c, tool("block", "{}")), background(t.Context(), c, tool("block", large)))
		}
		r.Wait(t, func(n mcptest.Counts) bool { return n.Running == len(calls) })
		r.Unblock()
		for _, call := range calls {
			equal(t, "error", waittest.Receive(t, call), nil)
		}

		proxy.BlackHole()
		timeOut(t, c, tool("echo", "{}"))
		for _, arguments := range []string{"{}", large, "{}", large} {
			equal(t, "error", waittest.Receive(t, background(t.Context(), c, tool("echo", arguments))), nil)
		}
		waittest.Receive(t, r.changes) // the gap
		r.Notify(mcptest.ToolList)
		waittest.Receive(t, r.changes)
		equal(t, "the connection's error", c.Err(), nil)
		equal(t, "a second handshake", r.Requests("initialize") > 1, false)
	})
}

func TestRenewalSparesCallsOnLiveSockets(t *testing.T) {
	inParallel(t, []way{legacyHTTP, {events.SSE, mcptest.Both, false}}, func(t *testing.T, w way, scheme string) {
		r, _ := proxied(t, w, scheme)
		c := r.dialStreaming()
		kept := background(t.Context(), c, tool("block", "{}"))
		r.Wait(t, func(n mcptest.Counts) bool { return n.Running == 1 })
		timeOut(t, c, tool("block", "{}"))
		r.Wait(t, func(mcptest.Counts) bool { return r.Requests("ping") == 1 })
		wantWorking(t, c)
		r.Unblock()
		equal(t, "the other call's error", waittest.Receive(t, kept), nil)
	})
}

func TestSilentSSEStreamEndsItsConnectionBeforeTheNextCallIsSent(t *testing.T) {
	t.Parallel()
	r, proxy := proxied(t, legacySSE, "http")
	r.limits.Call = events.Duration(2 * time.Second)
	c := r.dial()
	proxy.BlackHole()
	timeOut(t, c, tool("echo", "{}"))
	err := waittest.Receive(t, background(t.Context(), c, tool("echo", "{}")))
	equal(t, "not run", wantCause(t, err, events.CauseTransport).NotRun, true)
	wantWorking(t, r.dial())
}

func TestUnannouncedChangeReopensTheStream(t *testing.T) {
	inParallel(t, []way{legacyHTTP, modernHTTP}, func(t *testing.T, w way, scheme string) {
		r, _ := proxied(t, w, scheme)
		r.limits.Page = events.Duration(2 * time.Second)
		c := r.dialStreaming()
		opened := func() int { return r.Requests("GET") + r.Requests("subscriptions/listen") }
		mustList(t, c)
		r.SetTools(mcptest.Tool("announced"))
		waittest.Receive(t, r.changes)
		mustList(t, c)
		mustList(t, c)
		first := c.changes.streams.untilReopen()
		equal(t, "replaced for an announced change", c.changes.replaced.Load(), nil)

		var n atomic.Int32
		r.Intercept("tools/list", func(*mcptest.Request) *mcptest.Reply {
			return mcptest.Result(`{"tools":[` + mcptest.Tool(fmt.Sprint("t", n.Add(1))) + `]}`)
		})
		mustList(t, c)
		equal(t, "the first stream ended", first.Err() != nil, true)
		waittest.Receive(t, r.changes)
		second := c.changes.streams.untilReopen()
		mustList(t, c)
		equal(t, "the listing after the gap ended the second", second.Err(), nil)
		equal(t, "a new stream was asked for", opened() >= 2, true)
	})
}

func TestCallsThatAGoAwayDidNotRunAreSentAgain(t *testing.T) {
	t.Parallel()
	server := mcptest.New(mcptest.Options{Era: mcptest.Modern, Tools: mcptest.Builtins()})
	var requests atomic.Int32
	s, material := secureServer(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if requests.Add(1)%20 == 0 {
			w.Header().Set("Connection", "close") // over HTTP/2, a graceful GOAWAY
		}
		server.ServeHTTP(w, req)
	}))
	s.StartTLS()
	c := rigFor(t, events.Endpoint{URL: s.URL, TLS: material}).dial()
	const callers, rounds = 16, 40
	var calls sync.WaitGroup
	for range callers {
		calls.Go(func() {
			for range rounds {
				_, err := c.Call(t.Context(), tool("echo", "{}"))
				equal(t, "error", err, nil)
			}
		})
	}
	calls.Wait()
	equal(t, "executions", server.Counts().Executions, callers*rounds)
}
