package events

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// Login has the OAuth settings that only a person's login uses. They are no part
// of the server's identity, so changing them keeps its connection and its grant.
type Login struct {
	// RedirectURI is sent exactly as it is.
	RedirectURI string `json:"redirectUri,omitempty"`
	// AuthorizationParams are laid over the authorization request's own. An empty
	// value leaves its parameter out.
	AuthorizationParams map[string]string `json:"authorizationParams,omitempty"`
}

// reservedParams protect a login, or could replace those that do.
var reservedParams = []string{
	"state", "code_challenge", "code_challenge_method", "redirect_uri", "response_type", "response_mode",
	"client_id", "scope", "request", "request_uri",
}

// Check returns why a login cannot use these settings, or nil.
func (l Login) Check() error {
	if u, err := url.Parse(l.RedirectURI); l.RedirectURI != "" && (err != nil || u.Scheme == "" || u.Opaque != "" || u.Fragment != "") {
		return errors.New("the redirect URI must be a whole URL with no fragment, such as http://localhost:7777/callback")
	}
	for _, name := range slices.Sorted(maps.Keys(l.AuthorizationParams)) {
		if slices.Contains(reservedParams, strings.ToLower(strings.TrimSpace(name))) {
			return fmt.Errorf("the authorization parameter %q is the login's own; oauth.clientId, oauth.scopes and oauth.redirectUri set those that can change", name)
		}
	}
	return nil
}
