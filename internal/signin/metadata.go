package signin

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/toolberth/toolberth/internal/access"
)

var (
	grantTypes    = []string{"authorization_code", "refresh_token"}
	responseTypes = []string{"code"}
)

// noSecret is how every client authenticates. PKCE does the work that a secret would.
const noSecret = "none"

// resourceMetadata describes the URL that follows its path, since clients compare the two.
func resourceMetadata(w http.ResponseWriter, r *http.Request, origin string) {
	auth.ProtectedResourceMetadataHandler(&oauthex.ProtectedResourceMetadata{
		Resource:     origin + strings.TrimPrefix(r.URL.RequestURI(), access.ResourceMetadataPath),
		ResourceName: "toolberth", AuthorizationServers: []string{origin}, BearerMethodsSupported: []string{"header"},
	}).ServeHTTP(w, r)
}

func (s *Server) serverMetadata(w http.ResponseWriter, _ *http.Request, origin string) {
	reply(w, http.StatusOK, struct {
		oauthex.AuthServerMeta
		// There are no keys to publish, and some clients refuse an empty URL.
		JWKSURI string `json:"jwks_uri,omitempty"`
	}{AuthServerMeta: oauthex.AuthServerMeta{
		Issuer: origin, AuthorizationEndpoint: origin + authorizePath, TokenEndpoint: origin + tokenPath,
		RegistrationEndpoint: origin + registerPath, RevocationEndpoint: origin + revokePath,
		ResponseTypesSupported: responseTypes, ResponseModesSupported: []string{"query"}, GrantTypesSupported: grantTypes,
		TokenEndpointAuthMethodsSupported: []string{noSecret}, RevocationEndpointAuthMethodsSupported: []string{noSecret},
		CodeChallengeMethodsSupported:     []string{"S256"},
		ClientIDMetadataDocumentSupported: s.clients.documents != nil, AuthorizationResponseIssParameterSupported: true,
	}})
}

// describeProvider tells the dashboard whether to offer the provider, and where.
func (s *Server) describeProvider(w http.ResponseWriter, r *http.Request) {
	reply(w, http.StatusOK, map[string]string{"name": s.provider.name(), "origin": s.url.Of(r)})
}

// checkResources refuses a request for a token to anything but this gateway.
func checkResources(resources []string, origin string) *failure {
	for _, resource := range resources {
		u, err := url.Parse(resource)
		if err == nil && u.Fragment == "" && u.User == nil {
			if of, _ := access.ParsePublicURL(u.Scheme + "://" + u.Host); string(of) == origin {
				continue
			}
		}
		return &failure{"invalid_target", "the resource must be " + origin + ", or a URL under it"}
	}
	return nil
}

// failure is an OAuth error. Its description is ASCII with no quotes, and has no text of a client's.
type failure struct {
	Code        string `json:"error"`
	Description string `json:"error_description"`
}

func (f *failure) send(w http.ResponseWriter) {
	status := http.StatusBadRequest
	if f.Code == unavailable {
		status = http.StatusServiceUnavailable
		w.Header().Set("Retry-After", "5")
	}
	reply(w, status, f)
}

const unavailable = "temporarily_unavailable"

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}

// checkOnce refuses a parameter that comes twice, which two readers might take differently.
func checkOnce(params url.Values) *failure {
	for name, values := range params {
		if len(values) > 1 && name != "resource" {
			return &failure{"invalid_request", "a parameter is given twice"}
		}
	}
	return nil
}
