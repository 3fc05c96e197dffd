package signin

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestAFormPassesAProxyThatChangesTheHost(t *testing.T) {
	t.Parallel()
	page := (&Server{url: "http://mcp.test"}).page(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	for origin, want := range map[string]int{"http://mcp.test": 200, "http://other.test": 403, "https://mcp.test": 403} {
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodPost, "http://127.0.0.1:8722/oauth/session", nil)
		r.Header.Set("Origin", origin)
		page.ServeHTTP(w, r)
		if w.Code != want {
			t.Errorf("a form from %s gets %d", origin, w.Code)
		}
	}
}
