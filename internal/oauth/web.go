package oauth

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/netaddr"
	"github.com/toolberth/toolberth/internal/redact"
)

const (
	requestTimeout = 20 * time.Second
	maxRedirects   = 5
	maxRetryAfter  = 15 * time.Minute
)

// blip is a failure that says nothing about the credentials, and may pass.
type blip struct {
	error
	retryAfter time.Duration
}

func (b *blip) Unwrap() error { return b.error }

// Temporary tells a blip from a refusal.
func (b *blip) Temporary() bool { return true }

// RetryAfter returns the wait that the other side asked for, or 0.
func (b *blip) RetryAfter() time.Duration { return b.retryAfter }

// web makes the HTTP requests of one login or one renewal, one at a time.
type web struct {
	endpoint  events.Endpoint
	settings  events.OAuth
	server    *url.URL
	transport http.RoundTripper
	client    *http.Client
	// note is told what a person should know, such as a deviation that was taken.
	note func(string)
	// application is the type of client to register, if that is not native.
	application string
	// eitherAuth allows a second try with the client's secret sent the other way.
	eitherAuth bool
	// status and failure are how the latest request ended. The libraries turn
	// errors into text, which loses their kind and may quote a URL or a body.
	status  int
	failure error
}

func newWeb(e events.Endpoint, hc *http.Client, note func(string)) (*web, error) {
	server, err := url.Parse(e.URL)
	if err != nil || server.Host == "" {
		return nil, errors.New("OAuth needs a server with an HTTP URL; a stdio server takes its credentials from env")
	}
	w := &web{endpoint: e, settings: settingsOf(e), server: server, transport: http.DefaultTransport, note: note}
	if note == nil {
		w.note = func(string) {}
	}
	if hc != nil && hc.Transport != nil {
		w.transport = hc.Transport
	}
	w.client = &http.Client{Transport: w, CheckRedirect: w.checkRedirect, Timeout: requestTimeout}
	return w, nil
}

// RoundTrip implements [http.RoundTripper].
func (w *web) RoundTrip(req *http.Request) (*http.Response, error) {
	w.status = 0
	w.failure = w.allow(req.URL)
	if w.failure != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, w.failure
	}
	resp, err := w.transport.RoundTrip(req)
	if err != nil {
		w.failure = &blip{error: fmt.Errorf("reach %s: %w", mcpwire.Origin(req.URL), err)}
		return nil, w.failure
	}
	// A site's catch-all page is no metadata, and must not end the search for it.
	if resp.StatusCode == http.StatusOK && strings.Contains(req.URL.Path, "/.well-known/") && strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html") {
		resp.StatusCode = http.StatusNotFound
	}
	w.status = resp.StatusCode
	if w.status >= 500 && w.status != http.StatusNotImplemented || w.status == http.StatusTooManyRequests || w.status == http.StatusRequestTimeout {
		_ = resp.Body.Close()
		wait := min(mcpwire.RetryAfter(resp.Header.Get("Retry-After"), time.Now()), maxRetryAfter)
		w.failure = &blip{fmt.Errorf("%s answered HTTP %d", mcpwire.Origin(req.URL), w.status), wait}
		return nil, w.failure
	}
	return resp, nil
}

// allow refuses a URL that a server should not be able to send this process to.
// The origins that the operator wrote down are trusted as they are.
func (w *web) allow(u *url.URL) error {
	if configured, err := url.Parse(w.settings.TokenURL); mcpwire.Origin(u) == mcpwire.Origin(w.server) || err == nil && configured.Host != "" && mcpwire.Origin(u) == mcpwire.Origin(configured) {
		return nil
	}
	switch {
	case isLoopback(u) && !isLoopback(w.server):
		return fmt.Errorf("a remote server's OAuth settings lead to %s, on this machine", mcpwire.Origin(u))
	case isPrivateIP(u) && u.Hostname() != w.server.Hostname():
		return fmt.Errorf("the server's OAuth settings lead to %s, which is not a public address", mcpwire.Origin(u))
	case u.Scheme == "https" || u.Scheme == "http" && isLoopback(u):
		return nil
	default:
		return fmt.Errorf("the server's OAuth settings lead to %q, which is not HTTPS", mcpwire.Origin(u))
	}
}

// checkRedirect lets only a request for public metadata go to another origin.
func (w *web) checkRedirect(req *http.Request, via []*http.Request) error {
	first := via[0]
	if len(via) > maxRedirects {
		w.failure = fmt.Errorf("%s redirects more than %d times", mcpwire.Origin(first.URL), maxRedirects)
	} else if mcpwire.Origin(req.URL) != mcpwire.Origin(first.URL) && (first.Method != http.MethodGet || first.URL.String() == w.server.String()) {
		w.failure = fmt.Errorf("%s redirects to %s, where its credentials must not go", mcpwire.Origin(first.URL), mcpwire.Origin(req.URL))
	}
	req.Header.Del("Referer")
	return w.failure
}

// explain returns the error of a step: how its latest request failed, or else otherwise.
func (w *web) explain(step string, otherwise error) error {
	failure := cmp.Or(w.failure, otherwise)
	if b, ok := errors.AsType[*blip](failure); ok {
		return &blip{fmt.Errorf("%s: %w", step, b.error), b.retryAfter}
	}
	return fmt.Errorf("%s: %w", step, failure)
}

// quote makes another party's text fit for an error: short, on one line, and
// without any secret that it was sent.
func (w *web) quote(text string, secrets ...string) string {
	// The rest of the endpoint is left out: an issuer has parts of its URL, and must be readable.
	sent := events.Endpoint{Secrets: slices.Concat(secrets, w.endpoint.Secrets, []string{w.settings.ClientSecret})}
	return fmt.Sprintf("%.300q", redact.New(&sent).StrikeWhole(text))
}

// quoteError is quote for an OAuth error and its description.
func (w *web) quoteError(code, description string, secrets ...string) string {
	return w.quote(strings.TrimSuffix(code+": "+description, ": "), secrets...)
}

// isPrivateIP reports whether u's host is written as an address that is neither
// public nor loopback.
func isPrivateIP(u *url.URL) bool {
	ip, err := netip.ParseAddr(u.Hostname())
	return err == nil && !netaddr.IsPublic(ip) && !netaddr.IsLoopback(u.Hostname())
}

func isLoopback(u *url.URL) bool { return netaddr.MayBeLoopback(u.Hostname()) }
