package config

import (
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/environ"
	"github.com/toolberth/toolberth/internal/lazyregexp"
)

// readPersonal reads the keys that make every caller bring a credential of its own.
func (e *entry) readPersonal(sharing field) {
	spec, ep := &e.spec, &e.spec.Endpoint
	credentials, named := e.keys.take("credentials"), e.keys.take("personalKeys")
	switch chosen := e.choice(credentials, "shared", "personal"); {
	case chosen == "shared" && named.set():
		e.fail(named, "cannot go with shared credentials")
	case chosen != "personal" && !named.set():
		return
	case !credentials.set():
		credentials = named
	}
	if sharing.set() && spec.Sharing != events.PerCaller {
		e.fail(sharing, `must be "caller", or left out, where credentials are personal`)
	}
	if hasCredential(ep.URL, ep.Args) || e.hasSecretVariable(append([]string{ep.URL}, ep.Args...)) {
		e.fail(credentials, "cannot be personal while the url or args have a secret, which all callers would share; move it to headers or env")
	}
	keys := e.personalKeys(named)
	if keys == nil {
		for _, values := range []map[string]string{ep.Headers, ep.Env} {
			for name, value := range values {
				if environ.IsLikelySecretName(name) && !slices.Contains(publicVariables, name) {
					keys = append(keys, name)
				} else if e.mayBeSecret(value) {
					e.note(credentials, "still gives every caller the entry's %s; if that is a credential, name it in personalKeys", name)
				}
			}
		}
	}
	if keys == nil && ep.Transport == events.Stdio {
		e.note(credentials, "leaves people nowhere to put a key; name its variable in personalKeys")
	}
	spec.Sharing, spec.Personal = events.PerCaller, &events.Personal{Keys: sortedSet(keys)}
}

func (e *entry) personalKeys(named field) (keys []string) {
	stdio := e.spec.Endpoint.Transport == events.Stdio
	for _, f := range e.items(named) {
		switch name := e.word(f); {
		case !httpguts.ValidHeaderFieldName(name) || strings.ContainsAny(name, "$%*"):
			e.fail(f, "must be the name of one header or variable")
		case stdio && environ.Steers(name) || !stdio && strings.EqualFold(name, "Host"):
			e.fail(f, "decides what runs, what is read or where requests go, so callers may not set it")
		default:
			keys = append(keys, name)
		}
	}
	return keys
}

// hasCredential reports whether a URL or a command's arguments carry a secret by a telling name.
func hasCredential(address string, args []string) bool {
	if u, err := url.Parse(address); err == nil && u.Host != "" {
		for name, values := range u.Query() {
			if environ.IsLikelySecretName(name) && !environ.IsCommonplace(values[0]) {
				return true
			}
		}
		return u.User != nil
	}
	for i, arg := range args {
		flag, value, joined := strings.Cut(arg, "=")
		if !joined && i+1 < len(args) {
			value = args[i+1]
		}
		named := plainFlag.MatchString(flag) && environ.IsLikelySecretName(flag) && !strings.HasPrefix(value, "-") && !environ.IsCommonplace(value)
		if named || setsCredential(arg) || hasCredential(arg, nil) {
			return true
		}
	}
	return false
}

// setsCredential reports whether an argument gives a secret to a header or a variable, as those
// of mcp-remote's --header and docker's -e do. A reference is left for the child to fill.
func setsCredential(arg string) bool {
	m := namedValue.FindStringSubmatch(arg)
	if m == nil || !environ.IsLikelySecretName(m[1]) || imageTag.MatchString(arg) {
		return false
	}
	value := authScheme.ReplaceAllString(m[2], "")
	return !environ.IsCommonplace(value) && !strings.HasPrefix(value, "$")
}

// imageTag is an argument such as valkey:latest, which is no header.
var imageTag = lazyregexp.New(`^[a-z0-9._-]+:(latest|v?\d+\.[\w.-]+|//.*)$`)

// hasSecretVariable reports whether any of the texts took a variable with a telling name.
func (e *entry) hasSecretVariable(texts []string) bool {
	for value, shownAs := range e.origins {
		name := strings.Trim(shownAs, "${}")
		if variableName.MatchString(name) && environ.IsLikelySecretName(name) && !environ.IsCommonplace(value) &&
			slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, value) }) {
			return true
		}
	}
	return false
}

// mayBeSecret reports whether a value has a credential's form, or came from outside the file.
func (e *entry) mayBeSecret(value string) bool {
	for known := range e.origins {
		if strings.Contains(value, known) {
			return true
		}
	}
	return authScheme.MatchString(value) || hasCredential(value, nil)
}
