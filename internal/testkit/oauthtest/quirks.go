package oauthtest

import (
	"net/http"
	"slices"
)

// Quirks are ways in which real providers depart from the specifications.
type Quirks struct {
	// Tenant is the path under which protected servers name the authorization server.
	// Issuer is the path of the issuer in its metadata, in which {tenantid} may stand.
	Tenant, Issuer string
	// MetadataPath is where the metadata is, if not where RFC 8414 puts it.
	MetadataPath string
	// RefusesResource lists where the resource is refused: "authorize", or a grant type.
	// With any, the resource is never required, and a token is good for every server.
	RefusesResource []string
	// ResourceError is the code and description of that refusal, if not invalid_target.
	ResourceError [2]string
	// BurnsCode has that refusal use up the authorization code.
	BurnsCode bool
	// OfflineOnly gives a refresh token only for access_type=offline and prompt=consent.
	OfflineOnly bool
	// AuthMethod is the only way in which a secret is taken, whatever the metadata says.
	AuthMethod string
	// Reply is laid over each reply that has a token.
	Reply map[string]any
}

// resourceRefusal returns the error for a request's resource at a step, if there is one.
func (q Quirks) resourceRefusal(step string, r *http.Request) (code, description string) {
	switch {
	case !slices.Contains(q.RefusesResource, step) || r.FormValue("resource") == "":
		return "", ""
	case q.ResourceError[0] != "":
		return q.ResourceError[0], q.ResourceError[1]
	}
	return "invalid_target", "no such target"
}

func (q Quirks) takesAuth(r *http.Request) bool {
	_, _, basic := r.BasicAuth()
	return q.AuthMethod == "" || basic == (q.AuthMethod == "client_secret_basic")
}
