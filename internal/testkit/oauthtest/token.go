package oauthtest

import (
	"crypto/rand"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
)

type accessToken struct {
	*family
	expiry time.Time
}

type refreshToken struct {
	*family
	used bool
}

// FailTokenRequests has the token endpoint answer with an HTTP status, or with 0
// work again.
func (s *Server) FailTokenRequests(status int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outage = status
}

// ExpireAccessTokens ends every access token now. Refresh tokens stay good.
func (s *Server) ExpireAccessTokens() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.access)
}

// RevokeAll ends every access token and every refresh token.
func (s *Server) RevokeAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.access)
	clear(s.refresh)
}

// token is the token endpoint. Its refusals quote the secret that they refuse,
// as careless servers do, so that tests can see whether it spreads.
func (s *Server) token(w http.ResponseWriter, r *http.Request) {
	s.counts.TokenRequests++
	if s.outage != 0 {
		http.Error(w, "the token endpoint is failing", s.outage)
		return
	}
	id, secret := credentials(r)
	if c, ok := s.clients[id]; !ok || c.secret != secret || !s.options.Quirks.takesAuth(r) {
		refuse(w, "invalid_client", "no client has the secret "+secret)
		return
	}
	resource, quirks := r.PostFormValue("resource"), s.options.Quirks
	if code, description := quirks.resourceRefusal(r.PostFormValue("grant_type"), r); code != "" {
		if quirks.BurnsCode {
			delete(s.codes, r.PostFormValue("code"))
		}
		refuse(w, code, description)
		return
	}
	otherResource := func(f *family) bool { return f.resource != resource && quirks.RefusesResource == nil }
	switch r.PostFormValue("grant_type") {
	case "authorization_code":
		c, ok := s.codes[r.PostFormValue("code")]
		delete(s.codes, r.PostFormValue("code"))
		if !ok || c.client != id || otherResource(c.family) || c.redirectURI != r.PostFormValue("redirect_uri") ||
			c.challenge != oauth2.S256ChallengeFromVerifier(r.PostFormValue("code_verifier")) {
			refuse(w, "invalid_grant", "bad code "+r.PostFormValue("code"))
			return
		}
		s.counts.Logins++
		s.issue(w, c.family, !s.options.NoRefresh && !c.online)
	case "refresh_token":
		t := s.refresh[r.PostFormValue("refresh_token")]
		if t != nil && t.used {
			s.counts.Reuses++
			t.revoked = true
		}
		if t == nil || t.revoked || t.client != id || otherResource(t.family) {
			refuse(w, "invalid_grant", "bad refresh token "+r.PostFormValue("refresh_token"))
			return
		}
		t.used = true
		s.counts.Refreshes++
		s.issue(w, t.family, true)
	case "client_credentials":
		f := &family{client: id, resource: resource, scopes: strings.Fields(r.PostFormValue("scope"))}
		switch {
		case id != ClientID:
			refuse(w, "unauthorized_client", "only the known client has client credentials")
		case !s.grants(f.scopes):
			refuse(w, "invalid_scope", "not granted")
		default:
			s.counts.ClientCredentials++
			s.issue(w, f, false)
		}
	default:
		refuse(w, "unsupported_grant_type", r.PostFormValue("grant_type"))
	}
}

func credentials(r *http.Request) (id, secret string) {
	id, secret, ok := r.BasicAuth()
	if !ok {
		return r.PostFormValue("client_id"), r.PostFormValue("client_secret")
	}
	id, _ = url.QueryUnescape(id)
	secret, _ = url.QueryUnescape(secret)
	return id, secret
}

func (s *Server) issue(w http.ResponseWriter, f *family, refreshable bool) {
	access := "access-" + rand.Text()
	s.access[access] = accessToken{f, time.Now().Add(s.options.TokenLifetime)}
	body := map[string]any{
		"access_token": access, "token_type": "Bearer",
		"expires_in": int(s.options.TokenLifetime.Seconds()), "scope": strings.Join(f.scopes, " "),
	}
	if refreshable {
		refresh := "refresh-" + rand.Text()
		s.refresh[refresh], body["refresh_token"] = &refreshToken{family: f}, refresh
	}
	maps.Copy(body, s.options.Quirks.Reply)
	reply(w, http.StatusOK, body)
}
