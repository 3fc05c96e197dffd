package access

import (
	"net/http"
	"testing"
)

func TestOnlyACertainLoopbackStandsInForThePublicURL(t *testing.T) {
	t.Parallel()
	for host, want := range map[string]string{"localhost:1": "http://localhost:1", "[::1]:1": "http://[::1]:1", "0.0.0.0:1": "", "app.localhost:1": ""} {
		if got := PublicURL("").Of(&http.Request{Host: host}); got != want {
			t.Errorf("%s gives %q, want %q", host, got, want)
		}
	}
}
