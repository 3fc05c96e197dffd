package restrict

import (
	"net/url"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/config/expand"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/tree"
)

// matchesServer tests a rule of Claude Code's or VS Code's lists of servers.
func matchesServer(in settings, s Server, rule field.Field, matchURL func(pattern, address string) bool) bool {
	ep := s.Endpoint
	// A rule's variables are not the entry's own, and leave no trace in it.
	trial := expand.New(new(field.Reader), s.Scope)
	name, command, address := rule.Get("serverName"), rule.Get("serverCommand"), rule.Get("serverUrl")
	switch {
	case name.Is(tree.Scalar):
		return name.Text == s.ListedAs
	case command.Is(tree.List):
		written := append(s.Value.Get("command").Scalars(), s.Value.Get("args").Scalars()...)
		expanded := command.Scalars()
		for i, word := range expanded {
			expanded[i] = trial.Braced(rule, word)
		}
		return slices.Equal(command.Scalars(), written) || slices.Equal(expanded, append([]string{ep.Command}, ep.Args...))
	case address.Is(tree.Scalar):
		return matchURL(trial.Braced(rule, address.Text), ep.URL)
	}
	in.Fail(rule, `needs "serverName", "serverCommand" or "serverUrl"`)
	return false
}

// matchesURL matches origin and path apart, so that a star in a host cannot reach
// into the path. A pattern with no path matches any.
func matchesURL(pattern, address string) bool {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return false
	}
	scheme, rest, ok := strings.Cut(pattern, "://")
	if !ok {
		return matchesText(pattern, address)
	}
	host, path, hasPath := strings.Cut(rest, "/")
	return matchesText(strings.ToLower(scheme), u.Scheme) && matchesText(strings.ToLower(host), strings.TrimSuffix(strings.ToLower(u.Host), ".")) &&
		(!hasPath || matchesText("/"+path, u.RequestURI()))
}
