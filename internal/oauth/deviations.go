package oauth

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// tolerate takes a provider's departure from the specifications and notes it, or
// under oauth.strict refuses it. what completes "the authorization server".
func (w *web) tolerate(what, then string) error {
	if w.settings.Strict {
		return fmt.Errorf("the authorization server %s, and oauth.strict is set", what)
	}
	w.note(fmt.Sprintf("the authorization server %s, so %s; oauth.strict would refuse this", what, then))
	return nil
}

// dropResource has g's requests go without the resource from now on. The caller
// has checked oauth.strict.
func (w *web) dropResource(g *Grant) {
	if !g.NoResource {
		g.NoResource = true
		_ = w.tolerate("refuses the resource parameter", "it is left out, and the token may not be bound to this server")
	}
}

// resourceOf returns the resource to name in g's requests, or "".
func (w *web) resourceOf(g *Grant) string {
	if g.NoResource && !w.settings.Strict {
		return ""
	}
	return g.Resource
}

// refusesResource reports whether an OAuth error is about the resource parameter.
// Entra ID has numbers of its own, under several codes.
func refusesResource(code, description string) bool {
	return code == "invalid_target" || code == "invalid_resource" ||
		strings.Contains(description, "AADSTS901002") || strings.Contains(description, "AADSTS9010010") ||
		code == "invalid_request" && strings.Contains(strings.ToLower(description), "resource")
}

var entraHosts = []string{"login.microsoftonline.com", "login.microsoftonline.us", "login.partner.microsoftonline.cn"}

// isEntra reports whether the login page is that of Entra ID v2, which may show its
// refusal of the resource to the person and never send the browser back.
func (a *authority) isEntra() bool {
	page, err := url.Parse(a.AuthorizationEndpoint)
	return err == nil && slices.Contains(entraHosts, page.Hostname()) && strings.Contains(page.Path, "/v2.0/")
}

// offlineParams returns what providers want besides scopes before they give a
// refresh token. Those that do not know a parameter must ignore it (RFC 6749).
func (w *web) offlineParams(a *authority, scopes []string) url.Values {
	switch {
	case w.settings.Strict, a.isEntra(): // Entra ID would ask for an administrator's consent each time
		return url.Values{}
	case slices.Contains(scopes, "offline_access"):
		return url.Values{"prompt": {"consent"}}
	}
	return url.Values{"prompt": {"consent"}, "access_type": {"offline"}} // Google's way
}
