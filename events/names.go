package events

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// DefaultTenant is the tenant used when none is named.
const DefaultTenant = "default"

const (
	maxNameBytes = 200
	// privateToken stands in for the tenant in a private record's key. No name
	// encodes to it, because "=" is always followed by two hex digits.
	privateToken = "=private"
)

// CheckName reports why name cannot name a tenant, a server or a caller.
func CheckName(name string) error {
	switch {
	case name == "":
		return errors.New("the name is empty")
	case len(name) > maxNameBytes:
		return fmt.Errorf("the name is %d bytes long; the limit is %d", len(name), maxNameBytes)
	case !utf8.ValidString(name):
		return fmt.Errorf("the name %q is not valid UTF-8", name)
	}
	return nil
}

// Token returns the form of a name used in subjects and keys. ASCII letters,
// digits, "-" and "_" stand for themselves, and any other byte becomes "=" and
// two hex digits, so two names never share a token.
func Token(name string) string {
	if !strings.ContainsFunc(name, needsEscape) {
		return name
	}
	var b strings.Builder
	for i := range len(name) {
		if c := name[i]; needsEscape(rune(c)) {
			fmt.Fprintf(&b, "=%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}

func needsEscape(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '-' && r != '_'
}

// ParseToken returns the name that [Token] turned into token.
func ParseToken(token string) (string, error) {
	name := make([]byte, 0, len(token))
	for i := 0; i < len(token); i++ {
		c := token[i]
		if c == '=' && i+2 < len(token) {
			if n, err := strconv.ParseUint(token[i+1:i+3], 16, 8); err == nil {
				c, i = byte(n), i+2
			}
		}
		name = append(name, c)
	}
	if token == "" || Token(string(name)) != token {
		return "", fmt.Errorf("%q is not the token of any name", token)
	}
	return string(name), nil
}

// Key is a record's key in the catalog bucket: "<tenant>.<server>", as tokens.
type Key string

// KeyOf returns the key of a tenant's server.
func KeyOf(tenant, server string) Key { return Key(Token(tenant) + "." + Token(server)) }

// PrivateKey returns the key of an on-demand server or a private instance,
// which lies outside every tenant's part of the bucket.
func PrivateKey(handle string) Key { return Key(privateToken + "." + handle) }

// Private reports whether the key came from [PrivateKey].
func (k Key) Private() bool { return strings.HasPrefix(string(k), privateToken+".") }

// Namespace is the first word of every subject, stream and bucket of one fleet.
// Fleets with different namespaces can share a NATS account.
type Namespace string

// DefaultNamespace is the namespace used when none is named.
const DefaultNamespace Namespace = "toolberth"

// CatalogBucket returns the name of the KV bucket that holds the records.
func (n Namespace) CatalogBucket() string { return string(n) + "_catalog" }

// JobSubject returns the subject on which a job for a server is published.
func (n Namespace) JobSubject(kind JobKind, key Key) string {
	return string(n) + ".job." + string(kind) + "." + string(key)
}

// EventSubject returns the subject on which a server's events of one type appear.
func (n Namespace) EventSubject(key Key, typ Type) string {
	return string(n) + ".event." + string(key) + "." + string(typ)
}

// APISubject returns the subject of one verb of a tenant's request API.
func (n Namespace) APISubject(tenant, verb string) string {
	return string(n) + ".api." + Token(tenant) + "." + verb
}
