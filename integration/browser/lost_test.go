//go:build browser

package browser_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// lossyProxy stands before a gateway, and can mishandle the page's next action.
type lossyProxy struct {
	url     string
	gateway http.Handler
	next    atomic.Pointer[http.HandlerFunc]
	// blind refuses what the page asks about receipts.
	blind atomic.Bool
}

func startLossyProxy(t *testing.T, gateway string) *lossyProxy {
	t.Helper()
	target, err := url.Parse(gateway)
	if err != nil {
		t.Fatal(err)
	}
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorLog = log.New(io.Discard, "", 0) // the page drops streams all the time
	proxy := &lossyProxy{gateway: forward}
	web := httptest.NewServer(proxy)
	t.Cleanup(func() { _ = web.Config.Close() }) // its own Close would wait for streams
	proxy.url = web.URL
	return proxy
}

func (l *lossyProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if l.blind.Load() && strings.HasSuffix(r.URL.Path, "/receipt") {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	if r.Method == http.MethodPost {
		if mishandle := l.next.Swap(nil); mishandle != nil {
			(*mishandle)(w, r)
			return
		}
	}
	l.gateway.ServeHTTP(w, r)
}

func (l *lossyProxy) onNext(mishandle http.HandlerFunc) { l.next.Store(&mishandle) }

func (l *lossyProxy) delayNext(wait func()) {
	l.onNext(func(w http.ResponseWriter, r *http.Request) {
		wait()
		l.gateway.ServeHTTP(w, r)
	})
}

// cutNext breaks the connection in place of the answer, upon which Chromium may send the request again.
func (l *lossyProxy) cutNext() {
	l.onNext(func(_ http.ResponseWriter, r *http.Request) {
		l.gateway.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	})
}

// failNext answers with an error of its own, whether or not it has delivered the request.
func (l *lossyProxy) failNext(deliver bool) {
	l.onNext(func(w http.ResponseWriter, r *http.Request) {
		if deliver {
			l.gateway.ServeHTTP(httptest.NewRecorder(), r)
		}
		w.WriteHeader(http.StatusGatewayTimeout)
	})
}

func lostCall(p *page, up *mcptest.Server, proxy *lossyProxy) {
	up.SetTools(mcptest.Tools("pay")...)
	defer up.Answer("tools/call", mcptest.Text("paid"))()
	p.goTo("#/server?name=plain&tool=pay")
	p.shows("#tool-name", "pay")
	before := up.Requests("tools/call")
	proxy.blind.Store(true)
	proxy.cutNext()
	p.click("#call")
	p.shows("#result", "Outcome unknown")
	proxy.blind.Store(false)
	p.shows("#result pre", "paid")
	if ran := up.Requests("tools/call") - before; ran != 1 {
		p.t.Errorf("one click ran the tool %d times", ran)
	}
}

func lostActions(p *page, up *mcptest.Server, proxy *lossyProxy) {
	p.goTo("#/server?name=guarded")
	up.SetTools(mcptest.Tools("echo", "first")...)
	p.shows(".review", "first")
	proxy.failNext(false)
	p.click("#approve")
	p.shows(".outcome .warn", "The outcome of the approval is unknown")
	proxy.cutNext()
	p.click("#approve")
	p.shows(".outcome .good", "Approved")
	p.shows(".list", "first")

	proxy.failNext(true)
	p.click("#reconnect")
	p.shows(".outcome .good", "Reconnected: 2 tools")
	up.SetTools(mcptest.Tools("echo", "first", "second")...)
	p.shows(".review", "second")
	p.lacks(".outcome .notice")

	heal := up.Answer("tools/list", mcptest.Fail(-32603, "the index is on fire"))
	proxy.failNext(true)
	p.click("#refresh")
	p.shows(".outcome .bad", "the index is on fire")
	p.shows("#trouble", "")
	heal()
	p.lacks("#trouble")
	p.lacks(".outcome .notice")
}

func lostDecision(p *page, box *harness.Box, proxy *lossyProxy) {
	box.Must("call", "--task", "ruled", "echo", "{}")
	p.goTo("#/approvals")
	p.shows("#allow", "")
	proxy.failNext(false)
	p.click("#allow")
	p.shows(".approval .warn", "unknown")
	p.shows(".approval .warn", "still waiting")
	proxy.cutNext()
	p.click("#allow")
	p.shows("#decided", "Allowed by ops")
	p.lacks(".approval :is(.warn, .bad)")

	withdrawn := strings.TrimSpace(box.Must("call", "--task", "ruled", "echo", "{}"))
	p.goTo("#/approvals?id=" + withdrawn)
	proxy.failNext(false)
	p.click("#allow")
	p.shows(".approval .warn", "still waiting")
	box.Must("tasks", "cancel", withdrawn)
	p.shows(".approval", "was withdrawn, and did not run")
	p.lacks("#allow")
}
