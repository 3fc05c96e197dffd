package upstream

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/redact"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
	"github.com/toolberth/toolberth/internal/upstream/sockets"
)

// newCertificate returns one self-signed certificate as CA, server and client.
func newCertificate(t *testing.T) events.TLS {
	public, private, err := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, certErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, keyErr := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(err, certErr, keyErr); err != nil {
		t.Fatal(err)
	}
	cert := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	return events.TLS{CA: cert, Cert: cert, Key: string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))}
}

// secureServer returns a server, not yet started, that wants a client certificate.
func secureServer(t *testing.T, h http.Handler) (*httptest.Server, *events.TLS) {
	material := newCertificate(t)
	config, err := sockets.TLSConfig(&material)
	if err != nil {
		t.Fatal(err)
	}
	s := httptest.NewUnstartedServer(h)
	s.EnableHTTP2, s.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	s.TLS = &tls.Config{Certificates: config.Certificates, ClientCAs: config.RootCAs, ClientAuth: tls.RequireAndVerifyClientCert}
	t.Cleanup(s.Close)
	return s, &material
}

func TestOwnCAAndClientCertificate(t *testing.T) {
	t.Parallel()
	server := mcptest.New(mcptest.Options{Tools: mcptest.Builtins()})
	s, material := secureServer(t, server)
	s.StartTLS()
	_, err := rigFor(t, events.Endpoint{URL: s.URL}).tryDial()
	wantCause(t, err, events.CauseTLS)
	endpoint := events.Endpoint{URL: s.URL, TLS: material}
	wantWorking(t, rigFor(t, endpoint).dial())

	client, err := HTTPClient(endpoint, nil)
	if err != nil {
		t.Fatal(err)
	}
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL, nil)
	resp, err := client.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	_ = resp.Body.Close()
}

func TestHTTP2RepeatsOnlyARequestThatWasNotTaken(t *testing.T) {
	t.Parallel()
	const protocolError, refusedStream = 1, 7
	for _, test := range []struct {
		code     byte
		known    bool // whether HTTP/2 was seen before
		arrivals int32
	}{{protocolError, false, 1}, {protocolError, true, 1}, {refusedStream, true, 3}} {
		var arrivals atomic.Int32
		s, material := secureServer(t, nil)
		// This server resets each request that has a body, once it has it.
		s.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
			_, _ = io.CopyN(io.Discard, conn, 24)                // the preface
			_, _ = conn.Write([]byte{0, 0, 0, 4, 0, 0, 0, 0, 0}) // SETTINGS
			for head := make([]byte, 9); ; {
				if _, err := io.ReadFull(conn, head); err != nil {
					return
				}
				_, _ = io.CopyN(io.Discard, conn, int64(binary.BigEndian.Uint32(head)>>8))
				if head[3] == 1 && head[4]&1 == 1 { // HEADERS with END_STREAM, which get a 200
					_, _ = conn.Write([]byte{0, 0, 1, 1, 5, head[5], head[6], head[7], head[8], 0x88})
				}
				if head[3] == 0 && head[4]&1 == 1 { // DATA with END_STREAM
					arrivals.Add(1)
					_, _ = conn.Write([]byte{0, 0, 4, 3, 0, head[5], head[6], head[7], head[8], 0, 0, 0, test.code})
				}
			}
		}}
		s.StartTLS()
		e := &events.Endpoint{URL: s.URL, TLS: material}
		w, failed := newHTTPClient(e, Options{}, newLifetime(), new(protocol), redact.New(e))
		if failed != nil {
			t.Fatal(failed)
		}
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		if test.known {
			resp, failed := w.roundTrip(ctx, w.newRequest(http.MethodGet, nil))
			if failed != nil {
				t.Fatal(failed)
			}
			equal(t, "the first answer's protocol", resp.ProtoMajor, 2)
			_ = resp.Body.Close()
		}
		_, failed = w.roundTrip(ctx, w.newRequest(http.MethodPost, []byte("{}"))) //nolint:bodyclose // there is no response
		cancel()
		equal(t, fmt.Sprint(test, " not run"), wantCause(t, failed, events.CauseTransport).NotRun, test.code == refusedStream)
		equal(t, fmt.Sprint(test, " arrivals"), arrivals.Load(), test.arrivals)
		s.CloseClientConnections()
	}
}

