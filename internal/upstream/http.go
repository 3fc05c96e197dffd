package upstream

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
)

const (
	// lingerTime is how long the rest of a body that nobody needs is waited for.
	lingerTime = time.Second
)

// Header values that every request shares and none changes.
var (
	valueJSON   = []string{mcpwire.TypeJSON}
	valueEvents = []string{mcpwire.TypeEvents}
	valueBoth   = []string{mcpwire.TypeJSON + ", " + mcpwire.TypeEvents}
)

// web makes the HTTP requests of one connection.
type web struct {
	c    *Conn
	pool *socketPool
	// url moves if the handshake is redirected within its origin.
	url    atomic.Pointer[url.URL]
	header http.Header
	host   string
	// http2 says whether the latest response came over HTTP/2.
	http2 atomic.Bool
}

// webRequest is one request; see exchange for the flags.
type webRequest struct {
	method                       string
	url                          *url.URL
	header                       http.Header
	body                         []byte
	repeatable, handshake, check bool
}

func (c *Conn) newWeb() (*web, *Error) {
	u, err := url.Parse(c.endpoint.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errorf(events.CauseDestination, "the server's URL is not a valid http:// or https:// URL")
	}
	w := &web{c: c, header: http.Header{"User-Agent": {strings.TrimSuffix("toolberth/"+c.opts.Version, "/")}}}
	if u.User != nil {
		password, _ := u.User.Password()
		w.header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
		u.User = nil
	}
	w.url.Store(u)
	for name, value := range c.endpoint.Headers {
		if !mcpwire.IsHeaderName(name) || !mcpwire.IsHeaderValue(value) {
			return nil, errorf(events.CauseProtocol, "the header %q has a character that HTTP does not allow", c.secrets.quote(name))
		}
		switch name = http.CanonicalHeaderKey(name); name {
		case "Host":
			w.host = value
		case "Idempotency-Key", "X-Idempotency-Key":
			// In its usual spelling, this header lets net/http repeat a POST.
			w.header[strings.ToLower(name)] = []string{value}
		case "Content-Length", "Transfer-Encoding", "Connection", "Upgrade", "Accept-Encoding", mcpwire.HeaderSession, mcpwire.HeaderVersion:
		default:
			w.header[name] = []string{value}
		}
	}
	var failed *Error
	if w.pool, failed = acquirePool(&c.endpoint, c.opts.Guard); failed != nil {
		return nil, failed
	}
	return w, nil
}

func (w *web) newRequest(method string, body []byte) *webRequest {
	r := &webRequest{method: method, url: w.url.Load(), header: make(http.Header, 8), body: body}
	maps.Copy(r.header, w.header)
	r.header["Accept"] = valueEvents
	if body != nil {
		r.header["Accept"], r.header["Content-Type"] = valueBoth, valueJSON
	}
	if version := w.c.dialect.Load().version; version != "" {
		r.header[mcpwire.HeaderVersion] = []string{version}
	}
	return r
}

// scope returns the context for a request, which ends with ctx or the connection.
// After detach only end and the connection end it, so that the rest of a body can
// be read, and its socket reused, when the caller has gone.
func (w *web) scope(ctx context.Context) (scoped context.Context, end context.CancelFunc, detach func() bool) {
	scoped, end = context.WithCancel(w.c.life)
	return scoped, end, context.AfterFunc(ctx, end)
}

// linger reads a body to its end in the background, and then calls end.
func (w *web) linger(body io.ReadCloser, end context.CancelFunc) {
	finish := func() {
		_ = body.Close()
		end()
	}
	if body == http.NoBody || !w.c.errand(func() {
		defer time.AfterFunc(lingerTime, end).Stop()
		_, _ = io.CopyN(io.Discard, body, envelopeBytes) // only the socket is at stake
		finish()
	}) {
		finish()
	}
}

// do sends r, with a token if there is an Authorizer, and returns a 2xx response.
func (w *web) do(ctx context.Context, r *webRequest) (*http.Response, *Error) {
	auth := w.c.opts.Auth
	for retried := false; ; retried = true {
		var token string
		if auth != nil {
			var err error
			if token, err = auth.Token(ctx); err != nil {
				return nil, w.c.authorizerError(ctx, err, 0)
			}
			if token != "" {
				w.c.secrets.addToken(token)
				r.header["Authorization"] = []string{"Bearer " + token}
			}
		}
		resp, failed := w.follow(ctx, r)
		if failed != nil || resp.StatusCode/100 == 2 {
			return resp, failed
		}
		if failed = w.statusError(r, resp); failed.Cause != events.CauseAuth || auth == nil || retried || r.check {
			return nil, failed
		}
		again, err := auth.Refused(ctx, token, resp.StatusCode, resp.Header)
		if err != nil {
			return nil, w.c.authorizerError(ctx, err, resp.StatusCode)
		}
		if !again {
			return nil, failed
		}
		r.header = r.header.Clone() // the transport may still be reading the old one
	}
}

