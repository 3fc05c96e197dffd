package upstream

import (
	"crypto/tls"
	"net/http"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/netguard"
	"github.com/toolberth/toolberth/internal/upstream/sockets"
)

const maxRedirects = 5

// poolFor returns the sockets for a connection. The guard and the config may be nil.
func poolFor(guard *netguard.Guard, config *tls.Config) *sockets.Pool {
	switch {
	case guard != nil:
		return guard.Pool(config)
	case config != nil:
		return sockets.NewPool(nil, config)
	}
	return sockets.Shared
}

// HTTPClient returns a client for an endpoint's traffic that is not MCP, such as OAuth. It has
// the endpoint's CA and client certificate, but sends none of its headers. If the endpoint is
// guarded and guard is not nil it dials under the guard, and otherwise it honours the proxy
// variables. Only a GET may be redirected to another origin. It keeps no idle sockets, so it
// needs no closing.
func HTTPClient(e events.Endpoint, guard *netguard.Guard) (*http.Client, error) {
	config, err := sockets.TLSConfig(e.TLS)
	if err != nil {
		return nil, errorf(events.CauseTLS, "%v", err)
	}
	var t *http.Transport
	if e.Guarded && guard != nil {
		t = guard.NewTransport(config)
	} else {
		t = sockets.NewTransport(nil, config)
	}
	t.DisableKeepAlives = true
	return &http.Client{Transport: t, CheckRedirect: checkRedirect}, nil
}

func checkRedirect(next *http.Request, via []*http.Request) error {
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
}
