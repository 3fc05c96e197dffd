package environ

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/lazyregexp"
)

var (
	// ownToken is the form of a bearer token of toolberth's, and of an assertion.
	ownToken = lazyregexp.New(`\btb[ta]_\w{20,}`)
	// secretValue is the form of well-known services' tokens, of a JWT and of a private key.
	secretValue = lazyregexp.New(`(?s)^((gh[pousr]_|github_pat_|glpat-|[sr]k[-_]|xox[a-z]-|hf_|AKIA|ASIA|AIza|eyJ)[\w.+/=-]{16,}|-----BEGIN .*PRIVATE KEY.*)$`)
	// password finds one in a connection string or a list of options.
	password = lazyregexp.New(`(?i)(?:password|pwd|token|secret|key)=([^;&\s]{4,})`)
)

// Secrets returns the values, and parts of values, that must be struck from what a child
// with those variables prints. A whole environment is mostly paths and plain words, so
// unlike an entry's own values, one counts only if its name or its form gives it away.
func Secrets(variables map[string]string) []string {
	var secrets []string
	for name, value := range variables {
		value = strings.TrimSpace(value)
		if secretValue.MatchString(value) || IsSecretName(name) && !IsCommonplace(value) && !isPath(value) {
			for line := range strings.Lines(value) {
				secrets = append(secrets, strings.TrimSpace(line))
			}
			if words := strings.Fields(value); len(words) == 2 { // such as "Bearer" and a token
				secrets = append(secrets, words[1])
			}
		}
		if u, err := url.Parse(value); err == nil && u.User != nil {
			secret, _ := u.User.Password()
			secrets = append(secrets, secret)
		}
		for _, m := range password.FindAllStringSubmatch(value, -1) {
			secrets = append(secrets, m[1])
		}
	}
	secrets = slices.DeleteFunc(secrets, IsCommonplace)
	slices.Sort(secrets)
	return slices.Compact(secrets)
}

// isPath tells the path of a file with a secret from a secret in base64 that starts with a slash.
func isPath(value string) bool {
	if !filepath.IsAbs(value) || len(filepath.Dir(value)) == 1 {
		return false
	}
	_, err := os.Stat(filepath.Dir(value))
	return err == nil
}
