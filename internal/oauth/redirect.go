package oauth

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"net/http"
	"net/url"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/toolberth/toolberth/events"
)

// Pending is a login whose person has been sent to the authority, and will come back to a
// web page that any process may serve. Its JSON holds secrets, so the caller seals it.
type Pending struct {
	State       string `json:"state"`
	Verifier    string `json:"verifier"`
	RedirectURI string `json:"redirectUri"`
	Grant       Grant  `json:"grant"`
	// These are what the rest of the login needs of the authority's metadata.
	Alias       string `json:"alias,omitempty"`
	NamesIssuer bool   `json:"namesIssuer,omitempty"`
	EitherAuth  bool   `json:"eitherAuth,omitempty"`
}

// ErrResourceRefused is a login that is worth beginning again with [LoginOptions.NoResource].
var ErrResourceRefused = errors.New("the authorization server refuses the resource parameter")

// Begin is the first half of a [Login] that comes back to redirectURI. It returns the
// address to send the person to. Of the options, Show and Paste are not used.
func Begin(ctx context.Context, e events.Endpoint, hc *http.Client, redirectURI string, o LoginOptions) (address string, _ Pending, _ error) {
	w, err := newWeb(e, hc, o.Note)
	if err != nil {
		return "", Pending{}, err
	}
	if u, err := url.Parse(redirectURI); err == nil && !isLoopback(u) {
		w.application = "web"
	}
	a, g, previous, err := w.plan(ctx, o)
	if err == nil {
		err = w.chooseClient(ctx, a, &g, previous, redirectURI)
	}
	if err != nil {
		return "", Pending{}, err
	}
	p := Pending{
		State: rand.Text(), Verifier: oauth2.GenerateVerifier(), RedirectURI: redirectURI, Grant: g,
		Alias: a.alias, NamesIssuer: a.AuthorizationResponseIssParameterSupported, EitherAuth: w.eitherAuth,
	}
	address, err = w.authorizationURL(a, p, o.Settings)
	return address, p, err
}

// Finish takes the query with which the person has come back, and returns the grant to store.
func (p Pending) Finish(ctx context.Context, e events.Endpoint, hc *http.Client, response url.Values) (grant []byte, err error) {
	if subtle.ConstantTimeCompare([]byte(response.Get("state")), []byte(p.State)) != 1 {
		return nil, errors.New("the answer belongs to another login")
	}
	w, err := newWeb(e, hc, nil)
	if err != nil {
		return nil, err
	}
	w.eitherAuth = p.EitherAuth
	a := &authority{alias: p.Alias, AuthServerMeta: &oauthex.AuthServerMeta{Issuer: p.Grant.Issuer, AuthorizationResponseIssParameterSupported: p.NamesIssuer}}
	if w.mayDropResource(a, &p.Grant, response) {
		return nil, ErrResourceRefused
	}
	switch err := w.trade(ctx, a, &p, response); {
	case errors.Is(err, errResourceDropped):
		return nil, ErrResourceRefused
	case err != nil:
		return nil, err
	}
	return p.Grant.encode()
}
