package oauth

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"golang.org/x/oauth2"

	"github.com/toolberth/toolberth/events"
)

// LoginOptions are the parts of a [Login] that involve a person.
type LoginOptions struct {
	// Previous is the stored grant, or nil. The new one asks for its scopes too,
	// and for those that the server has demanded since.
	Previous []byte
	// Show is given the URL at which the person authorizes, to open or to print.
	// Its error ends the login.
	Show func(authorizationURL string) error
	// Paste, if set, is read for a line with the URL that the browser ended up
	// at, for a browser that cannot reach this machine. A read that is still
	// blocked when Login returns is abandoned, and ends when the reader does.
	Paste io.Reader
}

// Login has a person authorize access to the server, and returns the grant to
// store. It waits for the person until ctx ends. hc is as for [NewSource].
func Login(ctx context.Context, e events.Endpoint, hc *http.Client, o LoginOptions) (grant []byte, err error) {
	w, err := newWeb(e, hc)
	if err != nil {
		return nil, err
	}
	if w.settings.ClientCredentials {
		return nil, errors.New("the server uses client credentials, which need no login")
	}
	previous, err := parseGrant(o.Previous)
	if errors.Is(err, errNewerGrant) {
		return nil, err // a damaged one is what a login replaces
	}
	c, err := w.probe(ctx)
	if err != nil {
		return nil, err
	}
	a, err := w.discover(ctx, c)
	if err != nil {
		return nil, err
	}
	if err := w.checkAuthority(a); err != nil {
		return nil, err
	}
	back, err := listen(ctx, w.settings.CallbackPort)
	if err != nil {
		return nil, err
	}
	defer back.close()
	g := Grant{ID: rand.Text(), Issuer: a.Issuer, Resource: a.resource, TokenURL: a.TokenEndpoint, Scopes: w.loginScopes(a, previous)}
	if err := w.chooseClient(ctx, a, &g, previous, back.uri); err != nil {
		return nil, err
	}

	verifier := oauth2.GenerateVerifier()
	config := oauth2.Config{ClientID: g.ClientID, RedirectURL: back.uri, Scopes: g.Scopes, Endpoint: oauth2.Endpoint{AuthURL: a.AuthorizationEndpoint}}
	if err := o.Show(config.AuthCodeURL(back.state, oauth2.S256ChallengeOption(verifier), oauth2.SetAuthURLParam("resource", g.Resource))); err != nil {
		return nil, err
	}
	response, err := back.await(ctx, o.Paste)
	if err != nil {
		return nil, err
	}
	if err := w.checkResponse(a, response); err != nil {
		return nil, err
	}
	err = w.requestToken(ctx, "trade the authorization code for a token", &g, url.Values{
		"grant_type": {"authorization_code"}, "code": {response.Get("code")}, "code_verifier": {verifier}, "redirect_uri": {back.uri},
	})
	if err != nil {
		return nil, err
	}
	return g.encode()
}

// checkAuthority refuses an authority to which a browser cannot safely be sent.
func (w *web) checkAuthority(a *authority) error {
	if !slices.Contains(a.CodeChallengeMethodsSupported, "S256") {
		return fmt.Errorf("the authorization server %s does not offer PKCE with S256, which MCP requires", w.quote(a.Issuer))
	}
	page, err := url.Parse(a.AuthorizationEndpoint)
	if err != nil || page.Host == "" {
		return fmt.Errorf("the authorization server %s has no page to log in at; it may want the client_credentials grant", w.quote(a.Issuer))
	}
	return w.allow(page)
}

func (w *web) loginScopes(a *authority, previous Grant) []string {
	if len(w.settings.Scopes) > 0 {
		return w.settings.Scopes
	}
	if previous.Issuer != a.Issuer {
		previous.Scopes = nil
	}
	scopes := union(previous.Scopes, a.scopes, previous.Wanted)
	// Alone, offline_access would take the place of the authority's default scopes.
	if len(scopes) > 0 && slices.Contains(a.ScopesSupported, "offline_access") {
		return union(scopes, []string{"offline_access"})
	}
	return scopes
}

// checkResponse checks an authorization response. The issuer goes first (RFC
// 9207): nothing else in another party's response may be believed, or shown.
func (w *web) checkResponse(a *authority, response url.Values) error {
	switch {
	case !response.Has("iss") && a.AuthorizationResponseIssParameterSupported:
		return fmt.Errorf("the login's answer names no issuer, though %s says that its answers do", w.quote(a.Issuer))
	case response.Has("iss") && response.Get("iss") != a.Issuer:
		return fmt.Errorf("the login's answer comes from %s, not from %s", w.quote(response.Get("iss")), w.quote(a.Issuer))
	case response.Has("error"):
		return fmt.Errorf("the login was refused: %s", w.quoteError(response.Get("error"), response.Get("error_description")))
	case response.Get("code") == "":
		return errors.New("the login's answer has no authorization code")
	}
	return nil
}
