package upstream

import (
	"bytes"
	"context"
	"encoding/base64"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/mcpwire/loop"
	"github.com/toolberth/toolberth/internal/redact"
	"github.com/toolberth/toolberth/internal/upstream/coding"
	"github.com/toolberth/toolberth/internal/upstream/sockets"
)

const (
	// drainWait is how long the rest of a body that nobody needs is waited for.
	drainWait = time.Second
)

// Header values that every request shares and none changes.
var (
	valueJSON   = []string{mcpwire.TypeJSON}
	valueEvents = []string{mcpwire.TypeEvents}
	valueBoth   = []string{mcpwire.TypeJSON + ", " + mcpwire.TypeEvents}
)

// httpClient makes the HTTP requests of one connection.
type httpClient struct {
	life     *lifetime
	protocol *protocol
	secrets  *redact.Secrets
	auth     Authorizer
	route    *sockets.Route
	cookies  cookies

	// url moves if the handshake is redirected within its origin.
	url    atomic.Pointer[url.URL]
	header http.Header
	host   string
	fleet  string // as in Options
	// hasOwnHeaders says that the endpoint has headers, any of which may be a credential.
	hasOwnHeaders bool
}

// httpRequest is one request; see exchange for the flags.
type httpRequest struct {
	method                           string
	url                              *url.URL
	header                           http.Header
	body                             []byte
	pieces                           *mcpwire.Outgoing
	repeatable, handshake, keepToken bool
	// forwards says that it has a caller's headers.
	forwards bool
}

func (r *httpRequest) newBody() (io.ReadCloser, error) {
	if r.pieces != nil {
		return io.NopCloser(r.pieces.Reader()), nil
	}
	return io.NopCloser(bytes.NewReader(r.body)), nil
}

// carry gives r the body of a large x, which is in pieces.
func (r *httpRequest) carry(x *exchange) {
	if x.pieces != nil {
		r.pieces, r.header["Accept"], r.header["Content-Type"] = x.pieces, valueBoth, valueJSON
	}
}

func (r *httpRequest) size() int {
	if r.pieces != nil {
		return r.pieces.Size()
	}
	return len(r.body)
}

// markRepeatable says that r does no harm if it arrives twice.
func (r *httpRequest) markRepeatable() {
	r.repeatable = true
	sockets.MarkRepeatable(r.header)
}

func newHTTPClient(e *events.Endpoint, o Options, life *lifetime, p *protocol, s *redact.Secrets) (*httpClient, *Error) {
	u, err := url.Parse(e.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errorf(events.CauseDestination, "the server's URL is not a valid http:// or https:// URL")
	}
	c := &httpClient{
		life: life, protocol: p, secrets: s, auth: o.Auth, fleet: o.Fleet, hasOwnHeaders: len(e.Headers) > 0,
		header: http.Header{"User-Agent": {strings.TrimSuffix("toolberth/"+o.Version, "/")}},
	}
	if u.User != nil {
		password, _ := u.User.Password()
		c.header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
		u.User = nil
	}
	c.url.Store(u)
	for name, value := range e.Headers {
		if !mcpwire.IsHeaderName(name) || !mcpwire.IsHeaderValue(value) {
			return nil, errorf(events.CauseProtocol, "the header %q has a character that HTTP does not allow", s.Quote(name))
		}
		name = http.CanonicalHeaderKey(name)
		switch name {
		case "Host":
			c.host = value
		case "Idempotency-Key", "X-Idempotency-Key":
			// In its usual spelling, this header lets net/http repeat a POST.
			c.header[strings.ToLower(name)] = []string{value}
		case "Content-Length", "Transfer-Encoding", "Connection", "Upgrade", mcpwire.HeaderSession, mcpwire.HeaderVersion:
		default:
			c.header[name] = []string{value}
		}
	}
	config, err := sockets.TLSConfig(e.TLS)
	if err != nil {
		return nil, errorf(events.CauseTLS, "%v", err)
	}
	c.route = poolFor(o.Guard, config).Route(mcpwire.Origin(u))
	c.cookies = cookies{host: c.host, secrets: s}
	return c, nil
}

func (c *httpClient) close() { c.route.Release() }

func (c *httpClient) renew(silentSince time.Time) { c.route.Renew(silentSince) }

func (c *httpClient) newRequest(method string, body []byte) *httpRequest {
	r := &httpRequest{method: method, url: c.url.Load(), header: make(http.Header, 8), body: body}
	maps.Copy(r.header, c.header)
	r.header["Accept"] = valueEvents
	if body != nil {
		r.header["Accept"], r.header["Content-Type"] = valueBoth, valueJSON
	}
	if version := c.protocol.version(); version != "" {
		r.header[mcpwire.HeaderVersion] = []string{version}
	}
	return r
}

