package upstream

import (
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

var overHTTP = []way{legacyHTTP, modernHTTP, {events.HTTP, mcptest.Legacy, true}, legacySSE}

// behind is front for any transport over HTTP.
func behind(t *testing.T, w way, handle func(http.ResponseWriter, *http.Request, http.Handler)) *rig {
	r := front(t, w, handle)
	if w == legacySSE {
		r.endpoint.Transport, r.endpoint.URL = events.SSE, r.endpoint.URL+"/sse"
	}
	return r
}

func TestEachConnectionSendsItsOwnCookiesOnEveryRequest(t *testing.T) {
	each(t, overHTTP, func(t *testing.T, r *rig) {
		var pinned atomic.Int32
		r = behind(t, r.way, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
			if _, err := req.Cookie("replica"); err != nil {
				w.Header().Add("Set-Cookie", fmt.Sprintf("replica=replica-%d; Path=/; HttpOnly", pinned.Add(1)))
				w.Header().Add("Set-Cookie", "theme=dark; Path=/")
				w.Header().Add("Set-Cookie", "other=1; Path=/elsewhere")
				http.Redirect(w, req, req.URL.RequestURI(), http.StatusTemporaryRedirect)
				return
			}
			next.ServeHTTP(w, req)
		})
		r.endpoint.Headers = map[string]string{"cookie": "own=1; theme=light"}
		for i, c := range []*Conn{r.dialStreaming(), r.dialStreaming()} {
			value := fmt.Sprint("replica-", i+1)
			remove := r.Answer("tools/call", mcptest.Fail(-32050, "no "+value+" here"))
			_, err := c.Call(t.Context(), tool("echo", "{}"))
			remove()
			contains(t, err.Error(), "no [secret] here")
			equal(t, "cookies", r.Last("tools/call").Header.Get("Cookie"), "own=1; replica="+value+"; theme=dark")
			equal(t, "Close", c.Close(), nil)
		}
		equal(t, "requests with no cookie", pinned.Load(), 2)
		r.Wait(t, func(n mcptest.Counts) bool { return n.Sessions == 0 })
	})
}

func TestCookiesAreBoundedReplacedAndDeleted(t *testing.T) {
	t.Parallel()
	r := newRig(t, modernHTTP)
	c := r.dial()
	sentAfter := func(cookies ...string) string {
		remove := r.Answer("tools/call", &mcptest.Reply{Result: "{}", Header: http.Header{"Set-Cookie": cookies}})
		text(t, c, tool("echo", "{}"))
		remove()
		wantWorking(t, c)
		return r.Last("tools/call").Header.Get("Cookie")
	}
	equal(t, "too large", sentAfter(`pin="a b"`, "big="+strings.Repeat("x", maxCookieBytes)), `pin="a b"`)
	equal(t, "deleted", sentAfter("pin=; Max-Age=0"), "")
	many := []string{"pin=b"}
	for i := range 3 * maxCookies {
		many = append(many, fmt.Sprintf("c%d=1", i))
	}
	equal(t, "cookies kept", strings.Count(sentAfter(many...), "="), maxCookies)
	contains(t, sentAfter("pin=c"), "pin=c;")
}

type flushWriter interface {
	io.WriteCloser
	Flush() error
}

// memberWriter ends a gzip member at each flush.
type memberWriter struct {
	*gzip.Writer
	to io.Writer
}

func (w memberWriter) Flush() error {
	defer w.Reset(w.to)
	return w.Close()
}

// codedResponse encodes all that a handler writes.
type codedResponse struct {
	http.ResponseWriter
	coder flushWriter
}

func (w codedResponse) WriteHeader(status int) {
	w.Header().Del("Content-Length")
	w.ResponseWriter.WriteHeader(status)
}

func (w codedResponse) Write(p []byte) (int, error) {
	w.Header().Del("Content-Length")
	return w.coder.Write(p)
}

func (w codedResponse) Flush() {
	_ = w.coder.Flush()
	_ = http.NewResponseController(w.ResponseWriter).Flush()
}

