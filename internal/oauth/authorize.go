package oauth

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"strings"

	"golang.org/x/oauth2"
)

// authorize sends the person to the authority once, and puts the tokens in g. It
// fails with errResourceDropped if it is worth doing again without the resource.
func (w *web) authorize(ctx context.Context, a *authority, g *Grant, back *callback, o LoginOptions) error {
	page, err := url.Parse(a.AuthorizationEndpoint)
	if err != nil {
		return errors.New("the authorization endpoint is not a URL")
	}
	verifier := oauth2.GenerateVerifier()
	query := page.Query()
	maps.Copy(query, w.offlineParams(a, g.Scopes))
	set := func(params map[string]string) string {
		for name, value := range params {
			query.Set(name, value)
			if value == "" {
				query.Del(name)
			}
		}
		page.RawQuery = query.Encode()
		return page.String()
	}
	set(o.Settings.AuthorizationParams)
	address := set(map[string]string{
		"response_type": "code", "client_id": g.ClientID, "redirect_uri": back.uri, "state": back.state,
		"code_challenge": oauth2.S256ChallengeFromVerifier(verifier), "code_challenge_method": "S256",
		"scope": strings.Join(g.Scopes, " "), "resource": w.resourceOf(g),
	})
	mayDrop := w.resourceOf(g) != "" && !w.settings.Strict
	without := &detour{address: set(map[string]string{"resource": ""}), when: func(response url.Values) bool {
		ours := !response.Has("iss") || a.isIssuer(response.Get("iss"))
		return mayDrop && ours && refusesResource(response.Get("error"), response.Get("error_description"))
	}}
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
	if err := w.checkResponse(a, response); err != nil {
		return err
	}
	return w.requestToken(ctx, "trade the authorization code for a token", g, url.Values{
		"grant_type": {"authorization_code"}, "code": {response.Get("code")}, "code_verifier": {verifier}, "redirect_uri": {back.uri},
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
