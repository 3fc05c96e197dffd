package oauth_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/oauth"
	"github.com/toolberth/toolberth/internal/testkit/oauthtest"
)

// loginWith logs in, and returns the notes and the query of the first address shown.
func (r *rig) loginWith(t *testing.T, settings events.Login) (notes string, asked url.Values, err error) {
	r.store.grant, err = oauth.Login(t.Context(), r.endpoint, direct, oauth.LoginOptions{
		Settings: settings, Note: func(note string) { notes += note + "\n" },
		Show: func(page string) error {
			if u, _ := url.Parse(page); asked == nil {
				asked = u.Query()
			}
			return oauthtest.Browse(page)
		},
	})
	return notes, asked, err
}

var everywhere = []string{"authorize", "authorization_code", "refresh_token", "client_credentials"}

func quirky(q oauthtest.Quirks) oauthtest.Options { return oauthtest.Options{Quirks: q} }

func TestADeviationIsTakenAndToldOnceUnlessStrict(t *testing.T) {
	t.Parallel()
	const resource = "refuses the resource"
	for name, c := range map[string]struct {
		provider oauthtest.Options
		note     string
	}{
		"no PKCE listed":        {oauthtest.Options{Metadata: map[string]any{"code_challenge_methods_supported": nil}}, "PKCE"},
		"a bare issuer":         {quirky(oauthtest.Quirks{Tenant: "/tenant7"}), "another issuer"},
		"a template":            {quirky(oauthtest.Quirks{Tenant: "/common/v2.0", Issuer: "/{tenantid}/v2.0"}), "another issuer"},
		"metadata after a path": {quirky(oauthtest.Quirks{Tenant: "/t", Issuer: "/t", MetadataPath: "/t/.well-known/oauth-authorization-server"}), "RFC 8414"},
		"metadata at the root":  {quirky(oauthtest.Quirks{Tenant: "/t", Issuer: "/t", MetadataPath: "/.well-known/openid-configuration"}), "RFC 8414"},
		"no resource anywhere":  {quirky(oauthtest.Quirks{RefusesResource: everywhere}), resource},
		"none for a token":      {quirky(oauthtest.Quirks{RefusesResource: everywhere[1:]}), resource},
		"a code that is burnt":  {quirky(oauthtest.Quirks{RefusesResource: everywhere[1:], BurnsCode: true}), resource},
		"Entra's error":         {quirky(oauthtest.Quirks{RefusesResource: everywhere, ResourceError: [2]string{"invalid_client", "AADSTS9010010: no"}}), resource},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.provider)
			notes, asked, err := r.loginWith(t, events.Login{})
			succeeds(t, err)
			equal(t, "PKCE", asked.Get("code_challenge_method"), "S256")
			if strings.Count(notes, "\n") != 1 || !strings.Contains(notes, c.note) {
				t.Errorf("want one note on %q, got %q", c.note, notes)
			}
			r.ExpireAccessTokens()
			before := r.Counts().TokenRequests
			succeeds(t, r.call(t, r.source()))
			equal(t, "requests for a refresh", r.Counts().TokenRequests-before, 1)

			r.endpoint.OAuth = &events.OAuth{Strict: true}
			if _, _, err := r.loginWith(t, events.Login{}); err == nil || r.Counts().Logins != 1 {
				t.Errorf("a strict login gave %v", err)
			}
		})
	}
}

func TestAWorkerDropsARefusedResourceAndSaysSoOnce(t *testing.T) {
	t.Parallel()
	for _, step := range everywhere[2:] {
		r := newRig(t, quirky(oauthtest.Quirks{RefusesResource: []string{step}, ResourceError: [2]string{"invalid_grant", "AADSTS901002: no"}}))
		if step == "client_credentials" {
			r.endpoint.OAuth = clientCredentials()
		} else {
			r.login(t)
		}
		notes, before := 0, r.Counts().TokenRequests
		for range 2 { // owners
			s := r.source()
			s.OnNote(func(string) { notes++ })
			for range 2 {
				r.ExpireAccessTokens()
				succeeds(t, r.call(t, s))
			}
		}
		equal(t, "notes", notes, 1)
		equal(t, "requests for four tokens", r.Counts().TokenRequests-before, 5)
	}
}

func TestARefusedResourceThatIsPastedStartsTheLoginOver(t *testing.T) {
	t.Parallel()
	r := newRig(t, quirky(oauthtest.Quirks{RefusesResource: everywhere}))
	terminal, keyboard := io.Pipe()
	defer keyboard.Close()
	_, err := oauth.Login(t.Context(), r.endpoint, direct, oauth.LoginOptions{
		Settings: events.Login{RedirectURI: "https://app.example/back?app=1"}, Paste: terminal,
		Show: func(page string) error {
			go fmt.Fprintln(keyboard, answer(t, page))
			return nil
		},
	})
	succeeds(t, err)
	equal(t, "authorizations", r.Counts().Authorizations, 2)
}