// scope returns the context for a request, which ends with ctx or the connection.
// After detach only end and the connection end it, so that the rest of a body can
// be read, and its socket reused, when the caller has gone.
func (c *httpClient) scope(ctx context.Context) (scoped context.Context, end context.CancelFunc, detach func() bool) {
	scoped, end = context.WithCancel(c.life.open)
	return scoped, end, context.AfterFunc(ctx, end)
}

// drain reads a body to its end in the background, and then calls end.
func (c *httpClient) drain(body io.ReadCloser, end context.CancelFunc) {
	finish := func() {
		_ = body.Close()
		end()
	}
	if body == http.NoBody || !c.life.spawnBounded(func() {
		defer time.AfterFunc(drainWait, end).Stop()
		_, _ = io.CopyN(io.Discard, body, envelopeBytes) // only the socket is at stake
		finish()
	}) {
		finish()
	}
}

// do sends r, with a token if there is an Authorizer, and returns a 2xx response.
func (c *httpClient) do(ctx context.Context, r *httpRequest) (*http.Response, *Error) {
	for retried := false; ; retried = true {
		var token string
		if c.auth != nil {
			var err error
			if token, err = c.auth.Token(ctx); err != nil {
				return nil, authorizerError(ctx, err, 0, c.secrets)
			}
			if token != "" {
				c.secrets.AddToken(token)
				r.header["Authorization"] = []string{"Bearer " + token}
			}
		}
		resp, failed := c.follow(ctx, r)
		if failed == nil && r.handshake && c.fleet != "" && resp.Header.Get(loop.Header) == c.fleet {
			_ = resp.Body.Close()
			return nil, errorf(events.CauseLoop, "the server is this toolberth itself").unsent(true)
		}
		if failed != nil || resp.StatusCode/100 == 2 {
			return resp, failed
		}
		failed = c.statusError(r, resp)
		if failed.Cause != events.CauseAuth || c.auth == nil || retried {
			return nil, failed
		}
		if r.keepToken {
			failed.challenge = &challenge{token, resp.Header}
			return nil, failed
		}
		again, err := c.auth.Refused(ctx, token, resp.StatusCode, resp.Header)
		if err != nil {
			return nil, authorizerError(ctx, err, resp.StatusCode, c.secrets)
		}
		if !again {
			return nil, failed
		}
		r.header = r.header.Clone() // the transport may still be reading the old one
	}
}

// follow sends r and follows redirects within the origin. Only 307 and 308 say
// that a request was not acted on, so a call follows no other.
func (c *httpClient) follow(ctx context.Context, r *httpRequest) (*http.Response, *Error) {
	for hops := 0; ; hops++ {
		resp, failed := c.roundTrip(ctx, r)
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
		r.url = target
		if r.handshake {
			c.url.Store(target)
		}
	}
}

// roundTrip sends r so that it arrives at most once, unless it is repeatable.
func (c *httpClient) roundTrip(ctx context.Context, r *httpRequest) (*http.Response, *Error) {
	req := http.Request{Method: r.method, URL: r.url, Host: c.host, Header: c.cookies.addTo(r.header, r.url)}
	if r.size() > 0 {
		req.ContentLength, req.GetBody = int64(r.size()), r.newBody
		req.Body, _ = r.newBody() // it never fails
	}
	resp, err := c.route.RoundTrip(req.WithContext(ctx))
	if err == nil {
		if !r.forwards { // or one caller's cookie would go out with another's calls
			c.cookies.keep(resp, r.url)
		}
		coding.Decode(resp)
		return resp, nil
	}
	failed := networkError(err, !sockets.Unsent(err), c.secrets)
	failed.NotRun = failed.NotRun || sockets.Untaken(err)
	failed.gone = failed.gone && ctx.Err() == nil
	return nil, failed
}

// post delivers a message whose answer, if any, does not come in the response.
func (c *httpClient) post(ctx context.Context, r *httpRequest) *Error {
	scoped, end, detach := c.scope(ctx)
	defer detach()
	resp, err := c.do(scoped, r) //nolint:bodyclose // drain closes it
	if err != nil {
		end()
		return err
	}
	c.drain(resp.Body, end)
	return nil
}

// openEvents sends a GET whose response must be an event stream.
func (c *httpClient) openEvents(ctx context.Context, r *httpRequest) (io.ReadCloser, *Error) {
	r.markRepeatable()
	resp, err := c.do(ctx, r)
	if err != nil {
		return nil, err
	}
	if mcpwire.MediaType(resp.Header) != mcpwire.TypeEvents {
		_ = resp.Body.Close()
		return nil, c.notMCP(resp)
	}
	return resp.Body, nil
}
