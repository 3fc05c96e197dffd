package upstream

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/descriptors"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/upstream/batch"
	"github.com/toolberth/toolberth/internal/upstream/inline"
)

const maxRedirects = 5

// socketPool has the sockets of many connections. The idle ones close with its last user.
type socketPool struct{ routes }

var sharedPool = newSocketPool(nil, nil)

func newSocketPool(guard *Guard, config *tls.Config) *socketPool {
	t := newStandardTransport(guard, config)
	t.DialContext = batch.Dial(t.DialContext)
	return &socketPool{routes: routes{transport: t, inline: inline.NewPool(t), byOrigin: map[string]*route{}, silentAt: map[string]time.Time{}}}
}

func acquirePool(e *events.Endpoint, guard *Guard) (*socketPool, *Error) {
	config, err := tlsConfig(e.TLS)
	if err != nil {
		return nil, err
	}
	p := sharedPool
	if config != nil {
		p = newSocketPool(guard, config)
	} else if guard != nil {
		p = guard.pool
	}
	p.addUsers(1)
	return p, nil
}

func (p *socketPool) leave() {
	if p.addUsers(-1) == 0 {
		p.closeIdle()
	}
}

func (p *socketPool) closeIdle() {
	p.transport.CloseIdleConnections()
	p.inline.CloseIdle()
}

func newStandardTransport(guard *Guard, config *tls.Config) *http.Transport {
	dialer := &net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}
	t := &http.Transport{
		DialContext:            descriptors.Process.Dial(dialer.DialContext),
		TLSClientConfig:        config,
		TLSHandshakeTimeout:    30 * time.Second,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: time.Minute},
		MaxIdleConns:           2048,
		MaxIdleConnsPerHost:    512,
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: 256 << 10,
		// None is asked for: a compressed event stream is held back by proxies, and its
		// decompressor is larger than all the rest of an idle connection.
		DisableCompression: true,
	}
	if guard != nil {
		dialer.Control = guard.control
	} else {
		t.Proxy = http.ProxyFromEnvironment
	}
	return t
}

func tlsConfig(t *events.TLS) (*tls.Config, *Error) {
	if t == nil || *t == (events.TLS{}) {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if t.CA != "" {
		// The system's roots stay, for an authorization server with a public certificate.
		if config.RootCAs, _ = x509.SystemCertPool(); config.RootCAs == nil {
			config.RootCAs = x509.NewCertPool()
		}
		if !config.RootCAs.AppendCertsFromPEM([]byte(t.CA)) {
			return nil, errorf(events.CauseTLS, "the server's CA holds no PEM certificate")
		}
	}
	if t.Cert != "" || t.Key != "" {
		pair, err := tls.X509KeyPair([]byte(t.Cert), []byte(t.Key))
		if err != nil {
			return nil, errorf(events.CauseTLS, "the client certificate and key cannot be used: %v", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// HTTPClient returns a client for OAuth traffic. It has the endpoint's CA and
// client certificate and honours the proxy variables, but sends none of the
// endpoint's headers. Only a GET may be redirected to another origin. It keeps no
// idle sockets, so it needs no closing.
func HTTPClient(e events.Endpoint) (*http.Client, error) { return oauthClient(e, nil) }

// HTTPClient is [HTTPClient] under the guard, if the endpoint is guarded.
func (g *Guard) HTTPClient(e events.Endpoint) (*http.Client, error) {
	if !e.Guarded {
		return HTTPClient(e)
	}
	return oauthClient(e, g)
}

func oauthClient(e events.Endpoint, guard *Guard) (*http.Client, error) {
	config, err := tlsConfig(e.TLS)
	if err != nil {
		return nil, err
	}
	t := newStandardTransport(guard, config)
	t.DisableKeepAlives = true
	if guard != nil {
		t.DialContext = withoutAddresses(t.DialContext)
	}
	return &http.Client{Transport: t, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if mcpwire.Origin(next.URL) != mcpwire.Origin(via[0].URL) {
			if via[0].Method != http.MethodGet {
				return foreignOrigin("redirects to", next.URL)
			}
			next.Header.Del("Authorization")
			next.Header.Del("Referer")
		}
		if len(via) > maxRedirects {
			return http.ErrUseLastResponse
		}
		return nil
	}}, nil
}

func foreignOrigin(does string, target *url.URL) *Error {
	return errorf(events.CauseDestination,
		"the server %s another origin, %.200q, where credentials are not sent; if you trust it, configure that URL", does, mcpwire.Origin(target))
}
