package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// errResourceDropped marks the failure of a request that was made again without
// the resource.
var errResourceDropped = errors.New("it had refused the resource parameter")

// requestToken asks g's token endpoint for a token, and puts it in g. After a refusal
// it tries without the resource, or with the secret sent the other way, and g
// remembers what worked.
func (w *web) requestToken(ctx context.Context, step string, g *Grant, params url.Values) error {
	next := *g
	next.AuthMethod = cmp.Or(g.AuthMethod, authBasic)
	maySwitch := g.AuthMethod == "" || w.eitherAuth
	for {
		err := w.exchange(ctx, &next, params)
		if err == nil {
			if next.NoResource {
				w.dropResource(g) // for its note
			}
			*g = next
			return nil
		}
		d, denied := errors.AsType[*denial](err)
		switch {
		case denied && d.ofResource && !next.NoResource && !w.settings.Strict:
			next.NoResource = true
		case denied && maySwitch && (g.AuthMethod == "" || d.ofClient()):
			next.AuthMethod, maySwitch = otherAuth(next.AuthMethod), false
		case denied && strings.Contains(d.text, "AADSTS90009:") && !params.Has("scope") && len(g.Scopes) > 0:
			// Entra ID wants the scopes again from a client that is its own resource.
			params.Set("scope", strings.Join(g.Scopes, " "))
		case denied && next.NoResource != g.NoResource:
			return fmt.Errorf("%s: %w; %w", step, err, errResourceDropped)
		default:
			return w.explain(step, err)
		}
	}
}

// refresh trades g's refresh token for new tokens. One that the authority calls
// invalid is dropped, so that no owner ever sends it again.
func (w *web) refresh(ctx context.Context, g *Grant) error {
	err := w.requestToken(ctx, "refresh the OAuth token", g, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.RefreshToken}})
	if d, ok := errors.AsType[*denial](err); ok && d.code == "invalid_grant" && !d.ofResource {
		g.RefreshToken, g.Ended = "", d.text
		g.Serial++
		return g.endedError()
	}
	return err
}

func (g Grant) endedError() error {
	return fmt.Errorf("the OAuth login has ended (%s); log in again", cmp.Or(g.Ended, "it came with no refresh token"))
}

// fetch gets g a token by client credentials, with the scopes that c adds. It
// looks for the token endpoint if g has none, or if that is in doubt.
func (w *web) fetch(ctx context.Context, g *Grant, c challenge, doubt bool) (err error) {
	if w.settings.ClientID == "" || w.settings.ClientSecret == "" {
		return errors.New("the client_credentials grant needs oauth.clientId and oauth.clientSecret")
	}
	next := *g
	next.Scopes = union(g.Scopes, c.scopes())
	if w.settings.TokenURL != "" {
		// It may be another endpoint than last time, so both ways are tried.
		next.Resource, next.AuthMethod = w.resource(), ""
	} else if g.TokenURL == "" || doubt {
		if c == (challenge{}) {
			if c, err = w.probe(ctx); err != nil {
				return err
			}
		}
		a, err := w.discover(ctx, c)
		if err != nil {
			return err
		}
		if err := w.checkIssuer(a, *g); err != nil {
			return err
		}
		next.Issuer, next.Resource, next.TokenURL = a.Issuer, a.resource, a.TokenEndpoint
		next.AuthMethod, next.Scopes = a.authMethod(w.settings.ClientSecret), union(next.Scopes, a.scopes)
		w.eitherAuth = a.takesEitherAuth()
		if w.eitherAuth {
			next.AuthMethod = cmp.Or(g.AuthMethod, next.AuthMethod)
		}
	}
	if len(w.settings.Scopes) > 0 {
		next.Scopes = w.settings.Scopes
	}
	params := url.Values{"grant_type": {"client_credentials"}}
	if len(next.Scopes) > 0 {
		params.Set("scope", strings.Join(next.Scopes, " "))
	}
	if err := w.requestToken(ctx, "get an OAuth token by client credentials", &next, params); err != nil {
		return err
	}
	*g = next
	return nil
}
