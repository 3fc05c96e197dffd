package conceal

import (
	"net/url"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/environ"
	"github.com/toolberth/toolberth/internal/lazyregexp"
)

var (
	publicVariables  = []string{"HOME", "USER", "USERNAME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "PATH", "PWD", "TMPDIR", "TEMP", "TMP", "LANG", "SHELL"}
	namedValue       = lazyregexp.New(`(?s)^([\w.-]+)(?:=|: ?)(.+)$`)
	authScheme       = lazyregexp.New(`(?i)^(bearer|basic|token) +`)
	variableName     = lazyregexp.New(`^[A-Za-z_][\w()]*$`)
	conventionalName = lazyregexp.New(`^[A-Z][A-Z0-9_]*$`)
	plainName        = lazyregexp.New(`^[A-Za-z_][A-Za-z_.-]{0,40}$`)
	// A short flag may have its value attached, as in -phunter2.
	plainFlag = lazyregexp.New(`^(--|-[A-Za-z]{1,2}|--[a-z][a-zA-Z.-]{0,40})$`)
)

// IsPublicVariable reports whether a variable says where things are. Striking its value
// would make every path in an error unreadable.
func IsPublicVariable(name string) bool { return slices.Contains(publicVariables, name) }

// IsVariableName reports whether a variable can have that name.
func IsVariableName(name string) bool { return variableName.MatchString(name) }

// IsConventionalName reports whether a name is written as variables usually are, in upper case.
func IsConventionalName(name string) bool { return conventionalName.MatchString(name) }

// LooksLikeName reports whether a word is so like a variable's name that it is no part of a password.
func LooksLikeName(name string) bool {
	return IsConventionalName(name) && (strings.Contains(name, "_") || !strings.ContainsAny(name, "0123456789"))
}

// IsPlainName reports whether the name of a header or a parameter is safe to repeat.
func IsPlainName(name string) bool { return plainName.MatchString(name) }

// IsFlag reports whether an argument is a flag with no value in it.
func IsFlag(arg string) bool { return plainFlag.MatchString(arg) }

// WithoutScheme returns a header's value with no "Bearer" or its like in front.
func WithoutScheme(value string) string { return authScheme.ReplaceAllString(value, "") }

// HasCredential reports whether a URL or a command's arguments carry a secret by a telling name.
func HasCredential(address string, args []string) bool {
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
		named := IsFlag(flag) && environ.IsLikelySecretName(flag) && !strings.HasPrefix(value, "-") && !environ.IsCommonplace(value)
		if named || setsCredential(arg) || HasCredential(arg, nil) {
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
	value := WithoutScheme(m[2])
	return !environ.IsCommonplace(value) && !strings.HasPrefix(value, "$")
}

// imageTag is an argument such as valkey:latest, which is no header.
var imageTag = lazyregexp.New(`^[a-z0-9._-]+:(latest|v?\d+\.[\w.-]+|//.*)$`)
