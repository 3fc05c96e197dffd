package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/toolberth/toolberth/events"
)

// LoginOptions are the parts of a [Login] that involve a person.
type LoginOptions struct {
	// Previous is the stored grant, or nil. The new one asks for its scopes too,
	// and for those that the server has demanded since.
	Previous []byte
	// Shared is the server's own grant, for a caller's login. Only what the server's
	// challenges have said is read from it.
	Shared []byte
	// Settings are the entry's.
	Settings events.Login
	// NoResource leaves the resource parameter out, after [ErrResourceRefused].
	NoResource bool
	// Note, if set, is told what the person should know of the provider and the grant.
	Note func(string)
	// Show is given the URL at which the person authorizes, to open or to print.
	// Its error ends the login. It is called again if the person must start over.
	Show func(authorizationURL string) error
	// Paste, if set, is read for a line with the URL that the browser ended up
	// at, for a browser that cannot reach this machine. A read that is still
	// blocked when Login returns is abandoned, and ends when the reader does.
	Paste io.Reader
}

// Login has a person authorize access to the server, and returns the grant to
// store. It waits for the person until ctx ends. hc is as for [NewSource].
func Login(ctx context.Context, e events.Endpoint, hc *http.Client, o LoginOptions) (grant []byte, err error) {
	w, err := newWeb(e, hc, o.Note)
	if err != nil {
		return nil, err
	}
	a, g, previous, err := w.plan(ctx, o)
	if err != nil {
		return nil, err
	}
	back, err := listen(ctx, o.Settings.RedirectURI, w.settings.CallbackPort)
	if err != nil {
		return nil, err
	}
	defer back.close()
	if back.server == nil {
		w.note("the login cannot listen at oauth.redirectUri, so paste the address that the browser ends up at")
	}
	if err := w.chooseClient(ctx, a, &g, previous, back.uri); err != nil {
		return nil, err
	}
	err = w.authorize(ctx, a, &g, back, o)
	if errors.Is(err, errResourceDropped) {
		// The refusal was pasted, or it used up the code.
		w.dropResource(&g)
		err = w.authorize(ctx, a, &g, back, o)
	}
	if err != nil {
		return nil, err
	}
	if g.RefreshToken == "" {
		w.note(g.endNote(a))
	}
	return g.encode()
}

// plan finds the authority, and returns the new grant as far as it is known before it has a
// client, and the stored one.
func (w *web) plan(ctx context.Context, o LoginOptions) (a *authority, g, previous Grant, err error) {
	if w.settings.ClientCredentials {
		return nil, g, previous, errors.New("the server uses client credentials, which need no login")
	}
	if err := o.Settings.Check(); err != nil {
		return nil, g, previous, err
	}
	previous, err = parseGrant(o.Previous)
	if errors.Is(err, errNewerGrant) {
		return nil, g, previous, err // a damaged one is what a login replaces
	}
	c, err := w.probe(ctx)
	if err != nil {
		return nil, g, previous, err
	}
	// A server that refuses only calls has made its challenge to a worker.
	shared, _ := parseGrant(o.Shared)
	c.metadataURL, previous.Wanted = cmp.Or(c.metadataURL, previous.MetadataURL, shared.MetadataURL), union(previous.Wanted, shared.Wanted)
	a, err = w.discover(ctx, c)
	if err != nil {
		return nil, g, previous, err
	}
	if err := w.checkAuthority(a); err != nil {
		return nil, g, previous, err
	}
	g = Grant{
		ID: rand.Text(), Issuer: a.Issuer, Resource: a.resource, MetadataURL: c.metadataURL,
		TokenURL: a.TokenEndpoint, Scopes: w.loginScopes(a, previous),
	}
	if resource, set := o.Settings.AuthorizationParams["resource"]; set {
		g.Resource = resource
	} else if a.isEntra() && !w.settings.Strict {
		w.dropResource(&g)
	}
	g.NoResource = g.NoResource || o.NoResource
	return a, g, previous, nil
}

// endNote says when a login without a refresh token ends.
func (g Grant) endNote(a *authority) string {
	when := "when the server stops taking its token"
	if !g.Expiry.IsZero() {
		when = fmt.Sprintf("in %v, at %s", g.Expiry.Sub(g.Issued), g.Expiry.Local().Format("2006-01-02 15:04 MST"))
	}
	remedy := "oauth.scopes or oauth.authorizationParams may be able to ask for one"
	if slices.Contains(a.ScopesSupported, "offline_access") && !slices.Contains(g.Scopes, "offline_access") {
		remedy = "add offline_access to oauth.scopes to ask for one"
	}
	return "the login came with no refresh token, so it ends " + when + "; " + remedy
}

// checkAuthority refuses an authority to which a browser cannot safely be sent.
func (w *web) checkAuthority(a *authority) error {
	if len(a.CodeChallengeMethodsSupported) == 0 {
		if err := w.tolerate("does not implement PKCE, or does not say so", "S256 is sent all the same"); err != nil {
			return err
		}
	} else if !slices.Contains(a.CodeChallengeMethodsSupported, "S256") {
		return fmt.Errorf("the authorization server %s does not offer PKCE with S256, which MCP requires", w.quote(a.Issuer))
	}
	if token, err := url.Parse(a.TokenEndpoint); err == nil {
		if err := w.allow(token); err != nil {
			return err
		}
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