// follow sends r and follows redirects within the origin. Only 307 and 308 say
// that a request was not acted on, so a call follows no other.
func (w *web) follow(ctx context.Context, r *webRequest) (*http.Response, *Error) {
	for hops := 0; ; hops++ {
		resp, failed := w.once(ctx, r)
		if failed != nil || resp.StatusCode/100 != 3 {
			return resp, failed
		}
		target, err := resp.Location()
		untouched := resp.StatusCode == http.StatusTemporaryRedirect || resp.StatusCode == http.StatusPermanentRedirect
		if err == nil && mcpwire.Origin(target) != mcpwire.Origin(r.url) {
			_ = resp.Body.Close()
			return nil, foreignOrigin("redirects to", target).unsent(untouched || r.repeatable)
		}
		if err != nil || hops == maxRedirects || !untouched && !r.repeatable {
			return resp, nil
		}
		_ = resp.Body.Close()
		if r.url = target; r.handshake {
			w.url.Store(target)
		}
	}
}

// once sends r so that it arrives at most once. It is sent again only if none of
// it was written or the server says that it took none of it, so it may have run
// exactly when its last try got a socket.
func (w *web) once(ctx context.Context, r *webRequest) (*http.Response, *Error) {
	if req := w.build(r); w.pool.inline.Takes(req) {
		send := w.pool.inline.Send
		if r.repeatable {
			req.GetBody = func() (io.ReadCloser, error) { return w.build(r).Body, nil }
			send = w.pool.inline.SendRepeatable
		}
		resp, sent, err := send(ctx, req)
		if err != nil {
			return nil, w.sendError(ctx, err, sent)
		}
		return resp, nil
	}
	var connected, multiplexed atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) },
		GotConn: func(info httptrace.GotConnInfo) {
			connected.Store(true)
			secure, ok := info.Conn.(*tls.Conn)
			multiplexed.Store(ok && secure.ConnectionState().NegotiatedProtocol == "h2")
		},
	})
	for tries := 1; ; tries++ {
		req := w.build(r).WithContext(ctx)
		// Given GetBody, net/http also repeats an HTTP/2 request that was reset with
		// PROTOCOL_ERROR, which proves nothing. Without it, it says why it would have.
		if r.body != nil && (r.repeatable || !w.http2.Load()) {
			req.GetBody = func() (io.ReadCloser, error) {
				if multiplexed.Load() && !r.repeatable {
					return nil, errors.New("the server reset the request")
				}
				return io.NopCloser(bytes.NewReader(r.body)), nil
			}
		}
		resp, err := w.pool.transport.RoundTrip(req)
		if err == nil {
			w.http2.Store(resp.ProtoMajor == 2)
			return resp, nil
		}
		untaken := untakenStream.MatchString(err.Error())
		if untaken && tries < 3 {
			continue
		}
		failed := w.sendError(ctx, err, connected.Load())
		failed.NotRun = failed.NotRun || untaken
		return nil, failed
	}
}

func (w *web) build(r *webRequest) *http.Request {
	req := &http.Request{Method: r.method, URL: r.url, Host: w.host, Header: r.header}
	if r.body != nil {
		req.ContentLength, req.Body = int64(len(r.body)), io.NopCloser(bytes.NewReader(r.body))
	}
	return req
}

func (w *web) sendError(ctx context.Context, err error, connected bool) *Error {
	failed := w.c.networkError(err, connected)
	failed.gone = failed.gone && ctx.Err() == nil
	return failed
}

// untakenStream matches net/http's words for a request that an HTTP/2 server says
// it did not process. If they change, such a call is only reported as unknown.
var untakenStream = regexp.MustCompile(`^http2: Transport: cannot retry err \[.*(graceful shutdown GOAWAY|REFUSED_STREAM|conn not usable)`)

// post delivers a message whose answer, if any, does not come in the response.
func (w *web) post(ctx context.Context, r *webRequest) *Error {
	scoped, end, detach := w.scope(ctx)
	defer detach()
	resp, err := w.do(scoped, r) //nolint:bodyclose // linger closes it
	if err != nil {
		end()
		return err
	}
	w.linger(resp.Body, end)
	return nil
}

// openEvents sends a GET whose response must be an event stream.
func (w *web) openEvents(ctx context.Context, r *webRequest) (io.ReadCloser, *Error) {
	r.repeatable = true
	resp, err := w.do(ctx, r)
	if err != nil {
		return nil, err
	}
	if mcpwire.MediaType(resp.Header) != mcpwire.TypeEvents {
		_ = resp.Body.Close()
		return nil, w.notMCP(resp)
	}
	return resp.Body, nil
}
