package upstream

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/upstream/wire"
)

const (
	typeJSON   = "application/json"
	typeEvents = "text/event-stream"
	// lingerTime is how long the rest of a body that nobody needs is waited for.
	lingerTime = time.Second
)

// Header values that every request shares and none changes.
var (
	valueJSON   = []string{typeJSON}
	valueEvents = []string{typeEvents}
	valueBoth   = []string{typeJSON + ", " + typeEvents}
)

// web makes the HTTP requests of one connection.
type web struct {
	c    *Conn
	pool *socketPool
	// url moves if the handshake is redirected within its origin.
	url    atomic.Pointer[url.URL]
	header http.Header
	host   string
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
		if !isToken(name) || !fitsHeader(value) {
			return nil, errorf(events.CauseProtocol, "the header %q has a character that HTTP does not allow", c.secrets.quote(name))
		}
		switch name = http.CanonicalHeaderKey(name); name {
		case "Host":
			w.host = value
		case "Idempotency-Key", "X-Idempotency-Key":
			// In its usual spelling, this header lets net/http repeat a POST.
			w.header[strings.ToLower(name)] = []string{value}
		case "Content-Length", "Transfer-Encoding", "Connection", "Upgrade", "Accept-Encoding", headerSession, headerVersion:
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
		r.header[headerVersion] = []string{version}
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
				return nil, w.c.authorizerError(err, 0)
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
		if failed = w.statusError(resp); failed.Cause != events.CauseAuth || auth == nil || retried || r.check {
			return nil, failed
		}
		again, err := auth.Refused(ctx, token, resp.StatusCode, resp.Header)
		if err != nil {
			return nil, w.c.authorizerError(err, resp.StatusCode)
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
		if err == nil && origin(target) != origin(r.url) {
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

// once sends r. net/http repeats a POST only if none of it was written or the
// server says that it took none of it, and then asks for a socket anew; so a
// request may have run exactly when its last try got one.
func (w *web) once(ctx context.Context, r *webRequest) (*http.Response, *Error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	req := (&http.Request{Method: r.method, URL: r.url, Host: w.host, Header: r.header}).WithContext(ctx)
	if r.body != nil {
		req.ContentLength, req.Body = int64(len(r.body)), io.NopCloser(bytes.NewReader(r.body))
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(r.body)), nil }
	}
	resp, err := w.pool.transport.RoundTrip(req)
	if err != nil {
		failed := w.c.networkError(err, connected.Load())
		failed.gone = failed.gone && ctx.Err() == nil
		return nil, failed
	}
	return resp, nil
}

// statusError describes and closes a response that is not a success.
func (w *web) statusError(resp *http.Response) *Error {
	// The status is the news. A body that stalls must not hold it back.
	stop := time.AfterFunc(lingerTime, func() { _ = resp.Body.Close() }).Stop
	body, _ := io.ReadAll(io.LimitReader(resp.Body, envelopeBytes))
	stop()
	_ = resp.Body.Close()

	e := &Error{Cause: events.CauseHTTP, status: resp.StatusCode, RetryAfter: retryAfter(resp.Header.Get("Retry-After"), time.Now())}
	switch e.status {
	case http.StatusUnauthorized, http.StatusForbidden:
		e.Cause, e.NotRun = events.CauseAuth, true
	case http.StatusRequestEntityTooLarge, http.StatusTooManyRequests:
		e.NotRun = true
	}
	if !(wire.Frame{Data: body}).Messages(func(m wire.Message) {
		if m.Error == nil || m.Flaw != wire.Sound {
			return
		}
		inner := w.c.serverError(m.Error)
		e.said, e.code = inner.said, inner.code
		if !e.NotRun && !e.transient() && (m.ID != nil || e.status < 500) {
			e.Server = inner.Server
		}
	}) && mediaType(resp) != "text/html" {
		e.said = w.c.secrets.quote(rawText(body))
	}
	e.Message = strings.TrimSpace(fmt.Sprintf("HTTP %d %s", e.status, http.StatusText(e.status)))
	if e.said != "" {
		e.Message += ": " + e.said
	}
	if e.Cause == events.CauseAuth {
		e.Message = "the server refused the credentials (" + e.Message + ")"
	}
	return e
}

// rawText returns the message in a JSON error body, or else the body.
func rawText(body []byte) string {
	if rawjson.Check(body) == nil {
		if message := rawjson.View(body).Get("error.message").Str; message != "" {
			return message
		}
	}
	return string(body)
}

func mediaType(resp *http.Response) string {
	media, _, _ := strings.Cut(resp.Header.Get("Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(media))
}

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
	if mediaType(resp) != typeEvents {
		_ = resp.Body.Close()
		return nil, w.notMCP(resp)
	}
	return resp.Body, nil
}

func (w *web) notMCP(resp *http.Response) *Error {
	return errorf(events.CauseNotMCP, "the answer (HTTP %d, content type %q) is not MCP; check the URL's path",
		resp.StatusCode, w.c.secrets.quote(mediaType(resp)))
}
