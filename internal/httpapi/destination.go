package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
)

// destination has the settings that decide who receives a server's secrets.
type destination struct{ url, query, host, tokenURL, ca string }

func destinationOf(e events.Endpoint) (d destination) {
	d.url, d.query, _ = strings.Cut(e.URL, "?")
	d.host = hostHeader(e.Headers)
	if e.OAuth != nil {
		d.tokenURL = e.OAuth.TokenURL
	}
	if e.TLS != nil {
		d.ca = e.TLS.CA
	}
	return d
}

// goesByURL reports whether nothing but the URL decides.
func (d destination) goesByURL() bool { return d == destination{url: d.url, query: d.query} }

// hostHeader returns the values of Host, in any letter case and in no order.
func hostHeader(headers map[string]string) (values string) {
	for name, value := range headers {
		if http.CanonicalHeaderKey(name) == "Host" {
			values += value + "\n"
		}
	}
	return values
}

// checkDestination refuses a spec that would send elsewhere what is stored for its server.
// Logins and callers' credentials outlast a change of the entry, and no token may read them.
func (x *exchange) checkDestination(ctx context.Context, spec events.Spec) error {
	if spec.Waiting {
		return nil
	}
	server, exists := x.client.Snapshot().Server(spec.Name)
	if !exists {
		return nil
	}
	r := server.Record()
	old, err := registry.Spec(x.Key, r)
	if err != nil { // then any destination is new
		old = new(events.Spec)
	}
	// A spec that is too large is stored with no endpoint.
	before, after := destinationOf(old.Endpoint), destinationOf(registry.Admit(spec, int(x.Store.Conn.MaxPayload())).Endpoint)
	if before == after {
		return nil
	}
	loggedIn := false
	if !before.goesByURL() || !after.goesByURL() { // a login opens only for the URL that it was made for
		grant, _, err := registry.Grant(x.Store, x.Key, r, "", cmp.Or(spec.Endpoint.URL, old.Endpoint.URL)).Read(ctx)
		if err != nil {
			return err
		}
		// A grant of client credentials is used only with the secret that it came from.
		loggedIn = gjson.GetBytes(grant, "id").Str != "" && !gjson.GetBytes(grant, "clientCredentials").Bool()
	}
	before.query = after.query // it alone may change under callers, as it may have a key that is renewed
	if !loggedIn && (before == after || len(r.Callers) == 0) {
		return nil
	}
	if spec.Invalid != "" {
		return badRequest("server %q has a login or callers' credentials, and so is not replaced by an invalid entry: %.300s", spec.Name, spec.Invalid)
	}
	return events.Errorf(events.Denied, "server %q has a login or callers' credentials, so a token cannot change its url, Host header, oauth.tokenUrl or tls.ca: "+
		"remove the server first, which drops them, or register it with the fleet key, which keeps them", spec.Name)
}
