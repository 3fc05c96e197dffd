//go:build unix

package inline

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const fine = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

// rig is a transport, and a server that does with each request what it is told.
type rig struct {
	*Pool
	url                      string
	dials, requests, hangUps atomic.Int32
}

func start(t *testing.T, idleTimeout time.Duration, serve func(net.Conn)) *rig {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{url: "http://" + listener.Addr().String(), Pool: NewPool(&http.Transport{
		DialContext: new(net.Dialer).DialContext, MaxIdleConns: 4, MaxIdleConnsPerHost: 2,
		IdleConnTimeout: idleTimeout, MaxResponseHeaderBytes: 8 << 10,
	})}
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			r.dials.Add(1)
			serving.Go(func() {
				defer r.hangUps.Add(1)
				defer conn.Close()
				reader := bufio.NewReader(conn)
				for req, err := http.ReadRequest(reader); err == nil; req, err = http.ReadRequest(reader) {
					_, _ = io.Copy(io.Discard, req.Body)
					r.requests.Add(1)
					serve(conn)
				}
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		r.CloseIdle()
		serving.Wait() // and so every socket has been closed
	})
	return r
}

func says(text string) func(net.Conn) {
	return func(conn net.Conn) { _, _ = io.WriteString(conn, text) }
}

func post(address, body string) *http.Request {
	req, _ := http.NewRequest(http.MethodPost, address, strings.NewReader(body))
	req.Host = ""
	return req
}

