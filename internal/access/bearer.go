package access

import (
	"context"
	"net/http"
	"strings"

	"github.com/toolberth/toolberth/internal/descriptors"
)

// Door says how a gateway's listener takes what is no bearer token.
type Door struct {
	// URL is the audience of the access tokens that it takes.
	URL PublicURL
	// SignIn says that clients can sign in there, which a refusal then tells them.
	SignIn bool
	// JWT, if set, returns the caller of an identity provider's JWT.
	JWT func(ctx context.Context, jwt string) (*Caller, error)
}

// SetDoor must be called before any handler from [Directory.Require] is in use.
func (d *Directory) SetDoor(door Door) { d.door = door }

// Require passes on only requests that bear a valid token, with their caller in
// the context for [From]. If open is not nil, as under --no-auth, a request with
// no Authorization header is that caller's; one with a header is still checked.
func (d *Directory) Require(open *Caller, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := open
		if header := r.Header.Get("Authorization"); header != "" {
			scheme, token, _ := strings.Cut(header, " ")
			var err error
			if c, err = d.bearer(r, strings.TrimSpace(token)); err != nil || !strings.EqualFold(scheme, "Bearer") {
				w.Header().Set("WWW-Authenticate", d.door.challenge(r)+`, error="invalid_token"`)
				http.Error(w, "The bearer token is not valid here: it may be mistyped, expired or revoked.", http.StatusUnauthorized)
				return
			}
		}
		if c == nil {
			w.Header().Set("WWW-Authenticate", d.door.challenge(r))
			http.Error(w, "Send the header `Authorization: Bearer TOKEN`. `toolberth token create NAME` makes a token.", http.StatusUnauthorized)
			return
		}
		if err := descriptors.AdmitRequest(r); err != nil {
			w.Header().Set("Connection", "close")
			w.Header().Set("Retry-After", "1")
			http.Error(w, "The request was not run: "+err.Error()+".", http.StatusServiceUnavailable)
			return
		}
		_ = c.CheckToolsets(r.Context()) // so that a new set is known; Authorize refuses in each door's own terms
		next.ServeHTTP(w, r.WithContext(With(r.Context(), c)))
	})
}

// bearer returns the caller of any kind of token that a request may bear.
func (d *Directory) bearer(r *http.Request, token string) (*Caller, error) {
	switch {
	case strings.HasPrefix(token, string(AccessToken)):
		return d.Grants().Admit(r.Context(), d.door.URL.Of(r), token)
	case d.door.JWT != nil && !strings.HasPrefix(token, bearerPrefix):
		return d.door.JWT(r.Context(), token)
	}
	return d.Authenticate(r.Context(), token)
}

var quoted = strings.NewReplacer(`"`, "%22", `\`, "%5C")

// challenge returns a refusal's WWW-Authenticate header.
func (door Door) challenge(r *http.Request) string {
	const realm = `Bearer realm="toolberth"`
	origin := door.URL.Of(r)
	if !door.SignIn || origin == "" {
		return realm
	}
	metadata := origin + ResourceMetadataPath
	if r.URL.Path == "/mcp" || strings.HasPrefix(r.URL.Path, "/mcp/") {
		metadata += r.URL.RequestURI()
	}
	return realm + `, resource_metadata="` + quoted.Replace(metadata) + `"`
}