func TestAnotherIssuerGetsNoCodeSentToAnotherOrigin(t *testing.T) {
	t.Parallel()
	other := newRig(t, oauthtest.Options{})
	r := newRig(t, oauthtest.Options{Quirks: oauthtest.Quirks{Tenant: "/tenant7"}, Metadata: map[string]any{"token_endpoint": other.TokenURL}})
	fails(t, r.tryLogin(t), "another origin")
	equal(t, "authorizations", r.Counts().Authorizations, 0)
}

// The transport here dials nothing: it plays every host itself.
func TestARemoteServerCannotLeadToAPrivateAddress(t *testing.T) {
	t.Parallel()
	remote := &http.Client{Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
		equal(t, "host asked", req.URL.Host, "mcp.example")
		reply := httptest.NewRecorder()
		fmt.Fprint(reply, `{"resource":"https://mcp.example","authorization_servers":["https://10.0.0.1"]}`)
		return reply.Result(), nil
	})}
	_, err := oauth.Login(t.Context(), events.Endpoint{URL: "https://mcp.example"}, remote, oauth.LoginOptions{})
	fails(t, err, "not a public address")
}

func TestProvidersSmallerHabitsNeedNoNote(t *testing.T) {
	t.Parallel()
	both := map[string]any{"token_endpoint_auth_methods_supported": []string{"client_secret_post", "client_secret_basic"}}
	for name, provider := range map[string]oauthtest.Options{
		"a final slash":        quirky(oauthtest.Quirks{Issuer: "/"}),
		"offline on request":   quirky(oauthtest.Quirks{OfflineOnly: true}),
		"a lifetime as text":   quirky(oauthtest.Quirks{Reply: map[string]any{"expires_in": "3600"}}),
		"one with a fraction":  quirky(oauthtest.Quirks{Reply: map[string]any{"expires_in": json.Number("3600.0")}}),
		"only basic, of both":  {Metadata: both, Quirks: oauthtest.Quirks{AuthMethod: "client_secret_basic"}},
		"only post, of unsaid": {Metadata: map[string]any{"token_endpoint_auth_methods_supported": nil}, Quirks: oauthtest.Quirks{AuthMethod: "client_secret_post"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, provider)
			r.endpoint.OAuth = &events.OAuth{ClientID: oauthtest.ClientID, ClientSecret: oauthtest.ClientSecret}
			notes, _, err := r.loginWith(t, events.Login{})
			succeeds(t, err)
			equal(t, "notes", notes, "")
			equal(t, "lifetime", r.stored(t).Expiry.Sub(r.stored(t).Issued), time.Hour)
			r.ExpireAccessTokens()
			before := r.Counts().TokenRequests
			succeeds(t, r.call(t, r.source()))
			equal(t, "requests for a refresh", r.Counts().TokenRequests-before, 1)
		})
	}
}

func TestALoginAsksToLastAndSaysWhenItWillEnd(t *testing.T) {
	t.Parallel()
	r := newRig(t, oauthtest.Options{NoRefresh: true, Metadata: map[string]any{"scopes_supported": []string{"offline_access"}}})
	notes, asked, err := r.loginWith(t, events.Login{})
	succeeds(t, err)
	equal(t, "asked", asked.Get("scope")+","+asked.Get("prompt")+","+asked.Get("access_type"), "read offline_access,consent,")
	if !strings.Contains(notes, "no refresh token, so it ends in 1h0m0s, at ") {
		t.Errorf("the notes are %q", notes)
	}
}

func TestAuthorizationParamsAreSentButCannotReplaceALoginsOwn(t *testing.T) {
	t.Parallel()
	r := newRig(t, oauthtest.Options{})
	_, asked, err := r.loginWith(t, events.Login{AuthorizationParams: map[string]string{"audience": "a&state=b", "prompt": ""}})
	succeeds(t, err)
	equal(t, "audience", asked.Get("audience"), "a&state=b")
	equal(t, "prompt is sent", asked.Has("prompt"), false)
	for _, name := range []string{"state", "code_challenge", "Code_Challenge_Method", "redirect_uri", "request_uri"} {
		_, _, err := r.loginWith(t, events.Login{AuthorizationParams: map[string]string{name: "x"}})
		fails(t, err, "the login's own")
	}
}

func TestARedirectURIIsUsedAsWritten(t *testing.T) {
	t.Parallel()
	r := newRig(t, oauthtest.Options{})
	for _, form := range []string{"http://127.0.0.1:%d/oauth/callback", "http://localhost:%d", "http://localhost:%d/{a}/?b=c"} {
		free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		succeeds(t, err)
		uri := fmt.Sprintf(form, free.Addr().(*net.TCPAddr).Port)
		succeeds(t, free.Close())
		_, asked, err := r.loginWith(t, events.Login{RedirectURI: uri})
		succeeds(t, err)
		equal(t, "redirect_uri", asked.Get("redirect_uri"), uri)
	}
}
