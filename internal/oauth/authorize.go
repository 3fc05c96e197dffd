package oauth

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"strings"

	"golang.org/x/oauth2"

	"github.com/toolberth/toolberth/events"
)

// authorize sends the person to the authority once, and puts the tokens in g. It
// fails with errResourceDropped if it is worth doing again without the resource.
func (w *web) authorize(ctx context.Context, a *authority, g *Grant, back *callback, o LoginOptions) error {
	p := Pending{State: back.state, Verifier: oauth2.GenerateVerifier(), RedirectURI: back.uri, Grant: *g}
	address, err := w.authorizationURL(a, p, o.Settings)
	if err != nil {
		return err
	}
	bare, asked := p, *g
	bare.Grant.Resource = ""
	without := &detour{when: func(response url.Values) bool { return w.mayDropResource(a, &asked, response) }}
	without.address, _ = w.authorizationURL(a, bare, o.Settings) // as above
	back.detour.Store(without)

	if err := o.Show(address); err != nil {
		return err
	}
	response, err := back.await(ctx, o.Paste)
	switch {
	case err != nil:
		return err
	case without.taken.Load():
		w.dropResource(g)
	case without.when(response):
		return errResourceDropped
	}
	p.Grant = *g
	err = w.trade(ctx, a, &p, response)
	*g = p.Grant
	return err
}

// authorizationURL returns the address at which the person logs in.
func (w *web) authorizationURL(a *authority, p Pending, settings events.Login) (string, error) {
	page, err := url.Parse(a.AuthorizationEndpoint)
	if err != nil {
		return "", errors.New("the authorization endpoint is not a URL")
	}
	query := page.Query()
	maps.Copy(query, w.offlineParams(a, p.Grant.Scopes))
	for _, params := range []map[string]string{settings.AuthorizationParams, {
		"response_type": "code", "client_id": p.Grant.ClientID, "redirect_uri": p.RedirectURI, "state": p.State,
		"code_challenge": oauth2.S256ChallengeFromVerifier(p.Verifier), "code_challenge_method": "S256",
		"scope": strings.Join(p.Grant.Scopes, " "), "resource": w.resourceOf(&p.Grant),
	}} {
		for name, value := range params {
			query.Set(name, value)
			if value == "" {
				query.Del(name)
			}
		}
	}
	page.RawQuery = query.Encode()
	return page.String(), nil
}

// mayDropResource reports whether a response is the authority's refusal of a resource
// that can be left out.
func (w *web) mayDropResource(a *authority, g *Grant, response url.Values) bool {
	ours := !response.Has("iss") || a.isIssuer(response.Get("iss"))
	return w.resourceOf(g) != "" && !w.settings.Strict && ours && refusesResource(response.Get("error"), response.Get("error_description"))
}

// trade checks an authorization response, and puts the tokens for its code in p's grant.
func (w *web) trade(ctx context.Context, a *authority, p *Pending, response url.Values) error {
	if err := w.checkResponse(a, response); err != nil {
		return err
	}
	return w.requestToken(ctx, "trade the authorization code for a token", &p.Grant, url.Values{
		"grant_type": {"authorization_code"}, "code": {response.Get("code")}, "code_verifier": {p.Verifier}, "redirect_uri": {p.RedirectURI},
	})
}

// checkResponse checks an authorization response. The issuer goes first (RFC
// 9207): nothing else in another party's response may be believed, or shown.
func (w *web) checkResponse(a *authority, response url.Values) error {
	switch {
	case !response.Has("iss") && a.AuthorizationResponseIssParameterSupported:
		return fmt.Errorf("the login's answer names no issuer, though %s says that its answers do", w.quote(a.Issuer))
	case response.Has("iss") && !a.isIssuer(response.Get("iss")):
		return fmt.Errorf("the login's answer comes from %s, not from %s", w.quote(response.Get("iss")), w.quote(a.Issuer))
	case response.Has("error"):
		return fmt.Errorf("the login was refused: %s", w.quoteError(response.Get("error"), response.Get("error_description")))
	case response.Get("code") == "":
		return errors.New("the login's answer has no authorization code")
	}
	return nil
}
