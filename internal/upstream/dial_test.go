package upstream

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestDialFindsTransportAndEraAndOutlivesItsContext(t *testing.T) {
	each(t, everyWay, func(t *testing.T, r *rig) {
		r.endpoint.Transport = ""
		ctx, cancel := context.WithCancel(t.Context())
		c, err := r.dialUnder(ctx)
		cancel()
		if err != nil {
			t.Fatal(err)
		}
		wantWorking(t, c)
		version := map[mcptest.Era]string{mcptest.Legacy: mcptest.LegacyVersion, mcptest.Modern: mcptest.ModernVersion}[r.era]
		equal(t, "transport", c.Info().Transport, r.transport)
		equal(t, "protocol", c.Info().Protocol, version)
		equal(t, "alive", c.Alive(t.Context()), true)
		if r.transport == events.HTTP {
			equal(t, "version header", r.Last("tools/call").Header.Get(mcpwire.HeaderVersion), version)
		}
	})
}

func TestOldServersSurviveTheProbeAndAreSparedItNextTime(t *testing.T) {
	t.Parallel()
	for name, reply := range map[string]*mcptest.Reply{
		"ignores it": mcptest.Ignore(),
		"dies on it": mcptest.Cut(),
		"null ID":    {Body: `{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"what"}}`},
		"status 500": mcptest.Status(500),
		"status 401": mcptest.Status(401),
		"any result": mcptest.Result(`{}`),
	} {
		t.Run(name, func(t *testing.T) {
			each(t, []way{legacyHTTP, legacyStdio}, func(t *testing.T, r *rig) {
				var probes atomic.Int32
				r.Intercept(mcpwire.MethodDiscover, func(*mcptest.Request) *mcptest.Reply { probes.Add(1); return reply })
				if name == "ignores it" {
					r.limits.Probe = events.Duration(300 * time.Millisecond)
				}
				c := r.dial()
				wantWorking(t, c)
				equal(t, "protocol", c.Info().Protocol, mcptest.LegacyVersion)
				before := probes.Load()
				equal(t, "probed", before > 0 || name == "ignores it", true)
				wantWorking(t, r.dial())
				equal(t, "probes by the second dial", probes.Load(), before)
			})
		})
	}
}

func TestModernServerThatIsSlowToStartIsNotLost(t *testing.T) {
	each(t, []way{modernHTTP, modernStdio}, func(t *testing.T, r *rig) {
		r.Intercept(mcpwire.MethodDiscover, func(*mcptest.Request) *mcptest.Reply {
			if r.Requests(mcpwire.MethodInitialize) == 0 {
				return mcptest.Ignore()
			}
			return nil
		})
		r.limits.Probe = events.Duration(20 * time.Millisecond)
		equal(t, "protocol", r.dial().Info().Protocol, mcptest.ModernVersion)
	})
}

func TestOnlyCredentialsThatWereSentAreSaidToBeRefused(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		status      int
		query, want string
		headers     map[string]string
	}{
		{status: 401, want: "asks for credentials (HTTP 401"},
		{status: 403, want: "refused access (HTTP 403"},
		{status: 401, query: "?key=wrong", want: "refused the credentials (HTTP 401"},
		{status: 403, headers: map[string]string{"X-Key": "wrong"}, want: "refused the credentials (HTTP 403"},
	} {
		r := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(test.status) }))
		r.endpoint.URL, r.endpoint.Headers = r.endpoint.URL+test.query, test.headers
		_, err := r.tryDial()
		if got := wantCause(t, err, events.CauseAuth).Message; !strings.Contains(got, test.want) {
			t.Errorf("got %q, want %q in it", got, test.want)
		}
	}
}

func TestOverloadedServerIsNotDowngraded(t *testing.T) {
	t.Parallel()
	r := newRig(t, way{events.HTTP, mcptest.Both, false})
	r.Intercept(mcpwire.MethodDiscover, mcptest.Times(1, mcptest.Status(503)))
	_, err := r.tryDial()
	wantCause(t, err, events.CauseHTTP)
	equal(t, "protocol", r.dial().Info().Protocol, mcptest.ModernVersion)
	equal(t, "initialize requests", r.Requests(mcpwire.MethodInitialize), 0)
}

func TestDialRecoversWhenTheRememberedApproachNoLongerWorks(t *testing.T) {
	each(t, everyWay, func(t *testing.T, r *rig) {
		r.endpoint.Transport = ""
		for _, stale := range []approach{{events.HTTP, true}, {events.SSE, true}, {events.Stdio, true}, {events.HTTP, false}} {
			r.opts.Memory.remember(stale)
			c := r.dial()
			wantWorking(t, c)
			equal(t, "remembered", r.opts.Memory.recall(), approach{r.transport, r.era == mcptest.Legacy})
		}
	})
}

