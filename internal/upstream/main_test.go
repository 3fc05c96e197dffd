package upstream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestMain(m *testing.M) {
	mcptest.Main()
	serveBenchmark()
	waittest.Overlap()
	goleak.VerifyTestMain(m)
}

const patience = waittest.Patience

// way is a transport in an era.
type way struct {
	transport  events.Transport
	era        mcptest.Era
	sseReplies bool
}

var (
	legacyHTTP  = way{events.HTTP, mcptest.Legacy, false}
	modernHTTP  = way{events.HTTP, mcptest.Modern, false}
	legacySSE   = way{events.SSE, mcptest.Legacy, false}
	legacyStdio = way{events.Stdio, mcptest.Legacy, false}
	modernStdio = way{events.Stdio, mcptest.Modern, false}
	everyWay    = []way{
		legacyHTTP, modernHTTP, {events.HTTP, mcptest.Legacy, true}, {events.HTTP, mcptest.Modern, true},
		legacySSE, legacyStdio, modernStdio,
	}
)

func each(t *testing.T, ways []way, test func(*testing.T, *rig)) {
	t.Parallel()
	for _, w := range ways {
		name := fmt.Sprintf("%s %s", w.era, w.transport)
		if w.sseReplies {
			name += " streamed"
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newRig(t, w))
		})
	}
}

// rig is a server, and what is needed to dial it.
type rig struct {
	*mcptest.Server
	way
	t         testing.TB
	endpoint  events.Endpoint
	limits    events.Limits
	opts      Options
	changes   chan struct{}
	resources chan string
}

func newRig(t testing.TB, w way) *rig { return rigWith(t, w, mcptest.Options{}) }

func rigWith(t testing.TB, w way, o mcptest.Options) *rig {
	o.Era, o.SSEReplies, o.Tools = w.era, w.sseReplies, mcptest.Builtins()
	s := mcptest.Start(t, o)
	r := rigFor(t, s.Endpoint(w.transport))
	r.Server, r.way = s, w
	return r
}

func rigFor(t testing.TB, e events.Endpoint) *rig {
	r := &rig{t: t, endpoint: e, changes: make(chan struct{}, 100), resources: make(chan string, 100)}
	// The probe must not time out on a loaded machine unless a test wants it to.
	r.limits = events.Limits{Probe: events.Duration(patience), BackoffMin: events.Duration(time.Millisecond)}
	r.opts = Options{
		Memory:     new(Memory),
		OnChange:   func() { offer(r.changes, struct{}{}) },
		OnResource: func(uri string, _ []byte) { offer(r.resources, uri) },
	}
	return r
}

// front puts a handler of the test's own in front of a server.
func front(t testing.TB, w way, handle func(w http.ResponseWriter, req *http.Request, next http.Handler)) *rig {
	s := mcptest.New(mcptest.Options{Era: w.era, SSEReplies: w.sseReplies, Tools: mcptest.Builtins()})
	r := serve(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { handle(w, req, s) }))
	r.Server, r.way = s, w
	return r
}

func serve(t testing.TB, h http.Handler) *rig {
	s := httptest.NewServer(h)
	t.Cleanup(s.Close)
	return rigFor(t, events.Endpoint{URL: s.URL + "/mcp"})
}

func (r *rig) tryDial() (*Conn, error) { return r.dialUnder(r.t.Context()) }

func (r *rig) dialUnder(ctx context.Context) (*Conn, error) {
	opts := r.opts
	opts.Limits = (&events.Spec{Endpoint: r.endpoint, Limits: r.limits}).EffectiveLimits
	endpoint := r.endpoint
	endpoint.Env = maps.Clone(endpoint.Env) // tests change it between dials
	c, err := Dial(ctx, endpoint, opts)
	if err == nil {
		r.t.Cleanup(func() { _ = c.Close() })
	}
	return c, err
}

func (r *rig) dial() *Conn {
	r.t.Helper()
	c, err := r.tryDial()
	if err != nil {
		r.t.Fatalf("dial: %v", err)
	}
	return c
}

// dialStreaming waits for the change stream, which Dial does only briefly.
func (r *rig) dialStreaming() *Conn {
	r.t.Helper()
	c := r.dial()
	if !c.Info().Streaming {
		waittest.Receive(r.t, r.changes)
	}
	return c
}

func offer[T any](ch chan T, v T) {
	select {
	case ch <- v:
	default:
	}
}

func tool(name, arguments string) Request {
	return Request{Method: "tools/call", Name: name, Params: []byte(`{"name":` + rawjson.Quote(name) + `,"arguments":` + arguments + `}`)}
}

// text makes a call that must succeed, and returns the text of its result.
func text(t testing.TB, c *Conn, r Request) string {
	t.Helper()
	result, err := c.Call(t.Context(), r)
	if err != nil {
		t.Fatalf("%s: %v", r.Name, err)
	}
	return gjson.GetBytes(result.JSON, "content.0.text").Str
}

// background makes a call whose outcome is read later.
func background(ctx context.Context, c *Conn, r Request) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := c.Call(ctx, r)
		done <- err
	}()
	return done
}

func wantCause(t testing.TB, err error, cause events.Cause) Error {
	t.Helper()
	var e *Error
	if !errors.As(err, &e) || e.Cause != cause {
		t.Fatalf("got error %#v, want cause %s", err, cause)
	}
	return *e
}

func wantWorking(t testing.TB, c *Conn) {
	t.Helper()
	if got := text(t, c, tool("echo", `{"ok":1}`)); got != `{"ok":1}` || c.Err() != nil {
		t.Fatalf("echo gave %q, and the connection's error is %v", got, c.Err())
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func mustList(t testing.TB, c *Conn) *events.Catalog {
	t.Helper()
	l, err := c.List(t.Context())
	if err != nil {
		t.Fatalf("list: %v", err)
	}
	return l.Catalog
}
