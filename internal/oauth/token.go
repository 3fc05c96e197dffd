package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// denial is an OAuth error from the token endpoint.
type denial struct{ code, text string }

func (d *denial) Error() string { return d.text }

// requestToken asks g's token endpoint for a token, and puts it in g.
func (w *web) requestToken(ctx context.Context, step string, g *Grant, params url.Values) error {
	params.Set("resource", g.Resource)
	// This config serves every grant type, as it is the only one in x/oauth2 that
	// can send the resource with a refresh.
	config := clientcredentials.Config{
		ClientID: g.ClientID, ClientSecret: w.settings.ClientSecret,
		TokenURL: cmp.Or(w.settings.TokenURL, g.TokenURL), EndpointParams: params,
	}
	if g.Registered {
		config.ClientSecret = g.ClientSecret
	}
	switch g.AuthMethod {
	case "":
	case authNone:
		config.AuthStyle, config.ClientSecret = oauth2.AuthStyleInParams, ""
	case authPost:
		config.AuthStyle = oauth2.AuthStyleInParams
	default:
		config.AuthStyle = oauth2.AuthStyleInHeader
	}
	w.failure = nil
	token, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, w.client))
	if err != nil {
		return w.explain(step, w.tokenError(err, g.ClientSecret, g.RefreshToken, g.AccessToken, params.Get("code"), params.Get("code_verifier")))
	}
	if strings.ContainsFunc(token.AccessToken, func(c rune) bool { return c < ' ' || c > '~' }) {
		return fmt.Errorf("%s: the token has characters that an HTTP header cannot carry", step)
	}
	g.AccessToken, g.RefreshToken = token.AccessToken, cmp.Or(token.RefreshToken, g.RefreshToken)
	g.Issued, g.Expiry = time.Now().UTC(), token.Expiry.UTC()
	// A token that is expired from birth would be renewed for every request.
	if soonest := g.Issued.Add(time.Second); !g.Expiry.IsZero() && g.Expiry.Before(soonest) {
		g.Expiry = soonest
	}
	g.Serial++
	return nil
}

// tokenError classes a failure of x/oauth2, whose own text may quote the reply.
func (w *web) tokenError(err error, secrets ...string) error {
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case !ok && w.status == 0:
		return errors.New("the token endpoint's URL is not valid")
	case !ok:
		return &blip{error: errors.New("the token endpoint's reply holds no token")}
	case refusal.ErrorCode == "":
		return fmt.Errorf("the token endpoint answered HTTP %d", w.status)
	}
	d := &denial{refusal.ErrorCode, "the token endpoint answered " + w.quoteError(refusal.ErrorCode, refusal.ErrorDescription, secrets...)}
	if d.code == "temporarily_unavailable" || d.code == "server_error" || d.code == "slow_down" {
		return &blip{error: d}
	}
	return d
}

// refresh trades g's refresh token for new tokens. One that the authority calls
// invalid is dropped, so that no owner ever sends it again.
func (w *web) refresh(ctx context.Context, g *Grant) error {
	err := w.requestToken(ctx, "refresh the OAuth token", g, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.RefreshToken}})
	if d, ok := errors.AsType[*denial](err); ok && d.code == "invalid_grant" {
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
		next.Resource = w.resource()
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
	}
	if len(w.settings.Scopes) > 0 {
		next.Scopes = w.settings.Scopes
	}
	params := url.Values{}
	if len(next.Scopes) > 0 {
		params.Set("scope", strings.Join(next.Scopes, " "))
	}
	if err := w.requestToken(ctx, "get an OAuth token by client credentials", &next, params); err != nil {
		return err
	}
	*g = next
	return nil
}
