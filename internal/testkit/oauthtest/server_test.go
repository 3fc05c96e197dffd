package oauthtest_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/toolberth/toolberth/internal/testkit/oauthtest"
)

// Other tests pass only because these checks would have failed them.
func TestTheServerChecksPKCEAndRevokesALoginWhoseRefreshTokenIsReused(t *testing.T) {
	s := oauthtest.Start(t, oauthtest.Options{})
	const resource, back = "http://example.com/mcp", "http://127.0.0.1/callback"
	trade := func(params url.Values) (*oauth2.Token, error) {
		params.Set("resource", resource)
		return (&clientcredentials.Config{
			ClientID: oauthtest.ClientID, ClientSecret: oauthtest.ClientSecret, TokenURL: s.TokenURL,
			AuthStyle: oauth2.AuthStyleInHeader, EndpointParams: params,
		}).Token(t.Context())
	}
	login := func(verifier string) (*oauth2.Token, error) {
		config := oauth2.Config{ClientID: oauthtest.ClientID, RedirectURL: back, Endpoint: oauth2.Endpoint{AuthURL: s.URL + "/authorize"}}
		req, _ := http.NewRequest(http.MethodGet, config.AuthCodeURL("s", oauth2.S256ChallengeOption("right"), oauth2.SetAuthURLParam("resource", resource)), nil)
		resp, err := http.DefaultTransport.RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		location, err := resp.Location()
		if err := errors.Join(err, resp.Body.Close()); err != nil {
			t.Fatal(err)
		}
		return trade(url.Values{"grant_type": {"authorization_code"}, "code": location.Query()["code"], "code_verifier": {verifier}, "redirect_uri": {back}})
	}
	accepts := func(token *oauth2.Token) bool {
		req, reply := httptest.NewRequest(http.MethodPost, resource, nil), httptest.NewRecorder()
		token.SetAuthHeader(req)
		s.Protect(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})).ServeHTTP(reply, req)
		return reply.Code == http.StatusOK
	}

	if _, err := login("wrong"); err == nil {
		t.Error("a wrong verifier was taken")
	}
	first, err := login("right")
	if err != nil {
		t.Fatal(err)
	}
	refresh := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {first.RefreshToken}}
	second, err := trade(refresh)
	if err != nil || !accepts(second) {
		t.Fatalf("the refreshed token is refused: %v", err)
	}
	if _, err := trade(refresh); err == nil || accepts(second) || s.Counts().Reuses != 1 {
		t.Errorf("after a reuse: %v, %+v", err, s.Counts())
	}
}