func (r *rig) call(ctx context.Context) (body string, sent bool, err error) {
	resp, err := r.Before(nil).RoundTrip(post(r.url, "{}").WithContext(ctx))
	sent = !errors.As(err, new(interface{ NotSent() }))
	if err != nil {
		return "", sent, err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return string(data), sent, err
}

func TestASocketIsUsedAgainOnlyAfterOneWholeResponse(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		response, body string
		dials          int32
	}{
		"counted":       {fine, "ok", 1},
		"chunked":       {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n", "ok", 1},
		"empty":         {"HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n", "", 1},
		"after a hint":  {"HTTP/1.1 103 Early Hints\r\n\r\n" + fine, "ok", 1},
		"told to close": {"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok", "ok", 3},
		"switched":      {"HTTP/1.1 101 Switching Protocols\r\n\r\n", "", 3},
		"two responses": {fine + strings.Replace(fine, "ok", "no", 1), "ok", 3},
	} {
		r := start(t, time.Hour, says(c.response))
		for range 3 {
			if body, _, err := r.call(t.Context()); err != nil || body != c.body {
				t.Errorf("%s: got %q, %v", name, body, err)
			}
		}
		if r.dials.Load() != c.dials || r.requests.Load() != 3 {
			t.Errorf("%s: %d dials and %d requests, want %d and 3", name, r.dials.Load(), r.requests.Load(), c.dials)
		}
	}
}

func TestASocketThatTheServerClosedOrWroteToWhileIdleIsNotUsed(t *testing.T) {
	t.Parallel()
	for _, spoil := range []func(net.Conn){func(c net.Conn) { _ = c.Close() }, says("HTTP/1.1 408 Request Timeout\r\n\r\n")} {
		served := make(chan net.Conn, 2)
		r := start(t, time.Hour, func(conn net.Conn) { says(fine)(conn); served <- conn })
		if _, _, err := r.call(t.Context()); err != nil {
			t.Fatal(err)
		}
		spoil(<-served)
		waittest.Until(t, "the news to arrive", func() bool { return !r.idle.byHost[post(r.url, "").URL.Host][0].quiet() })
		if body, _, err := r.call(t.Context()); err != nil || body != "ok" || r.dials.Load() != 2 {
			t.Errorf("got %q, %v, after %d dials", body, err, r.dials.Load())
		}
	}
}

func TestAFailedRequestIsNotRepeatedAndSaysWhetherItWasSent(t *testing.T) {
	t.Parallel()
	for name, serve := range map[string]func(net.Conn){
		"cut":           func(conn net.Conn) { _ = conn.Close() },
		"cut in a body": func(conn net.Conn) { says(fine[:len(fine)-1])(conn); _ = conn.Close() },
		"not HTTP":      says("hello\r\n\r\n"),
		"long headers":  says("HTTP/1.1 200 OK\r\nX: " + strings.Repeat("x", 32<<10) + "\r\nContent-Length: 0\r\n\r\n"),
		"endless hints": says(strings.Repeat("HTTP/1.1 103 Early Hints\r\n\r\n", 1000) + fine),
	} {
		r := start(t, time.Hour, serve)
		if _, sent, err := r.call(t.Context()); err == nil || !sent || r.requests.Load() != 1 {
			t.Errorf("%s: error %v, sent %v, %d requests", name, err, sent, r.requests.Load())
		}
	}
	refused := errors.New("refused")
	r := start(t, time.Hour, says(fine))
	r.like.DialContext = func(context.Context, string, string) (net.Conn, error) { return nil, refused }
	if _, sent, err := r.call(t.Context()); !errors.Is(err, refused) || sent {
		t.Errorf("with no socket: error %v, sent %v", err, sent)
	}
}

func TestTheEndOfTheContextClosesTheSocket(t *testing.T) {
	t.Parallel()
	for _, part := range []string{"", fine[:len(fine)-1]} {
		ctx, cancel := context.WithCancel(t.Context())
		r := start(t, time.Hour, func(conn net.Conn) { says(part)(conn); cancel() })
		if _, sent, err := r.call(ctx); !errors.Is(err, context.Canceled) || !sent {
			t.Errorf("after %q: error %v, sent %v", part, err, sent)
		}
		waittest.Until(t, "the hang-up", func() bool { return r.hangUps.Load() == 1 })
		if _, sent, err := r.call(ctx); !errors.Is(err, context.Canceled) || sent {
			t.Errorf("once it has ended: error %v, sent %v", err, sent)
		}
	}
}

func TestIdleSocketsAreBoundedInNumberAndTime(t *testing.T) {
	t.Parallel()
	for timeout, closed := range map[time.Duration]int32{time.Hour: 3, 20 * time.Millisecond: 5} {
		var together, calls sync.WaitGroup
		together.Add(5)
		r := start(t, timeout, func(conn net.Conn) { together.Done(); together.Wait(); says(fine)(conn) })
		for range 5 {
			calls.Go(func() { _, _, _ = r.call(t.Context()) })
		}
		calls.Wait()
		waittest.Until(t, "the spare sockets to close", func() bool { return r.hangUps.Load() == closed })
	}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func TestOnlySmallUnencryptedRequestsWithNoProxyAreTaken(t *testing.T) {
	t.Parallel()
	errPassed := errors.New("passed on")
	next := roundTripFunc(func(*http.Request) (*http.Response, error) { return nil, errPassed })
	ended, cancel := context.WithCancel(t.Context())
	cancel() // so that nothing is dialled
	pool := NewPool(&http.Transport{Proxy: func(req *http.Request) (*url.URL, error) {
		if req.URL.Host == "far.test" {
			return url.Parse("http://proxy.test")
		}
		return nil, nil
	}})
	twoLines, renamed := post("http://near.test", "{}"), post("http://near.test", "{}")
	twoLines.Header["X"], renamed.Host = []string{"a\r\nY: b"}, "other.test"
	for req, want := range map[*http.Request]bool{
		twoLines:                        false,
		renamed:                         false,
		post("http://near.test", "{}"):  true,
		post("https://near.test", "{}"): false,
		post("http://far.test", "{}"):   false,
		post("http://nähe.test", "{}"):  false,
		post("http://near.test", strings.Repeat("x", maxBody+1)): false,
	} {
		_, err := pool.Before(next).RoundTrip(req.WithContext(ended)) //nolint:bodyclose // there is no response
		if taken := !errors.Is(err, errPassed); taken != want {
			t.Errorf("%s with %d bytes: want %v", req.URL, req.ContentLength, want)
		}
	}
}

func TestOnlyARepeatableRequestIsSentAgainWhenAnIdleSocketEnds(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		repeatable bool
		// cut is the request at which the server hangs up, after saying last.
		cut, requests int32
		last          string
	}{
		"repeatable":      {true, 2, 3, ""},
		"a call":          {false, 2, 2, ""},
		"partly answered": {true, 2, 2, "HTTP/1.1 2"},
		"on a new socket": {true, 1, 1, ""},
	} {
		var served atomic.Int32
		r := start(t, time.Hour, func(conn net.Conn) {
			if served.Add(1) != c.cut {
				says(fine)(conn)
				return
			}
			says(c.last)(conn)
			_ = conn.Close()
		})
		if c.cut == 2 {
			if _, _, err := r.call(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		req := post(r.url, "{}").WithContext(t.Context())
		if c.repeatable {
			req.Header["Idempotency-Key"] = nil
		}
		resp, err := r.Before(nil).RoundTrip(req)
		if err == nil {
			_ = resp.Body.Close()
		}
		if got := r.requests.Load(); got != c.requests || (err == nil) != (c.requests > c.cut) {
			t.Errorf("%s: the server got %d requests, want %d; the error is %v", name, got, c.requests, err)
		}
	}
}