func TestVersionNegotiation(t *testing.T) {
	t.Parallel()
	unsupported := func(offered string) *mcptest.Reply {
		return &mcptest.Reply{Status: 400, Error: `{"code":-32022,"message":"no","data":{"supported":["` + offered + `"]}}`}
	}
	both := way{events.HTTP, mcptest.Both, false}

	r := newRig(t, both)
	r.endpoint.Protocol = "2025-06-18"
	equal(t, "pinned", r.dial().Info().Protocol, "2025-06-18")
	equal(t, "probes when pinned", r.Requests(mcpwire.MethodDiscover), 0)

	r = newRig(t, both)
	r.Intercept(mcpwire.MethodDiscover, mcptest.Times(1, unsupported(mcptest.ModernVersion)))
	equal(t, "retried with the version offered", r.dial().Info().Protocol, mcptest.ModernVersion)

	r = newRig(t, both)
	r.Answer(mcpwire.MethodDiscover, unsupported(mcptest.LegacyVersion))
	equal(t, "only legacy offered", r.dial().Info().Protocol, mcptest.LegacyVersion)

	equal(t, "the server's choice", rigWith(t, legacyHTTP, mcptest.Options{Version: "2024-11-05"}).dial().Info().Protocol, "2024-11-05")

	r = rigWith(t, legacyHTTP, mcptest.Options{Version: "2099-01-01"})
	_, err := r.tryDial()
	equal(t, err.Error(), strings.Contains(wantCause(t, err, events.CauseProtocol).Message, "2099-01-01"), true)
	equal(t, "sessions left", r.Counts().Sessions, 0)

	r = newRig(t, modernHTTP)
	r.Answer(mcpwire.MethodDiscover, unsupported("2099-01-01"))
	_, err = r.tryDial()
	equal(t, err.Error(), strings.Contains(wantCause(t, err, events.CauseProtocol).Message, "2099-01-01"), true)
}

func TestDialErrorsNameTheirCause(t *testing.T) {
	t.Parallel()
	down, locked := newRig(t, legacyHTTP), newRig(t, legacyHTTP)
	down.Down()
	locked.RequireAuth("Bearer other")
	page := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>hello") }))
	for name, test := range map[string]struct {
		endpoint events.Endpoint
		cause    events.Cause
	}{
		"nothing listens": {down.endpoint, events.CauseUnreachable},
		"credentials":     {locked.endpoint, events.CauseAuth},
		"a web page":      {page.endpoint, events.CauseNotMCP},
		"wrong path":      {serve(t, http.NotFoundHandler()).endpoint, events.CauseHTTP},
		"no TLS there":    {events.Endpoint{URL: strings.Replace(page.endpoint.URL, "http", "https", 1)}, events.CauseTLS},
		"bad CA":          {events.Endpoint{URL: page.endpoint.URL, TLS: &events.TLS{CA: "x"}}, events.CauseTLS},
		"bad URL":         {events.Endpoint{URL: "mcp"}, events.CauseDestination},
		"bad header":      {events.Endpoint{URL: page.endpoint.URL, Headers: map[string]string{"X": "a\nb"}}, events.CauseProtocol},
		"bad version":     {events.Endpoint{URL: page.endpoint.URL, Protocol: "latest"}, events.CauseProtocol},
		"bad transport":   {events.Endpoint{URL: page.endpoint.URL, Transport: "ws"}, events.CauseProtocol},
		"no such command": {events.Endpoint{Command: "toolberth-no-such-command"}, events.CauseNotFound},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := rigFor(t, test.endpoint).tryDial()
			equal(t, "not run", wantCause(t, err, test.cause).NotRun, true)
		})
	}
}

func TestHungOrCancelledDialLeavesNothingBehind(t *testing.T) {
	each(t, []way{legacyHTTP, legacySSE, legacyStdio}, func(t *testing.T, r *rig) {
		gate := r.Hold(mcpwire.MethodInitialize)
		ctx, cancel := context.WithCancel(t.Context())
		failed := make(chan error, 1)
		go func() {
			_, err := r.dialUnder(ctx)
			failed <- err
		}()
		gate.Wait(t, 1)
		cancel()
		equal(t, "is context.Canceled", errors.Is(waittest.Receive(t, failed), context.Canceled), true)

		r.limits.Connect = events.Duration(50 * time.Millisecond)
		_, err := r.tryDial()
		wantCause(t, err, events.CauseTimeout)
		r.Wait(t, func(n mcptest.Counts) bool { return n.Sessions == 0 })
	})
}
