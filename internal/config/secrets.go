package config

import (
	"net/url"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/environ"
	"github.com/toolberth/toolberth/internal/lazyregexp"
)

// hidden is shown in place of a value.
const hidden = "***"

var (
	// publicVariables say where things are. Striking them would make every
	// path in an error unreadable.
	publicVariables = []string{"HOME", "USER", "USERNAME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "PATH", "PWD", "TMPDIR", "TEMP", "TMP", "LANG", "SHELL"}
	namedValue      = lazyregexp.New(`(?s)^([\w.-]+)(?:=|: ?)(.+)$`)
	authScheme      = lazyregexp.New(`(?i)^(bearer|basic|token) +`)
)

// secret records that value must never be printed, and returns it.
func (e *entry) secret(value, shownAs string) string {
	trimmed := strings.TrimSpace(value)
	if _, ok := e.origins[trimmed]; !ok && trimmed != "" {
		e.origins[trimmed] = shownAs
	}
	return value
}

func (e *entry) fromVariable(name, value string) string {
	if slices.Contains(publicVariables, name) || environ.IsCommonplace(value) && !environ.IsLikelySecretName(name) {
		return value
	}
	return e.secret(value, "${"+name+"}")
}

// findLiteralSecrets adds what was written out in the file under a telling name,
// and the parts of known secrets that a server might repeat alone.
func (e *entry) findLiteralSecrets() {
	ep := &e.spec.Endpoint
	for _, values := range []map[string]string{ep.Env, ep.Headers} {
		for name, value := range values {
			e.findInValue(name, value)
		}
	}
	flag := ""
	for _, arg := range ep.Args {
		switch m := namedValue.FindStringSubmatch(arg); {
		case m != nil && !strings.HasPrefix(m[2], "//"):
			e.findInValue(flag, arg)
			e.findInValue(m[1], m[2])
		case !strings.HasPrefix(arg, "--"):
			e.findInValue(flag, arg)
		}
		if flag = ""; plainFlag.MatchString(arg) {
			flag = arg
		}
	}
	e.findInValue("", ep.URL)
}

func (e *entry) findInValue(name, value string) {
	if environ.IsLikelySecretName(name) && !environ.IsCommonplace(value) {
		e.secret(authScheme.ReplaceAllString(value, ""), hidden)
	}
	u, err := url.Parse(value)
	if err != nil || u.Host == "" {
		return
	}
	if password, ok := u.User.Password(); ok {
		e.secret(password, hidden)
	}
	for key, values := range u.Query() {
		if environ.IsLikelySecretName(key) && !environ.IsCommonplace(values[0]) {
			e.secret(values[0], hidden)
		}
	}
}

func (e *entry) secrets() []string {
	var secrets []string
	for value := range e.origins {
		secrets = append(secrets, value)
	}
	return sortedSet(secrets)
}
