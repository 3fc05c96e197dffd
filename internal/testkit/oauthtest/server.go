// Package oauthtest is a strict OAuth authorization server on loopback, for
// tests. It checks PKCE, redirect URIs, client secrets and the resource, and its
// refresh tokens rotate: using one twice revokes everything from that login.
package oauthtest

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// The client that every server knows from the start. It may use client
// credentials, and any redirect URI.
const (
	ClientID     = "known-client"
	ClientSecret = "known-client-secret"
)

// Options configure a [Server].
type Options struct {
	// TokenLifetime is how long an access token lasts, in whole seconds. The
	// default is an hour.
	TokenLifetime time.Duration
	// Scopes, if set, are the only ones that are granted.
	Scopes []string
	// NoRefresh issues no refresh tokens.
	NoRefresh bool
	// Metadata is laid over the server's metadata. A nil value removes a member.
	Metadata map[string]any
	Quirks   Quirks
}

// Counts say what a [Server] has seen.
type Counts struct {
	Registrations, Authorizations int
	// TokenRequests counts all of them; the next three, those that got a token.
	TokenRequests, Logins, Refreshes, ClientCredentials int
	// Reuses counts refresh tokens that were sent again after they had been used.
	Reuses int
	// Accepted and Refused count the requests to protected handlers.
	Accepted, Refused int
}

// Server is an authorization server that authorizes at once, with no page.
type Server struct {
	// URL is the issuer, and TokenURL its token endpoint.
	URL, TokenURL string
	options       Options

	mu      sync.Mutex
	counts  Counts
	outage  int
	clients map[string]client
	codes   map[string]code
	access  map[string]accessToken
	refresh map[string]*refreshToken
}

type client struct {
	secret       string
	redirectURIs []string
}

// family is what one authorization granted.
type family struct {
	client, resource string
	scopes           []string
	revoked, online  bool
}

type code struct {
	*family
	challenge, redirectURI string
}

// Start starts a server that stops when the test ends.
func Start(tb testing.TB, o Options) *Server {
	tb.Helper()
	o.TokenLifetime = max(cmp.Or(o.TokenLifetime, time.Hour).Truncate(time.Second), time.Second)
	s := &Server{
		options: o, clients: map[string]client{ClientID: {secret: ClientSecret}},
		codes: map[string]code{}, access: map[string]accessToken{}, refresh: map[string]*refreshToken{},
	}
	mux := http.NewServeMux()
	for pattern, handle := range map[string]http.HandlerFunc{
		"GET " + cmp.Or(o.Quirks.MetadataPath, "/.well-known/oauth-authorization-server"+o.Quirks.Tenant): s.metadata,
		"POST /register": s.register, "GET /authorize": s.authorize, "POST /token": s.token,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			handle(w, r)
		})
	}
	listener := httptest.NewUnstartedServer(mux)
	s.URL = "http://" + listener.Listener.Addr().String()
	s.TokenURL = s.URL + "/token"
	listener.Start()
	tb.Cleanup(listener.Close)
	return s
}

// Counts returns what the server has seen so far.
func (s *Server) Counts() Counts {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts
}

// Browse plays the person's browser: it opens an authorization URL and follows
// the redirect to the client's callback.
func Browse(authorizationURL string) error {
	browser := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := browser.Get(authorizationURL)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if page, _ := io.ReadAll(resp.Body); resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the browser shows %s: %s", resp.Status, page)
	}
	return nil
}

func (s *Server) metadata(w http.ResponseWriter, _ *http.Request) {
	document := map[string]any{
		"issuer": s.URL + s.options.Quirks.Issuer, "authorization_endpoint": s.URL + "/authorize",
		"token_endpoint": s.TokenURL, "registration_endpoint": s.URL + "/register",

		"response_types_supported":                       []string{"code"},
		"grant_types_supported":                          []string{"authorization_code", "refresh_token", "client_credentials"},
		"token_endpoint_auth_methods_supported":          []string{"none", "client_secret_basic"},
		"code_challenge_methods_supported":               []string{"S256"},
		"authorization_response_iss_parameter_supported": true,
	}
	maps.Copy(document, s.options.Metadata)
	maps.DeleteFunc(document, func(_ string, v any) bool { return v == nil })
	reply(w, http.StatusOK, document)
}

func (s *Server) register(w http.ResponseWriter, r *http.Request) {
	var request struct {
		RedirectURIs []string `json:"redirect_uris"`
		Method       string   `json:"token_endpoint_auth_method"`
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil || len(request.RedirectURIs) == 0 {
		refuse(w, "invalid_client_metadata", "no redirect URI")
		return
	}
	id, c := "client-"+rand.Text(), client{redirectURIs: request.RedirectURIs}
	if request.Method != "none" {
		c.secret = "secret-" + rand.Text()
	}
	s.clients[id] = c
	s.counts.Registrations++
	reply(w, http.StatusCreated, map[string]any{
		"client_id": id, "client_secret": c.secret, "redirect_uris": c.redirectURIs, "token_endpoint_auth_method": request.Method,
	})
}

func (s *Server) authorize(w http.ResponseWriter, r *http.Request) {
	q := r.URL.Query()
	id, redirectURI := q.Get("client_id"), q.Get("redirect_uri")
	if strings.HasPrefix(id, "https://") && s.options.Metadata["client_id_metadata_document_supported"] == true {
		s.clients[id] = client{} // the document is taken on trust
	}
	c, known := s.clients[id]
	if !known || c.redirectURIs != nil && !slices.Contains(c.redirectURIs, redirectURI) {
		http.Error(w, "unknown client or redirect URI", http.StatusBadRequest)
		return
	}
	s.counts.Authorizations++
	quirks := s.options.Quirks
	answer := url.Values{"state": {q.Get("state")}, "iss": {s.URL + strings.Replace(quirks.Issuer, "{tenantid}", "7", 1)}}
	f := &family{client: id, resource: q.Get("resource"), scopes: strings.Fields(q.Get("scope"))}
	f.online = quirks.OfflineOnly && (q.Get("access_type") != "offline" || q.Get("prompt") != "consent")
	switch refusal, description := quirks.resourceRefusal("authorize", r); {
	case refusal != "":
		answer.Set("error", refusal)
		answer.Set("error_description", description)
	case q.Get("response_type") != "code" || q.Get("code_challenge_method") != "S256" || f.resource == "" && quirks.RefusesResource == nil:
		answer.Set("error", "invalid_request")
	case !s.grants(f.scopes):
		answer.Set("error", "invalid_scope")
	default:
		answer.Set("code", "code-"+rand.Text())
		s.codes[answer.Get("code")] = code{f, q.Get("code_challenge"), redirectURI}
	}
	separator := "?"
	if strings.Contains(redirectURI, "?") {
		separator = "&"
	}
	http.Redirect(w, r, redirectURI+separator+answer.Encode(), http.StatusFound)
}

func (s *Server) grants(scopes []string) bool {
	return s.options.Scopes == nil || containsAll(s.options.Scopes, scopes)
}

func containsAll(have, want []string) bool {
	return !slices.ContainsFunc(want, func(scope string) bool { return !slices.Contains(have, scope) })
}

func reply(w http.ResponseWriter, status int, body map[string]any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func refuse(w http.ResponseWriter, code, description string) {
	reply(w, http.StatusBadRequest, map[string]any{"error": code, "error_description": description})
}
