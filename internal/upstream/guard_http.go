package upstream

import "net/http"

// RoundTrip sends a request of any kind to an address that the guard permits.
func (g *Guard) RoundTrip(r *http.Request) (*http.Response, error) {
	return g.pool.transport.RoundTrip(r)
}
