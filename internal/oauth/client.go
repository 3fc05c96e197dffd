package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/toolberth/toolberth/events"
)

// The ways in which a client authenticates at the token endpoint.
const (
	authNone  = "none"
	authPost  = "client_secret_post"
	authBasic = "client_secret_basic"
)

// isDocumentURL reports whether the configured client ID has the form of a
// client ID metadata document's URL.
func isDocumentURL(settings events.OAuth) bool {
	u, err := url.Parse(settings.ClientID)
	return err == nil && u.Scheme == "https" && strings.Trim(u.Path, "/") != "" && settings.ClientSecret == ""
}

// authMethod picks how a client with this secret authenticates.
func (a *authority) authMethod(secret string) string {
	switch {
	case secret == "":
		return authNone
	case slices.Contains(a.TokenEndpointAuthMethodsSupported, authPost):
		return authPost
	default:
		return authBasic
	}
}

// takesEitherAuth reports whether the metadata leaves open how a given client must
// send its secret. Many providers list both ways, and allow each client one.
func (a *authority) takesEitherAuth() bool {
	methods := a.TokenEndpointAuthMethodsSupported
	return len(methods) == 0 || slices.Contains(methods, authPost) && slices.Contains(methods, authBasic)
}

func otherAuth(method string) string {
	if method == authPost {
		return authBasic
	}
	return authPost
}

// checkIssuer refuses to show a configured client to another authorization
// server than the one it was last used with, just because the MCP server says so.
func (w *web) checkIssuer(a *authority, previous Grant) error {
	portable := isDocumentURL(w.settings) || w.settings.TokenURL != ""
	if portable || previous.ClientID != w.settings.ClientID || previous.Issuer == "" || previous.Issuer == a.Issuer {
		return nil
	}
	return fmt.Errorf("the server now names the authorization server %s, but its client belongs to %s; set an oauth.clientId for the new one, or oauth.tokenUrl to confirm the move",
		w.quote(a.Issuer), w.quote(previous.Issuer))
}

// chooseClient fills in g's client: the configured one if the authority can use
// it, or else one that it registers. A registration is never used for a second
// login: if the authority had forgotten it, the browser would just not come back.
func (w *web) chooseClient(ctx context.Context, a *authority, g *Grant, previous Grant, redirectURI string) error {
	unusable := isDocumentURL(w.settings) && !a.ClientIDMetadataDocumentSupported && a.RegistrationEndpoint != ""
	if w.settings.ClientID != "" && !unusable {
		g.ClientID, g.AuthMethod = w.settings.ClientID, a.authMethod(w.settings.ClientSecret)
		w.eitherAuth = g.AuthMethod != authNone && a.takesEitherAuth()
		return w.checkIssuer(a, previous)
	}
	const advice = "register a client there yourself, and set oauth.clientId and oauth.callbackPort or oauth.redirectUri"
	if a.RegistrationEndpoint == "" {
		return fmt.Errorf("the authorization server %s does not register clients; %s", w.quote(a.Issuer), advice)
	}
	metadata := &oauthex.ClientRegistrationMetadata{
		ClientName: "toolberth", ApplicationType: cmp.Or(w.application, "native"), RedirectURIs: []string{redirectURI},
		GrantTypes: []string{"authorization_code"}, ResponseTypes: []string{"code"}, Scope: strings.Join(g.Scopes, " "),
	}
	if len(a.GrantTypesSupported) == 0 || slices.Contains(a.GrantTypesSupported, "refresh_token") {
		metadata.GrantTypes = append(metadata.GrantTypes, "refresh_token")
	}
	// A public client comes first because it has no secret that could expire.
	for _, method := range []string{authNone, authPost, authBasic} {
		if slices.Contains(a.TokenEndpointAuthMethodsSupported, method) {
			metadata.TokenEndpointAuthMethod = method
			break
		}
	}
	client, err := oauthex.RegisterClient(ctx, a.RegistrationEndpoint, metadata, w.client)
	if err != nil {
		answer := fmt.Sprint("HTTP ", w.status)
		if refusal, ok := errors.AsType[*oauthex.ClientRegistrationError](err); ok {
			answer = w.quoteError(refusal.ErrorCode, refusal.ErrorDescription)
		} else if w.status == http.StatusNotFound {
			answer += ", so the server may not use OAuth at all"
		} else if w.status < 300 {
			answer = "no usable client"
		}
		return w.explain("register a client with "+w.quote(a.Issuer), fmt.Errorf("it answered %s; %s", answer, advice))
	}
	g.Registered, g.ClientID, g.ClientSecret, g.AuthMethod = true, client.ClientID, client.ClientSecret, client.TokenEndpointAuthMethod
	if g.ClientSecret == "" || g.AuthMethod == "" {
		g.AuthMethod = a.authMethod(g.ClientSecret)
		w.eitherAuth = g.AuthMethod != authNone && a.takesEitherAuth()
	}
	return nil
}
