package config

import (
	"cmp"
	"math"
	"net/url"
	"strconv"
)

// readCodexCallback reads the redirect URI that Codex has for all its servers. The port
// goes into the URI: in the endpoint it would change the server's identity, and end its logins.
func (e *entry) readCodexCallback(oauth field) {
	if e.spec.Endpoint.Headers["Authorization"] != "" && !oauth.set() {
		return // there is no login
	}
	e.readRedirect(e.setting("mcp_oauth_callback_url"), 0)
	f := e.setting("mcp_oauth_callback_port")
	if !f.set() || oauth.get("callbackPort") != nil {
		return
	}
	port := strconv.Itoa(e.count(f, math.MaxUint16))
	switch u, err := url.Parse(cmp.Or(e.spec.Login.RedirectURI, "http://127.0.0.1/callback")); {
	case err == nil && u.Scheme == "http" && u.Host == "127.0.0.1":
		u.Host += ":" + port
		e.spec.Login.RedirectURI = u.String()
	case err != nil || u.Port() != port || u.Hostname() != "localhost" && u.Hostname() != "127.0.0.1":
		e.note(f, "is ignored beside this redirect URI; set the server's oauth.callbackPort")
	}
}

// readCodexResource reads the resource that a login asks for.
func (e *entry) readCodexResource() {
	login := &e.spec.Login
	if resource := e.text(e.keys.take("oauth_resource")); resource != "" {
		if login.AuthorizationParams == nil {
			login.AuthorizationParams = map[string]string{}
		}
		login.AuthorizationParams["resource"] = resource
	}
}
