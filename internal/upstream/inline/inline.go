// Package inline makes small, unencrypted HTTP/1.1 requests on the caller's own
// goroutine. An [http.Transport] hands each to a writing and a reading goroutine,
// and to a server nearby, waking those takes longer than all else that a gateway
// does. Responses are still parsed by net/http.
package inline

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
)

// maxBody is what a socket takes without its peer reading. With more, a server's
// early refusal would have to be read during the write.
const maxBody = 16 << 10

var errLongHead = errors.New("the server's response headers are too long")

// Transport stands beside an [http.Transport], and has its dialer and its limits.
type Transport struct {
	like *http.Transport
	idle idleSockets
}

// Beside returns a transport that dials, and keeps sockets, as t does.
func Beside(t *http.Transport) *Transport {
	return &Transport{like: t, idle: idleSockets{most: t.MaxIdleConns, mostEach: t.MaxIdleConnsPerHost, timeout: t.IdleConnTimeout}}
}

// Takes reports whether a request is one for Send, which writes it as it stands.
// Any other is for net/http to encode or refuse. Header names must be valid, and
// not those that frame a message.
func (t *Transport) Takes(req *http.Request) bool {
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
	if t.like.Proxy == nil {
		return true
	}
	proxy, err := t.like.Proxy(req)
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
func (t *Transport) CloseIdle() { t.idle.closeAll() }

// Send sends a request once, never again, and returns the response. With an error,
// sent is false if the server cannot have had any of it. The end of ctx closes the
// socket, until the body has been read.
func (t *Transport) Send(ctx context.Context, req *http.Request) (resp *http.Response, sent bool, err error) {
	return t.sendOn(ctx, t.idle.take(req.URL.Host), req)
}

// SendRepeatable is Send for a request that does no harm twice. If a socket that was
// idle ends without a byte of answer, the server may just have been closing it, and
// the request is sent again on a new one, with a body from its GetBody.
func (t *Transport) SendRepeatable(ctx context.Context, req *http.Request) (resp *http.Response, sent bool, err error) {
	s := t.idle.take(req.URL.Host)
	resp, sent, err = t.sendOn(ctx, s, req)
	if err == nil || s == nil || ctx.Err() != nil || s.allowance < t.like.MaxResponseHeaderBytes {
		return resp, sent, err
	}
	if req.Body != nil {
		if req.Body, err = req.GetBody(); err != nil {
			return nil, sent, err
		}
	}
	return t.sendOn(ctx, nil, req)
}

// sendOn dials if it is given no socket.
func (t *Transport) sendOn(ctx context.Context, s *socket, req *http.Request) (resp *http.Response, sent bool, err error) {
	if ctx.Err() != nil {
		if s != nil {
			t.idle.put(s)
		}
		return nil, false, context.Cause(ctx)
	}
	if s == nil {
		if s, err = t.dial(ctx, req); err != nil {
			return nil, false, err
		}
	}
	b := &body{ctx: ctx, socket: s, idle: &t.idle, detach: context.AfterFunc(ctx, s.close)}
	s.written, s.allowance = 0, t.like.MaxResponseHeaderBytes
	b.reader = readers.Get().(*bufio.Reader)
	b.reader.Reset(s)
	if err = s.send(req); err == nil {
		resp, err = finalResponse(b.reader, req)
	}
	if err != nil {
		_ = b.Close()
		return nil, s.written > 0, b.explain(err)
	}
	s.allowance = math.MaxInt64
	b.content, b.reusable = resp.Body, !resp.Close && resp.StatusCode != http.StatusSwitchingProtocols
	if resp.Body == http.NoBody {
		b.finish()
	} else {
		resp.Body = b
	}
	return resp, true, nil
}

func (t *Transport) dial(ctx context.Context, req *http.Request) (*socket, error) {
	address := req.URL.Host
	if req.URL.Port() == "" {
		address = net.JoinHostPort(req.URL.Hostname(), "80")
	}
	conn, err := t.like.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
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

// body is a response's body, which has the socket until its end or until Close.
// Close may be called during a Read, to interrupt it.
type body struct {
	ctx      context.Context
	socket   *socket
	idle     *idleSockets
	detach   func() bool
	reader   *bufio.Reader
	content  io.Reader // nil after its end
	reusable bool
	released atomic.Bool
}

func (b *body) Read(p []byte) (int, error) {
	if b.content == nil {
		return 0, io.EOF
	}
	n, err := b.content.Read(p)
	if err == io.EOF { //nolint:errorlint // a reader ends with this very value
		b.finish()
	} else if err != nil {
		_ = b.Close()
		err = b.explain(err)
	}
	return n, err
}

// finish keeps the socket, if the response was all that came on it.
func (b *body) finish() {
	reusable := b.reusable && b.reader.Buffered() == 0
	b.reader.Reset(nil)
	readers.Put(b.reader)
	if b.content = nil; b.released.Swap(true) {
		return
	}
	if b.detach() && reusable {
		b.idle.put(b.socket)
	} else {
		b.socket.close()
	}
}

func (b *body) Close() error {
	if !b.released.Swap(true) {
		b.detach()
		b.socket.close()
	}
	return nil
}

// explain gives the reason for a closed socket, if that was the context.
func (b *body) explain(err error) error {
	if b.ctx.Err() != nil {
		return context.Cause(b.ctx)
	}
	return err
}
