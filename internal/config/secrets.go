package config

import (
	"net/url"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/lazyregexp"
)

// hidden is shown in place of a value.
const hidden = "***"

var (
	// publicVariables say where things are. Striking them would make every
	// path in an error unreadable.
	publicVariables = []string{"HOME", "USER", "USERNAME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "PATH", "PWD", "TMPDIR", "TEMP", "TMP", "LANG", "SHELL"}
	// commonplace values turn up in any log by chance.
	commonplace = lazyregexp.New(`(?is)^(.{0,3}|\d{4,5}|true|false)$`)
	secretName  = lazyregexp.New(`(?i)token|secret|passw|pass$|pwd|key$|key[_-]|auth$|authorization|credential|bearer|cookie|signature|^sig$|(^|[_-])pat$|dsn`)
	namedValue  = lazyregexp.New(`(?s)^([\w.-]+)(?:=|: ?)(.+)$`)
	authScheme  = lazyregexp.New(`(?i)^(bearer|basic|token) +`)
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
	if slices.Contains(publicVariables, name) || commonplace.MatchString(value) && !secretName.MatchString(name) {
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
	if secretName.MatchString(name) && !commonplace.MatchString(value) {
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
		if secretName.MatchString(key) && !commonplace.MatchString(values[0]) {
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
