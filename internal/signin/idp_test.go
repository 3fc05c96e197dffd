package signin

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
)

type object = map[string]any

// idp is a scripted OIDC provider, at which one person at a time is signed in.
type idp struct {
	url string
	key *ecdsa.PrivateKey

	mu    sync.Mutex
	state idpState
}

type idpState struct {
	// claims are at the userinfo endpoint, and idToken changes what the ID token says.
	claims, idToken  object
	down, signedOut  bool
	noRefreshToken   bool
	nonce, challenge string
	// refusal, if set, is the token endpoint's error.
	refusal string
	// rotated, if set, is the one refresh token that works, and each use changes it.
	rotated    string
	noUserinfo bool
}

func newKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func startIDP(t *testing.T) *idp {
	p := &idp{key: newKey()}
	web := httptest.NewServer(p)
	t.Cleanup(web.Close)
	p.url = web.URL
	return p
}

func (p *idp) change(do func(*idpState)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do(&p.state)
}

func (p *idp) jwt(algorithm jose.SignatureAlgorithm, key any, changes ...object) string {
	all := object{"iss": p.url, "exp": time.Now().Add(time.Hour).Unix()}
	for _, more := range changes {
		maps.Copy(all, more)
	}
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, nil))
	return must(must(signer.Sign(must(json.Marshal(all)))).CompactSerialize())
}

func (p *idp) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := &p.state
	if s.down || s.noUserinfo && r.URL.Path == "/me" {
		http.Error(w, "down", http.StatusBadGateway)
		return
	}
	switch r.URL.Path {
	case "/.well-known/openid-configuration":
		reply(w, 200, object{
			"issuer": p.url, "authorization_endpoint": p.url + "/auth", "token_endpoint": p.url + "/token", "jwks_uri": p.url + "/keys",
			"userinfo_endpoint": p.url + "/me", "id_token_signing_alg_values_supported": []string{"ES256", "HS256", "none"},
		})
	case "/keys":
		reply(w, 200, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: p.key.Public()}}})
	case "/auth":
		s.nonce, s.challenge = r.FormValue("nonce"), r.FormValue("code_challenge")
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=c&state="+url.QueryEscape(r.FormValue("state")), http.StatusFound)
	case "/me":
		reply(w, 200, s.claims)
	case "/token":
		if s.refusal != "" {
			reply(w, 400, object{"error": s.refusal})
			return
		}
		if _, secret, _ := r.BasicAuth(); secret != "hush" || s.signedOut || r.FormValue("refresh_token") == "" && digest(r.FormValue("code_verifier")) != s.challenge {
			reply(w, 400, object{"error": "invalid_grant"})
			return
		}
		tokens := object{"access_token": "a", "token_type": "Bearer", "refresh_token": "r",
			"id_token": p.jwt(jose.ES256, p.key, object{"sub": s.claims["sub"], "aud": "toolberth", "nonce": s.nonce}, s.idToken)}
		if s.rotated != "" {
			if r.FormValue("refresh_token") != s.rotated {
				reply(w, 400, object{"error": "invalid_grant"})
				return
			}
			s.rotated += "r"
			tokens["refresh_token"] = s.rotated
		}
		if s.noRefreshToken {
			delete(tokens, "refresh_token")
		}
		reply(w, 200, tokens)
	}
}

func load(t *testing.T, name, text string) (*Policy, error) {
	dir := t.TempDir()
	must(0, os.WriteFile(filepath.Join(dir, "secret"), []byte("\ufeffhush\r\n"), 0o600))
	must(0, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	return Load(filepath.Join(dir, name), "default")
}

func (p *idp) site(t *testing.T) *site {
	return newSite(t, Options{Policy: must(load(t, "sign-in.yaml", "issuer: "+p.url+`
clientId: toolberth
clientSecret: ${file:secret}
access:
  - match: {groups: [ops, sre], realm.roles: lead}
    role: admin
  - match: {email: "*@Example.com"}
    tenant: acme
    servers: git*
    rate: 10/s
  - match: {groups: reviewers}
    toolset: review
`))})
}

// signIn goes through the consent page and the provider's, and returns the callback's URL.
func (p *idp) signIn(s *site, c object) string {
	s.Helper()
	p.change(func(state *idpState) { state.claims = c })
	return s.send(s.send(authorizePath, s.filled(s.authorize())).location(), "").location()
}

func (p *idp) tokens(s *site, c object) answer {
	s.Helper()
	return s.redeem(s.send(p.signIn(s, c), "").param("code"))
}

func alice() object {
	return object{"sub": "1", "email": "Alice@example.com", "email_verified": true, "groups": []string{"eng"}}
}
