package harness

import (
	"bytes"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
)

// Balancer is a round-robin proxy over gateways. It knows nothing of sessions: each
// request goes to the next gateway, or the one after if that takes no connection.
type Balancer struct {
	URL string

	box       *Box
	args      []string
	transport http.Transport

	mu       sync.Mutex
	gateways []*Process
	turn     int
}

// Balancer starts n gateways with those flags, and a proxy in front of them.
func (b *Box) Balancer(n int, args ...string) *Balancer {
	b.tb.Helper()
	lb := &Balancer{box: b, args: args}
	for range n {
		lb.gateways = append(lb.gateways, b.Start(append([]string{"gateway", "--listen", freePort}, args...)...))
	}
	for _, gateway := range lb.gateways {
		gateway.AwaitReady()
	}
	web := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(*httputil.ProxyRequest) {}, Transport: lb, FlushInterval: -1,
		ErrorLog: log.New(io.Discard, "", 0), // gateways are killed on purpose
	})
	b.tb.Cleanup(func() {
		_ = web.Config.Close() // its own Close would wait for streams
		lb.transport.CloseIdleConnections()
	})
	lb.URL = web.URL
	return lb
}

// Gateways returns the gateways that take turns now.
func (lb *Balancer) Gateways() []*Process {
	lb.mu.Lock()
	defer lb.mu.Unlock()
	return slices.Clone(lb.gateways)
}

// Replace ends the oldest gateway with end, such as [Process.Kill] or [Process.Stop], and
// starts another. The proxy is not told of the end.
func (lb *Balancer) Replace(end func(*Process)) {
	lb.box.tb.Helper()
	end(lb.Gateways()[0])
	next := lb.box.Gateway(lb.args...)
	lb.mu.Lock()
	defer lb.mu.Unlock()
	lb.gateways = append(lb.gateways[1:], next)
}

// RoundTrip sends a request to the next gateway. Of those that may have arrived, it repeats
// only a GET that got no answer at all, as nginx does.
func (lb *Balancer) RoundTrip(req *http.Request) (resp *http.Response, err error) {
	var body []byte
	if req.Body != nil {
		if body, err = io.ReadAll(req.Body); err != nil {
			return nil, err
		}
	}
	lb.mu.Lock()
	lb.turn = (lb.turn + 1) % len(lb.gateways)
	first, n := lb.turn, len(lb.gateways)
	lb.mu.Unlock()
	// A GET may wait at each gateway until that is killed, so the second round is for their replacements.
	for i := range 2 * n {
		to, _ := url.Parse(lb.Gateways()[(first+i)%n].URL) // the gateway's own words
		try := req.Clone(req.Context())
		try.URL.Scheme, try.URL.Host = to.Scheme, to.Host
		if len(body) > 0 {
			try.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
			try.Body, _ = try.GetBody()
		}
		resp, err = lb.transport.RoundTrip(try)
		failure, ok := errors.AsType[*net.OpError](err)
		unsent := ok && failure.Op == "dial"
		if err == nil || !unsent && req.Method != http.MethodGet {
			break
		}
	}
	return resp, err
}
