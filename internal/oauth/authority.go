package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/toolberth/toolberth/internal/mcpwire"
)

// authority is the authorization server in charge of an MCP server.
type authority struct {
	// Its Issuer is the one that the MCP server named, and that a client is bound to.
	*oauthex.AuthServerMeta
	// alias is the issuer in its metadata, if that is another.
	alias string
	// resource is the name by which it knows the MCP server.
	resource string
	// scopes are what the MCP server asks for to begin with.
	scopes []string
}

// readMetadata fills in a's metadata, if the issuer publishes any. The go-sdk's
// getter is not used because it refuses what large providers publish.
func (w *web) readMetadata(ctx context.Context, a *authority, issuer string) error {
	step := "read the metadata of the authorization server " + w.quote(issuer)
	u, err := url.Parse(issuer)
	if err != nil || u.Host == "" {
		return errors.New(step + ": that is not a URL")
	}
	const oauth, openID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"
	origin, path := mcpwire.Origin(u), u.EscapedPath()
	standard := []string{origin + oauth + path, origin + openID + path, origin + path + openID}
	for _, location := range union(standard, []string{origin + path + oauth, origin + oauth, origin + openID}) {
		var m oauthex.AuthServerMeta
		found := w.getJSON(ctx, location, &m)
		if w.failure != nil {
			return w.explain(step, nil)
		}
		if !found || cmp.Or(m.Issuer, m.TokenEndpoint) == "" {
			continue
		}
		if !slices.Contains(standard, location) {
			err = w.tolerate("has no metadata where RFC 8414 puts it", "that at "+w.quote(strings.TrimPrefix(location, origin))+" is used")
		}
		if err == nil && strings.TrimSuffix(m.Issuer, "/") != issuer {
			err = w.checkAlias(&m, issuer, origin)
			a.alias, m.Issuer = m.Issuer, issuer
		}
		if err != nil {
			return fmt.Errorf("%s: %w", step, err)
		}
		a.AuthServerMeta = &m
		break
	}
	return nil
}

// checkAlias checks metadata that names another issuer than it was fetched for. One
// tenant of a host could pose as another so, and must not get codes sent off that host.
func (w *web) checkAlias(m *oauthex.AuthServerMeta, issuer, origin string) error {
	within := func(address string) bool {
		u, err := url.Parse(address)
		return err == nil && u.Host != "" && mcpwire.Origin(u) == origin
	}
	mismatch := fmt.Sprintf("its issuer %s does not match issuer %s", w.quote(m.Issuer), w.quote(issuer))
	switch {
	case !within(m.Issuer):
		return errors.New(mismatch)
	case w.settings.TokenURL == "" && !within(m.TokenEndpoint):
		return errors.New(mismatch + ", and its token endpoint is on another origin; set oauth.tokenUrl to confirm that")
	}
	return w.tolerate("names another issuer in its metadata", "that is taken, as it has the same origin")
}

// isIssuer reports whether iss, from an authorization response, is the authority.
// In an alias, {tenantid} stands for one segment of a path.
func (a *authority) isIssuer(iss string) bool {
	if iss == a.Issuer || a.alias != "" && iss == a.alias {
		return true
	}
	before, after, template := strings.Cut(a.alias, "{tenantid}")
	tenant, starts := strings.CutPrefix(iss, before)
	tenant, ends := strings.CutSuffix(tenant, after)
	return template && starts && ends && tenant != "" && !strings.ContainsAny(tenant, "/?#")
}
