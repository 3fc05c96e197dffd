// Package conceal knows which of an entry's values are secret, and how to print the entry without them.
// It shows only what is plainly no secret, where internal/redact strikes only what looks like one.
package conceal

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/environ"
)

// Hidden is shown in place of a value.
const Hidden = "***"

// Secrets are the values of one entry that must never be printed. The zero value has none.
type Secrets struct {
	// shownAs maps each secret to what is shown in its place.
	shownAs map[string]string
}

// Add records that value must never be printed, and returns it.
func (s *Secrets) Add(value, shownAs string) string {
	if s.shownAs == nil {
		s.shownAs = map[string]string{}
	}
	trimmed := strings.TrimSpace(value)
	if _, ok := s.shownAs[trimmed]; !ok && trimmed != "" {
		s.shownAs[trimmed] = shownAs
	}
	return value
}

// AddVariable is [Secrets.Add] for a variable's value, unless that is plainly no secret.
func (s *Secrets) AddVariable(name, value string) string {
	if IsPublicVariable(name) || environ.IsCommonplace(value) && !environ.IsLikelySecretName(name) {
		return value
	}
	return s.Add(value, "${"+name+"}")
}

// AddLiterals adds what was written out in the file under a telling name,
// and the parts of known secrets that a server might repeat alone.
func (s *Secrets) AddLiterals(ep *events.Endpoint) {
	for _, values := range []map[string]string{ep.Env, ep.Headers} {
		for name, value := range values {
			s.findInValue(name, value)
		}
	}
	flag := ""
	for _, arg := range ep.Args {
		switch m := namedValue.FindStringSubmatch(arg); {
		case m != nil && !strings.HasPrefix(m[2], "//"):
			s.findInValue(flag, arg)
			s.findInValue(m[1], m[2])
		case !strings.HasPrefix(arg, "--"):
			s.findInValue(flag, arg)
		}
		if flag = ""; IsFlag(arg) {
			flag = arg
		}
	}
	s.findInValue("", ep.URL)
}

func (s *Secrets) findInValue(name, value string) {
	if environ.IsLikelySecretName(name) && !environ.IsCommonplace(value) {
		s.Add(WithoutScheme(value), Hidden)
	}
	u, err := url.Parse(value)
	if err != nil || u.Host == "" {
		return
	}
	if password, ok := u.User.Password(); ok {
		s.Add(password, Hidden)
	}
	for key, values := range u.Query() {
		if environ.IsLikelySecretName(key) && !environ.IsCommonplace(values[0]) {
			s.Add(values[0], Hidden)
		}
	}
}

// List returns the secrets, sorted.
func (s *Secrets) List() []string { return slices.Sorted(maps.Keys(s.shownAs)) }

// HasSecretVariable reports whether any of the texts took a variable with a telling name.
func (s *Secrets) HasSecretVariable(texts []string) bool {
	for value, shownAs := range s.shownAs {
		name := strings.Trim(shownAs, "${}")
		if IsVariableName(name) && environ.IsLikelySecretName(name) && !environ.IsCommonplace(value) &&
			slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, value) }) {
			return true
		}
	}
	return false
}

// MayBeSecret reports whether a value has a credential's form, or came from outside the file.
func (s *Secrets) MayBeSecret(value string) bool {
	for known := range s.shownAs {
		if strings.Contains(value, known) {
			return true
		}
	}
	return authScheme.MatchString(value) || HasCredential(value, nil)
}