func TestContentCodingsAreDecodedBeforeLimitsApply(t *testing.T) {
	t.Parallel()
	for name, newCoder := range map[string]func(io.Writer) flushWriter{
		"gzip":           func(w io.Writer) flushWriter { return gzip.NewWriter(w) },
		"X-Gzip members": func(w io.Writer) flushWriter { return memberWriter{gzip.NewWriter(w), w} },
		"deflate":        func(w io.Writer) flushWriter { return zlib.NewWriter(w) },
		"deflate bare":   func(w io.Writer) flushWriter { c, _ := flate.NewWriter(w, 1); return c },
		"br":             func(w io.Writer) flushWriter { return brotli.NewWriterLevel(w, 2) },
		"zstd": func(w io.Writer) flushWriter {
			c, _ := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<16))
			return c
		},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, overHTTP, func(t *testing.T, r *rig) {
				r = behind(t, r.way, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
					w.Header().Set("Content-Encoding", strings.Fields(name)[0])
					coder := newCoder(w)
					defer coder.Close()
					next.ServeHTTP(codedResponse{w, coder}, req)
				})
				r.limits.MaxResultBytes, r.limits.MaxListingBytes = 50_000, 50_000
				c := r.dialStreaming()
				wantWorking(t, c)
				r.Notify(mcptest.ToolList)
				waittest.Receive(t, r.changes)
				_, err := c.Call(t.Context(), tool("big", `{"bytes":500000}`))
				wantCause(t, err, events.CauseSizeCap)
				r.Answer("tools/call", &mcptest.Reply{Status: 429, Body: "Too Many, says the body"})
				_, err = c.Call(t.Context(), tool("echo", "{}"))
				contains(t, err.Error(), "Too Many")
				equal(t, "has the body's words", strings.Contains(err.Error(), "says the body") || r.way == legacySSE, true)
			})
		})
	}
}

func TestCodingThatCannotBeDecodedIsNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t, modernHTTP)
	r.endpoint.Headers = map[string]string{"accept-encoding": "gzip"}
	c := r.dial()
	for _, coding := range []string{"compress", "gzip", "br,br,br,br"} {
		for _, media := range []string{mcpwire.TypeJSON, mcpwire.TypeEvents} {
			r.Answer("tools/call", &mcptest.Reply{Body: "\x1f\x9d\x90 some other bytes", Header: http.Header{"Content-Encoding": {coding}, "Content-Type": {media}}})
			_, err := c.Call(t.Context(), tool("echo", "{}"))
			contains(t, wantCause(t, err, events.CauseProtocol).Message, `content coding "`+coding+`" cannot be decoded`)
		}
	}
	r.Answer("tools/call", &mcptest.Reply{Result: `{"content":[{"text":"plain"}]}`, Header: http.Header{"Content-Encoding": {"utf-8"}}})
	equal(t, "a label on plain text", text(t, c, tool("echo", "{}")), "plain")
	equal(t, "configured", r.Last("tools/call").Header.Get("Accept-Encoding"), "gzip")
}

func TestProbeThatIsRefusedAloneFallsBackToInitialize(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		status   int
		location string
	}{{401, ""}, {403, ""}, {406, ""}, {429, ""}, {503, ""}, {302, "/blocked"}, {302, "elsewhere"}} {
		t.Run(fmt.Sprint(test), func(t *testing.T) {
			each(t, []way{legacyHTTP, legacySSE}, func(t *testing.T, r *rig) {
				location := strings.Replace(test.location, "elsewhere", r.URL(), 1)
				r = behind(t, r.way, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
					switch {
					case req.URL.Path == "/blocked":
						fmt.Fprint(w, "<html>blocked")
					case req.Header.Get(mcpwire.HeaderMethod) == mcpwire.MethodDiscover:
						w.Header().Set("Location", location)
						w.WriteHeader(test.status)
					default:
						next.ServeHTTP(w, req)
					}
				})
				auth := new(tokens)
				r.opts.Auth, r.endpoint.Transport = auth, ""
				if (&Error{status: test.status}).transient() {
					_, err := r.tryDial() // the first may be overload
					wantCause(t, err, events.CauseHTTP)
				}
				wantWorking(t, r.dial())
				if r.way == legacyHTTP {
					equal(t, "tokens given up", auth.refusals.Load(), 0)
				}
			})
		})
	}
}

func TestRefusedProbeStillShowsBadCredentialsAndCostsNoEra(t *testing.T) {
	t.Parallel()
	r := newRig(t, modernHTTP)
	r.Answer(mcpwire.MethodDiscover, mcptest.Status(401))
	for _, auth := range []Authorizer{nil, new(tokens)} {
		r.opts.Auth = auth
		_, err := r.tryDial()
		wantCause(t, err, events.CauseAuth)
	}

	r = newRig(t, way{events.HTTP, mcptest.Both, false})
	r.opts.Auth = new(tokens)
	r.RequireAuth("Bearer token-1")
	equal(t, "protocol after a new token", r.dial().Info().Protocol, mcptest.ModernVersion)
}
