package oauthtest

import (
	"fmt"
	"net/http"
	"strings"
	"time"
)

const metadataPath = "/.well-known/oauth-protected-resource"

// Protect lets a request through to an MCP endpoint only with a live token that
// was issued for that host and has the scopes. It also serves the host's
// protected resource metadata, so it must get the requests for every path.
func (s *Server) Protect(next http.Handler, scopes ...string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := "http://" + r.Host
		if r.TLS != nil {
			host = "https://" + r.Host
		}
		if path, ok := strings.CutPrefix(r.URL.Path, metadataPath); ok {
			reply(w, http.StatusOK, map[string]any{"resource": host + path, "authorization_servers": []string{s.URL + s.options.Quirks.Tenant}})
			return
		}
		status, problem := s.check(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), host, scopes)
		if status == http.StatusOK {
			next.ServeHTTP(w, r)
			return
		}
		challenge := fmt.Sprintf("Bearer error=%q, resource_metadata=%q", problem, host+metadataPath+r.URL.Path)
		if len(scopes) > 0 {
			challenge += fmt.Sprintf(", scope=%q", strings.Join(scopes, " "))
		}
		w.Header().Set("WWW-Authenticate", challenge)
		http.Error(w, problem, status)
	})
}

func (s *Server) check(token, host string, scopes []string) (status int, problem string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch t, ok := s.access[token]; {
	case !ok || t.revoked || time.Now().After(t.expiry) || s.options.Quirks.RefusesResource == nil && !strings.HasPrefix(t.resource+"/", host+"/"):
		s.counts.Refused++
		return http.StatusUnauthorized, "invalid_token"
	case !containsAll(t.scopes, scopes):
		s.counts.Refused++
		return http.StatusForbidden, "insufficient_scope"
	default:
		s.counts.Accepted++
		return http.StatusOK, ""
	}
}
