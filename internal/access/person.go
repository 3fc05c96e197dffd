package access

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	personPrefix = "person:"
	personBytes  = 16
)

// PersonName returns the caller name of the one whom an identity provider knows by this
// subject. It is no keyed digest, so that it stays the same under another fleet key.
func PersonName(issuer, subject string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d:%s%s", len(issuer), issuer, subject))
	return personPrefix + hex.EncodeToString(sum[:personBytes])
}

// IsPerson reports whether a caller name has the form of a [PersonName], which no token can have.
func IsPerson(name string) bool {
	digest, ok := strings.CutPrefix(name, personPrefix)
	return ok && isHex(digest, personBytes)
}

func isHex(text string, bytes int) bool {
	return len(text) == 2*bytes && strings.Trim(text, "0123456789abcdef") == ""
}

// Shown returns what people call the caller. Unlike its name, that need not be unique.
func (c *Caller) Shown() string { return cmp.Or(c.Person, c.Name) }

// Shown returns what people call the token's caller.
func (t Token) Shown() string { return cmp.Or(t.Person, t.Caller) }

// CallerNamed returns the name of the one caller of these tokens that is shown by this name.
// A caller's own name, and one that nobody has, it returns as it is. Tokens that have ended
// leave their name to a person who is shown by it.
func CallerNamed(tokens []Token, name string) (string, error) {
	callers := map[string]bool{}
	for _, t := range tokens {
		if t.Caller == name && t.State(time.Now()) == Active || t.Person != "" && t.Person == name {
			callers[t.Caller] = true
		}
	}
	names := slices.Sorted(maps.Keys(callers))
	switch {
	case len(names) == 0 || callers[name]:
		return name, nil
	case len(names) > 1:
		return "", fmt.Errorf("%d people are shown as %q: give one of %s", len(names), name, strings.Join(names, ", "))
	}
	return names[0], nil
}