func TestCredentialsNeverReachAnotherOrigin(t *testing.T) {
	t.Parallel()
	var arrivals atomic.Int32
	other := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { arrivals.Add(1) })).endpoint.URL
	endpointEvent := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", mcpwire.TypeEvents)
		fmt.Fprintf(w, "event: endpoint\ndata: %s\n\n", other)
	}
	for _, h := range []http.Handler{http.RedirectHandler(other, http.StatusFound), http.RedirectHandler(other, http.StatusTemporaryRedirect), http.HandlerFunc(endpointEvent)} {
		for _, transport := range []events.Transport{"", events.SSE} {
			r := serve(t, h)
			r.endpoint.Transport, r.endpoint.Headers = transport, map[string]string{"X-Api-Key": "hunter2"}
			_, err := r.tryDial()
			wantCause(t, err, events.CauseDestination)
		}
	}
	client, _ := HTTPClient(events.Endpoint{}, nil)
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, serve(t, http.RedirectHandler(other, http.StatusTemporaryRedirect)).endpoint.URL, strings.NewReader("secret"))
	_, err := client.Do(req) //nolint:bodyclose // there is no response
	wantCause(t, err, events.CauseDestination)
	equal(t, "requests at the other origin", arrivals.Load(), 0)
}

func TestRedirectWithinTheOriginIsFollowedOnce(t *testing.T) {
	t.Parallel()
	var redirects atomic.Int32
	r := front(t, legacyHTTP, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if req.URL.Path == "/mcp" {
			redirects.Add(1)
			http.Redirect(w, req, "/mcp/", http.StatusMovedPermanently)
			return
		}
		next.ServeHTTP(w, req)
	})
	r.endpoint.URL = strings.Replace(r.endpoint.URL, "//", "//user:pass@", 1)
	r.RequireAuth("Basic dXNlcjpwYXNz")
	wantWorking(t, r.dial())
	equal(t, "redirects", redirects.Load(), 1)
}

// tokens gives out "token-N", where N counts the refusals.
type tokens struct {
	refusals atomic.Int32
	err      atomic.Pointer[error]
}

func (a *tokens) Token(context.Context) (string, error) {
	if err := a.err.Load(); err != nil {
		return "", *err
	}
	return fmt.Sprint("token-", a.refusals.Load()), nil
}

func (a *tokens) Refused(context.Context, string, int, http.Header) (bool, error) {
	a.refusals.Add(1)
	return true, nil
}

type temporaryError struct{ error }

func (temporaryError) Temporary() bool { return true }

func TestRefusedTokenIsReplacedOnce(t *testing.T) {
	each(t, []way{legacyHTTP, modernHTTP, legacySSE}, func(t *testing.T, r *rig) {
		auth := new(tokens)
		r.opts.Auth = auth
		r.RequireAuth("Bearer never")
		_, err := r.tryDial()
		wantCause(t, err, events.CauseAuth)
		equal(t, "refusals", auth.refusals.Load(), 1)

		r.RequireAuth("Bearer token-2")
		c := r.dialStreaming()
		r.RequireAuth("Bearer token-3")
		wantWorking(t, c)
		equal(t, "executions", r.Counts().Executions, 1)

		auth.err.Store(new(error(temporaryError{errors.New("token-3 cannot be renewed now")})))
		_, err = c.Call(t.Context(), tool("echo", "{}"))
		equal(t, "message", wantCause(t, err, events.CauseUnreachable).Message, "[secret] cannot be renewed now")
		equal(t, "the connection's error", c.Err(), nil)

		auth.err.Store(new(errors.New("log in")))
		_, err = c.Call(t.Context(), tool("echo", "{}"))
		equal(t, "not run", wantCause(t, err, events.CauseAuth).NotRun, true)
		waittest.Receive(t, c.Done())
	})
}

func TestDNSFailureIsClassedAndHidesTheResolver(t *testing.T) {
	t.Parallel()
	err := networkError(&net.OpError{Err: &net.DNSError{Name: "a.test", Server: "resolver", Err: "read udp resolver: i/o timeout"}}, false, redact.New(new(events.Endpoint)))
	equal(t, "message", wantCause(t, err, events.CauseDNS).Message, `the host name "a.test" did not resolve: i/o timeout`)
}
