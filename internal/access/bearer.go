package access

import (
	"net/http"
	"strings"

	"github.com/toolberth/toolberth/internal/descriptors"
)

// Require passes on only requests that bear a valid token, with their caller in
// the context for [From]. If open is not nil, as under --no-auth, a request with
// no Authorization header is that caller's; one with a header is still checked.
func (d *Directory) Require(open *Caller, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := open
		if header := r.Header.Get("Authorization"); header != "" {
			scheme, token, _ := strings.Cut(header, " ")
			var err error
			if c, err = d.Authenticate(r.Context(), strings.TrimSpace(token)); err != nil || !strings.EqualFold(scheme, "Bearer") {
				w.Header().Set("WWW-Authenticate", `Bearer realm="toolberth", error="invalid_token"`)
				http.Error(w, "The bearer token is not valid here: it may be mistyped, expired or revoked.", http.StatusUnauthorized)
				return
			}
		}
		if c == nil {
			w.Header().Set("WWW-Authenticate", `Bearer realm="toolberth"`)
			http.Error(w, "Send the header `Authorization: Bearer TOKEN`. `toolberth token create NAME` makes a token.", http.StatusUnauthorized)
			return
		}
		if err := descriptors.AdmitRequest(r); err != nil {
			w.Header().Set("Connection", "close")
			w.Header().Set("Retry-After", "1")
			http.Error(w, "The request was not run: "+err.Error()+".", http.StatusServiceUnavailable)
			return
		}
		next.ServeHTTP(w, r.WithContext(With(r.Context(), c)))
	})
}
