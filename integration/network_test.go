package integration_test

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/oauthtest"
)

func TestProxyVariablesAreHonoured(t *testing.T) {
	t.Parallel()
	proxied := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	exempt := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	// Go never sends 127.0.0.1 or "localhost" through a proxy. Spelt so, it does,
	// and a request that missed the proxy would still stay on this machine.
	at := func(s *mcptest.Server) *url.URL {
		u, _ := url.Parse(strings.Replace(s.URL(), "127.0.0.1", "LOCALHOST", 1))
		return u
	}
	var forwarded, strays atomic.Int32
	forward := &httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: &http.Transport{}, ErrorLog: log.New(io.Discard, "", 0)}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Host != at(proxied).Host || r.Header.Get("Proxy-Authorization") == "" {
			strays.Add(1)
			http.Error(w, "not through this proxy", http.StatusForbidden)
			return
		}
		forwarded.Add(1)
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)

	box := harness.New(t).With("HTTP_PROXY="+strings.Replace(proxy.URL, "//", "//user:password@", 1), "NO_PROXY="+at(exempt).Host)
	box.Serve("--config", box.Config("mcp.json", harness.Servers{"proxied": {"url": at(proxied).String()}, "exempt": {"url": at(exempt).String()}}))
	box.AwaitReady("proxied", "exempt")
	before := forwarded.Load()
	box.Must("call", "proxied", "echo")
	box.Must("call", "exempt", "echo")
	if before == 0 || forwarded.Load() == before || strays.Load() != 0 {
		t.Errorf("the proxy forwarded %d requests, then %d with the call, and refused %d", before, forwarded.Load(), strays.Load())
	}
}

// The login discovers its way through the same TLS settings as the worker.
func TestAServerHasItsOwnCAAndClientCertificate(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	certFile, keyFile, trust := selfSigned(t, box)
	auth := oauthtest.Start(t, oauthtest.Options{})
	web := httptest.NewUnstartedServer(auth.Protect(mcptest.New(mcptest.Options{Tools: mcptest.Tools("echo")})))
	web.TLS = &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: trust.ClientCAs}
	web.Config.ErrorLog = log.New(io.Discard, "", 0)
	web.StartTLS()
	t.Cleanup(web.Close)
	box.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw})))

	entry := harness.Entry{"url": web.URL + "/mcp"}
	box.Serve("--config", box.Config("mcp.json", harness.Servers{
		"both":    entry.With("tls", map[string]string{"ca": "ca.pem", "cert": certFile, "key": keyFile}),
		"no-ca":   entry.With("tls", map[string]string{"cert": certFile, "key": keyFile}),
		"no-cert": entry.With("tls", map[string]string{"ca": "ca.pem"}),
	}))
	box.Await("both", needsAuth)
	logIn(t, box, "both")
	box.Must("call", "both", "echo")
	// They share a URL with the one that works, and must borrow nothing from it.
	for _, name := range []string{"no-ca", "no-cert"} {
		box.Run("reconnect", name)
		if s := box.Await(name, func(s harness.Status) bool { return s.Cause == events.CauseTLS }); s.Listed {
			t.Errorf("%s was listed: %+v", name, s)
		}
	}
}
