package restrict

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/toolberth/toolberth/internal/lazyregexp"
)

var domainParts = lazyregexp.New(`^(?:([a-z]+)://)?(\[[^\]]*\]|[^:/?#]*)(?::(\d+|\*))?(?:[/?#].*)?$`)

// applyLibreChat applies LibreChat's list of the hosts that may be dialled.
func applyLibreChat(in settings, s Server, _ *Offer) {
	f := in.setting("mcpSettings.allowedDomains")
	u, err := url.Parse(s.Endpoint.URL)
	if err != nil || u.Host == "" {
		return
	}
	rules := in.rules(f)
	allowed := len(rules) == 0
	for _, rule := range rules {
		allowed = in.track(rule, "", allowsDomain(rule.Text, u)) || allowed
	}
	if !allowed {
		in.Fail(f, "does not list this server's host")
	}
}

// allowsDomain compares the scheme and the port only if the rule has them. A path
// and a leading "www." count for nothing, and "*.host" includes the host itself.
func allowsDomain(rule string, u *url.URL) bool {
	parts := domainParts.FindStringSubmatch(strings.ToLower(rule))
	if parts == nil {
		return false
	}
	scheme, pattern, port := parts[1], strings.TrimPrefix(strings.Trim(parts[2], "[]"), "www."), parts[3]
	host := strings.TrimPrefix(strings.ToLower(u.Hostname()), "www.")
	usualPort := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	return (scheme == "" || scheme == u.Scheme) && (port == "" || matchesText(port, cmp.Or(u.Port(), usualPort))) &&
		(matchesText(pattern, host) || pattern == "*."+host)
}
