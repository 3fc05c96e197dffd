package oauth_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/oauthtest"
)

func clientCredentials() *events.OAuth {
	return &events.OAuth{ClientCredentials: true, ClientID: oauthtest.ClientID, ClientSecret: oauthtest.ClientSecret}
}

func TestClientCredentialsNeedNoLoginAndNoStore(t *testing.T) {
	withFakeTime(t, oauthtest.Options{}, func(t *testing.T, r *rig) {
		r.endpoint.OAuth = clientCredentials()
		fails(t, r.tryLogin(t), "need no login")
		s := r.source()
		together(t, 16, func() error { return r.call(t, s) })
		succeeds(t, r.call(t, r.source()))
		equal(t, "tokens for two owners", r.Counts().ClientCredentials, 1)

		r.store.fail(true, true)
		time.Sleep(time.Hour)
		succeeds(t, r.call(t, s))
		r.RevokeAll()
		succeeds(t, r.call(t, s))
		equal(t, "tokens", r.Counts().ClientCredentials, 3)
	})
}

func TestClientCredentialsStepUpAndKeepTheirScopes(t *testing.T) {
	withFakeTime(t, oauthtest.Options{}, func(t *testing.T, r *rig) {
		r.endpoint.OAuth = clientCredentials()
		s := r.source()
		succeeds(t, r.callPath(t, s, "/write"))
		time.Sleep(time.Hour)
		succeeds(t, r.call(t, r.source()))
		equal(t, "scopes", strings.Join(r.stored(t).Scopes, " "), "read write")
	})
}

func TestARefusedStepUpCostsNoOtherCall(t *testing.T) {
	withFakeTime(t, oauthtest.Options{Scopes: []string{"read"}}, func(t *testing.T, r *rig) {
		r.endpoint.OAuth = clientCredentials()
		s := r.source()
		for range 3 {
			fails(t, r.callPath(t, s, "/write"), "invalid_scope")
		}
		fails(t, r.callPath(t, s, "/write"), "too recently")
		r.ExpireAccessTokens()
		succeeds(t, r.call(t, s))
		equal(t, "token requests", r.Counts().TokenRequests, 5)
	})
}

func TestConfiguredScopesAreNeverWidenedAndATokenURLNeedsNoDiscovery(t *testing.T) {
	// This metadata is refused, so discovery would fail.
	withFakeTime(t, oauthtest.Options{Metadata: map[string]any{"issuer": "https://other.example"}}, func(t *testing.T, r *rig) {
		r.endpoint.OAuth = clientCredentials()
		r.endpoint.OAuth.TokenURL, r.endpoint.OAuth.Scopes = r.TokenURL, []string{"read"}
		s := r.source()
		succeeds(t, r.call(t, s))
		fails(t, r.callPath(t, s, "/write"), "add it to oauth.scopes")
		equal(t, "token requests", r.Counts().TokenRequests, 1)
	})
}

func TestWrongClientCredentialsAreRefusedWithoutAStormOrAnOldToken(t *testing.T) {
	withFakeTime(t, oauthtest.Options{}, func(t *testing.T, r *rig) {
		r.endpoint.OAuth = clientCredentials()
		succeeds(t, r.call(t, r.source()))
		r.endpoint.OAuth.ClientSecret = "secret-that/is wrong"
		s := r.source()
		for range 20 {
			fails(t, r.call(t, s), "invalid_client")
			time.Sleep(time.Second)
		}
		equal(t, "token requests", r.Counts().TokenRequests, 2)
		r.endpoint.OAuth.ClientSecret = ""
		fails(t, r.call(t, r.source()), "oauth.clientSecret")
	})
}

func TestAConfiguredSecretIsNotSentToANewAuthorizationServer(t *testing.T) {
	t.Parallel()
	old, moved := newRig(t, oauthtest.Options{}), newRig(t, oauthtest.Options{})
	old.endpoint.OAuth, moved.endpoint.OAuth, moved.store = clientCredentials(), clientCredentials(), old.store
	succeeds(t, old.call(t, old.source()))
	fails(t, moved.call(t, moved.source()), "belongs to")
	moved.endpoint.OAuth.Scopes = []string{"other"} // which makes a new grant for the same client
	fails(t, moved.call(t, moved.source()), "belongs to")

	old.endpoint.OAuth.ClientCredentials, moved.endpoint.OAuth.ClientCredentials = false, false
	old.login(t)
	fails(t, moved.tryLogin(t), "belongs to")
	equal(t, "token requests at the new server", moved.Counts().TokenRequests, 0)
}

func TestASecretFollowsNoRedirectToAnotherOrigin(t *testing.T) {
	t.Parallel()
	r := newRig(t, oauthtest.Options{})
	r.endpoint.OAuth = clientCredentials()
	r.endpoint.OAuth.TokenURL = serve(t, http.RedirectHandler(r.TokenURL, http.StatusTemporaryRedirect)) + "/?key=secret-in-url"
	fails(t, r.call(t, r.source()), "redirects to "+r.URL)
	equal(t, "token requests", r.Counts().TokenRequests, 0)
}
