package dashboard

import (
	"net/http"

	"github.com/toolberth/toolberth/events"
)

// policy allows only the page's own files, and the images that a result holds.
// With no trusted type allowed, the browser refuses every way of turning a
// string into markup or code.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// pageHeader is on each of the page's requests. A form or a link cannot add it,
// and another site's script only by a preflight that its origin must pass.
const pageHeader = "X-Toolberth-Dashboard"

func secured(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// fromPage refuses what another site has a browser send. That matters most under
// --no-auth, where such a request would need no token. An origin that the
// listener lets call /mcp is refused too: it was not given the admin's buttons.
func fromPage(next http.Handler) http.Handler {
	crossOrigin := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The check passes every GET, and here reading is as private as writing.
		asWrite := *r
		asWrite.Method = http.MethodPost
		if r.Header.Get(pageHeader) == "" || crossOrigin.Check(&asWrite) != nil {
			fail(w, events.Errorf(events.Denied, "only the dashboard's own page may make this request"))
			return
		}
		next.ServeHTTP(w, r)
	})
}
