package endpoint

import (
	"cmp"
	"math"
	"net/url"
	"strconv"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config/expand"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/layout"
	"github.com/toolberth/toolberth/internal/config/tree"
)

// withClineClient adds the registered client, which Cline keeps beside "oauth".
func withClineClient(r *field.Reader, keys *field.Keys, oauth field.Field) field.Field {
	client := keys.Take("oauthClient")
	members := r.Members(client, tree.Fold)
	if len(members) == 0 || oauth.Set() && !oauth.Is(tree.Object) {
		return oauth
	}
	if oauth.Set() {
		members = append(members, oauth.Members...)
	}
	return field.At(&tree.Node{Kind: tree.Object, Line: client.Line, Members: members}, oauth.Path)
}

// GatherOAuthKeys moves Crush's oauth_client_id and its like into "oauth".
func GatherOAuthKeys(keys *field.Keys) {
	oauth := keys.Peek("oauth")
	if on, _ := tree.Truth(oauth.Value); !on {
		return
	}
	oauth.Value = &tree.Node{Kind: tree.Object, Line: oauth.Line}
	for _, key := range []string{"clientId", "clientSecret", "callbackPort"} {
		if f := keys.Take("oauth_" + key); f.Set() {
			oauth.Value.Members = append(oauth.Value.Members, tree.Member{Key: key, Line: f.Line, Value: f.Node})
		}
	}
	keys.Put(oauth)
}

// readCodexCallback reads the redirect URI that Codex has for all its servers. The port
// goes into the URI: in the endpoint it would change the server's identity, and end its logins.
func readCodexCallback(r *field.Reader, x *expand.Expander, file *layout.File, login *events.Login, oauth field.Field) {
	readRedirect(r, x, login, file.Setting("mcp_oauth_callback_url"), 0)
	f := file.Setting("mcp_oauth_callback_port")
	if !f.Set() || oauth.Get("callbackPort") != nil {
		return
	}
	port := strconv.Itoa(r.Count(f, math.MaxUint16))
	switch u, err := url.Parse(cmp.Or(login.RedirectURI, "http://127.0.0.1/callback")); {
	case err == nil && u.Scheme == "http" && u.Host == "127.0.0.1":
		u.Host += ":" + port
		login.RedirectURI = u.String()
	case err != nil || u.Port() != port || u.Hostname() != "localhost" && u.Hostname() != "127.0.0.1":
		r.Note(f, "is ignored beside this redirect URI; set the server's oauth.callbackPort")
	}
}

// readCodexResource reads the resource that a login asks for.
func readCodexResource(keys *field.Keys, x *expand.Expander, login *events.Login) {
	if resource := x.Text(keys.Take("oauth_resource")); resource != "" {
		if login.AuthorizationParams == nil {
			login.AuthorizationParams = map[string]string{}
		}
		login.AuthorizationParams["resource"] = resource
	}
}
