package access

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/toolberth/toolberth/internal/netaddr"
)

// ResourceMetadataPath is where a client that was refused learns how to sign in. The path
// and query of an MCP endpoint may follow it.
const ResourceMetadataPath = "/.well-known/oauth-protected-resource"

// PublicURL is the origin under which clients and browsers reach a fleet's gateways, or ""
// if none was given.
type PublicURL string

// ParsePublicURL returns an origin as browsers write it.
func ParsePublicURL(text string) (PublicURL, error) {
	u, err := url.Parse(strings.ToLower(text))
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || u.User != nil {
		return "", fmt.Errorf("%q is not a URL such as https://mcp.example.com", text)
	}
	origin := u.Scheme + "://" + strings.TrimSuffix(u.Host, map[string]string{"https": ":443", "http": ":80"}[u.Scheme])
	if u.Path != "" && u.Path != "/" || u.RawQuery != "" || u.Fragment != "" {
		return "", fmt.Errorf("%q has more than a scheme, a host and a port: write %s", text, origin)
	}
	return PublicURL(origin), nil
}

// Of returns the public URL. Without one it returns the origin that the request was sent
// to if that is on loopback, and else "": any other Host is only the sender's word.
func (p PublicURL) Of(r *http.Request) string {
	if p != "" {
		return string(p)
	}
	origin := "http://" + r.Host
	if r.TLS != nil {
		origin = "https://" + r.Host
	}
	if u, err := url.Parse(origin); err != nil || u.Host != r.Host || !netaddr.IsLoopback(u.Hostname()) {
		return ""
	}
	return origin
}
