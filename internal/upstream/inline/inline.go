// Package inline is an [http.RoundTripper] that makes small, unencrypted HTTP/1.1
// requests on the caller's own goroutine. An [http.Transport] hands each to a writing
// and a reading goroutine, and to a server nearby, waking those takes longer than all
// else that a gateway does. Responses are still parsed by net/http.
package inline

import (
	"bufio"
	"context"
	"errors"
	"math"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/toolberth/toolberth/internal/upstream/batch"
)

// maxBody is what a socket takes without its peer reading. With more, a server's
// early refusal would have to be read during the write.
const maxBody = 16 << 10

var errLongHead = errors.New("the server's response headers are too long")

// Pool has the sockets of inline requests.
type Pool struct {
	like *http.Transport
	idle idleSockets
}

// NewPool returns a pool that dials, and keeps sockets, as t does.
func NewPool(t *http.Transport) *Pool {
	return &Pool{like: t, idle: idleSockets{most: t.MaxIdleConns, mostEach: t.MaxIdleConnsPerHost, timeout: t.IdleConnTimeout}}
}

// Before returns a RoundTripper that makes the requests it can, and hands the others
// to next. Header names must be valid, and not those that frame a message.
//
// It sends a request once and never again, unless that has net/http's mark of one
// that does no harm twice: the header Idempotency-Key with a nil value. If the server
// cannot have had any of a request, the error has a method NotSent.
func (p *Pool) Before(next http.RoundTripper) http.RoundTripper { return &transport{p, next} }

type transport struct {
	pool *Pool
	next http.RoundTripper
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if !t.pool.takes(req) {
		return t.next.RoundTrip(req)
	}
	return t.pool.send(req)
}

type notSentError struct{ error }

func (notSentError) NotSent()        {}
func (e notSentError) Unwrap() error { return e.error }

// takes reports whether a request can be written as it stands. Any other is for
// net/http to encode or refuse.
func (p *Pool) takes(req *http.Request) bool {
	if !canPeek || req.URL.Scheme != "http" || req.ContentLength <= 0 && req.Body != nil || req.ContentLength > maxBody || req.Host != "" {
		return false
	}
	if !printable(req.URL.Host) || strings.Contains(req.URL.Host, "%") || !printable(req.URL.RawQuery) {
		return false
	}
	for _, values := range req.Header {
		for _, value := range values {
			if !printable(value) {
				return false
			}
		}
	}
	if p.like.Proxy == nil {
		return true
	}
	proxy, err := p.like.Proxy(req)
	return proxy == nil && err == nil
}

func printable(text string) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}

// CloseIdle closes the sockets that are not in use, and the others after it.
func (p *Pool) CloseIdle() { p.idle.closeAll() }

// send makes a request. If a socket that was idle ends without a byte of answer, the
// server may just have been closing it, and a repeatable request gets a new one.
func (p *Pool) send(req *http.Request) (*http.Response, error) {
	s := p.idle.take(req.URL.Host)
	resp, err := p.sendOn(s, req)
	if err == nil || s == nil || !repeatable(req) || req.Context().Err() != nil || s.allowance < p.like.MaxResponseHeaderBytes {
		return resp, err
	}
	again := *req
	if req.Body != nil {
		if again.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
	return p.sendOn(nil, &again)
}

func repeatable(req *http.Request) bool {
	values, marked := req.Header["Idempotency-Key"]
	return marked && values == nil && (req.Body == nil || req.GetBody != nil)
}

// sendOn dials if it is given no socket. The end of the request's context closes the
// socket, until the response's body has been read.
func (p *Pool) sendOn(s *socket, req *http.Request) (resp *http.Response, err error) {
	if req.Body != nil {
		defer req.Body.Close()
	}
	ctx := req.Context()
	if ctx.Err() != nil {
		if s != nil {
			p.idle.put(s)
		}
		return nil, notSentError{context.Cause(ctx)}
	}
	if s == nil {
		if s, err = p.dial(ctx, req); err != nil {
			return nil, notSentError{err}
		}
	}
	b := &body{ctx: ctx, socket: s, idle: &p.idle, detach: context.AfterFunc(ctx, s.close)}
	s.written, s.allowance = 0, p.like.MaxResponseHeaderBytes
	b.reader = readers.Get().(*bufio.Reader)
	b.reader.Reset(s)
	if err = s.send(req); err == nil {
		resp, err = finalResponse(b.reader, req)
	}
	if err != nil {
		_ = b.Close()
		if s.written == 0 {
			return nil, notSentError{b.explain(err)}
		}
		return nil, b.explain(err)
	}
	s.allowance = math.MaxInt64
	b.content, b.reusable = resp.Body, !resp.Close && resp.StatusCode != http.StatusSwitchingProtocols
	if resp.Body == http.NoBody {
		b.finish()
	} else {
		resp.Body = b
	}
	return resp, nil
}

func (p *Pool) dial(ctx context.Context, req *http.Request) (*socket, error) {
	address := req.URL.Host
	if req.URL.Port() == "" {
		address = net.JoinHostPort(req.URL.Hostname(), "80")
	}
	conn, err := p.like.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	if batched, ok := conn.(*batch.Conn); ok { // it has one request at a time, and counts its bytes
		conn = batched.Conn
	}
	return &socket{conn: conn, host: req.URL.Host, quiet: peeker(conn)}, nil
}

// finalResponse skips informational responses, which count toward the headers' limit.
func finalResponse(r *bufio.Reader, req *http.Request) (*http.Response, error) {
	for {
		resp, err := http.ReadResponse(r, req)
		if err != nil || resp.StatusCode/100 != 1 || resp.StatusCode == http.StatusSwitchingProtocols {
			return resp, err
		}
	}
}

// An idle socket holds no buffers.
var (
	readers = sync.Pool{New: func() any { return bufio.NewReader(nil) }}
	writers = sync.Pool{New: func() any { return bufio.NewWriter(nil) }}
)
