package endpoint

import (
	"fmt"
	"math"
	"net/netip"
	"net/url"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config/conceal"
	"github.com/toolberth/toolberth/internal/config/expand"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/layout"
	"github.com/toolberth/toolberth/internal/config/tree"
)

// ReadLogin reads how a remote server's tokens are got, from oauth and the keys that clients have
// beside it. sent has the entry's headers.
func ReadLogin(r *field.Reader, keys *field.Keys, x *expand.Expander, file *layout.File, sent map[string]string, oauth field.Field) (*events.OAuth, events.Login) {
	oauth = withClineClient(r, keys, oauth)
	scopes := keys.Take("scopes", "oauthScopes")
	var login events.Login
	if sent["Authorization"] == "" || oauth.Set() { // or there is no login
		readCodexCallback(r, x, file, &login, oauth)
	}
	settings := readOAuth(r, x, &login, oauth, scopes)
	readCodexResource(keys, x, &login)
	return settings, login
}

// readOAuth also reads the clients' spellings, most of which differ from ours
// only in letter case and underscores. Codex has its scopes beside the URL.
func readOAuth(r *field.Reader, x *expand.Expander, login *events.Login, f, outerScopes field.Field) *events.OAuth {
	if f.Is(tree.Scalar) && (tree.Fold(f.Text) == "oauth" || r.Flag(f, false)) {
		f.Node = &tree.Node{Kind: tree.Object}
	}
	if f.Is(tree.Scalar) || !f.Set() && !outerScopes.Set() {
		return nil
	}
	keys := r.Keys(f)
	if !r.Flag(keys.Take("enabled"), true) {
		return nil
	}
	defer keys.Finish()
	o := &events.OAuth{
		ClientID:          x.Text(keys.Take("clientId")),
		ClientSecret:      x.Secrets.Add(x.Text(keys.Take("clientSecret")), conceal.Hidden),
		TokenURL:          x.URL(keys.Take("tokenUrl")),
		CallbackPort:      r.Count(keys.Take("callbackPort"), math.MaxUint16),
		Strict:            r.Flag(keys.Take("strict"), false),
		ClientCredentials: r.Choice(keys.Take("grant", "grantType"), "client_credentials", "authorization_code") == "client_credentials",
	}
	for _, scopes := range append(r.Items(keys.Take("scopes", "scope")), r.Items(outerScopes)...) {
		o.Scopes = append(o.Scopes, strings.Fields(x.Text(scopes))...)
	}
	o.Scopes = field.SortedSet(o.Scopes)
	redirect := keys.Take("redirectUri", "redirectUrl", "callbackUrl")
	if u, err := url.Parse(r.Word(redirect)); err == nil && o.CallbackPort == 0 && u.Port() != "" && (u.Hostname() == "localhost" || u.Hostname() == "127.0.0.1") {
		o.CallbackPort = r.Count(redirect.With(u.Port()), math.MaxUint16)
	}
	readRedirect(r, x, login, redirect, o.CallbackPort)
	login.AuthorizationParams = authorizationParams(r, x, keys.Take("authorizationParams"))
	if o.ClientCredentials && (o.ClientID == "" || o.ClientSecret == "") {
		r.Fail(f, `needs "clientId" and "clientSecret" for the client_credentials grant`)
	}
	return o
}

// readRedirect reads a redirect URI, which a login sends as it is written.
func readRedirect(r *field.Reader, x *expand.Expander, login *events.Login, f field.Field, port int) {
	if !f.Set() {
		return
	}
	uri := x.Text(f)
	if _, err := netip.ParseAddrPort(strings.Replace(uri, "localhost", "127.0.0.1", 1)); err == nil {
		uri = "http://" + uri // Kiro's way
	}
	switch err := (events.Login{RedirectURI: uri}).Check(); {
	case err != nil:
		r.Note(f, "is ignored: %v", err)
	case uri == fmt.Sprintf("http://localhost:%d/callback", port):
		login.RedirectURI = "" // the port alone says it
	default:
		login.RedirectURI = uri
	}
}

func authorizationParams(r *field.Reader, x *expand.Expander, f field.Field) map[string]string {
	var login events.Login
	for _, m := range r.Members(f, tree.Exact) {
		if login.AuthorizationParams == nil {
			login.AuthorizationParams = map[string]string{}
		}
		login.AuthorizationParams[m.Key] = ""
		if value := f.Child(m); !value.Is(tree.Null) {
			login.AuthorizationParams[m.Key] = x.Text(value)
		}
	}
	if err := login.Check(); err != nil {
		r.Fail(f, "cannot be used: %v", err)
	}
	return login.AuthorizationParams
}
