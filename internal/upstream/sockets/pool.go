// Package sockets carries HTTP requests to servers, over sockets that many connections share.
// It delivers each request at most once, and says whether a failed one may have arrived.
package sockets

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/descriptors"
	"github.com/toolberth/toolberth/internal/upstream/batch"
	"github.com/toolberth/toolberth/internal/upstream/inline"
)

// Check may refuse an address as it is dialled, like [net.Dialer.Control].
type Check = func(network, address string, c syscall.RawConn) error

// Pool has the sockets of many connections. The idle ones close with its last user.
type Pool struct {
	// Transport is what the pool's routes start with. It does not deliver at most once by itself.
	Transport *http.Transport
	inline    *inline.Pool

	mu       sync.Mutex
	byOrigin map[string]*Route
	// silentAt is when an origin last went silent, for as long as the pool may still
	// have idle sockets to it.
	silentAt map[string]time.Time
}

// Shared is the pool of all connections that have no check and no TLS settings.
var Shared = NewPool(nil, nil)

// NewPool returns a pool whose sockets are dialled as by [NewTransport].
func NewPool(check Check, config *tls.Config) *Pool {
	t := NewTransport(check, config)
	t.DialContext = batch.Dial(t.DialContext)
	return &Pool{Transport: t, inline: inline.NewPool(t), byOrigin: map[string]*Route{}, silentAt: map[string]time.Time{}}
}

// CloseIdle closes the sockets that no request is using.
func (p *Pool) CloseIdle() {
	p.Transport.CloseIdleConnections()
	p.inline.CloseIdle()
}

// NewTransport returns a transport of its own. Either argument may be nil. With a check it
// uses no proxy, which would hide the address from it.
func NewTransport(check Check, config *tls.Config) *http.Transport {
	dialer := &net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second, Control: check}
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
	if check == nil {
		t.Proxy = http.ProxyFromEnvironment
	}
	return t
}

// TLSConfig returns the configuration for an endpoint's CA and client certificate, or nil if it has neither.
func TLSConfig(t *events.TLS) (*tls.Config, error) {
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
			return nil, errors.New("the server's CA holds no PEM certificate")
		}
	}
	if t.Cert != "" || t.Key != "" {
		pair, err := tls.X509KeyPair([]byte(t.Cert), []byte(t.Key))
		if err != nil {
			return nil, fmt.Errorf("the client certificate and key cannot be used: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
