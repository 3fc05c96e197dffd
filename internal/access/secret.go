package access

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"strings"

	"github.com/toolberth/toolberth/internal/seal"
)

// A bearer token is "tbt_<id>_<random><tag>", and an assertion "tba_<id>_<tag>".
// A token's tag grants nothing: it shows that a key holder once made the text,
// so that a made-up token is refused without asking the store.
const (
	bearerPrefix    = "tbt_"
	assertionPrefix = "tba_"
	idBytes         = 6
	randomBytes     = 20
	tagLength       = 16
	bearerLength    = len(bearerPrefix) + 2*idBytes + 1 + 2*randomBytes + tagLength
)

// IsAssertion reports whether a credential has the form of an assertion. It
// verifies nothing.
func IsAssertion(credential string) bool { return strings.HasPrefix(credential, assertionPrefix) }

func newBearer(key *seal.Key) string {
	b := make([]byte, idBytes+randomBytes)
	_, _ = rand.Read(b) // never fails
	text := bearerPrefix + hex.EncodeToString(b[:idBytes]) + "_" + hex.EncodeToString(b[idBytes:])
	return text + bearerTag(key, text)
}

func bearerTag(key *seal.Key, text string) string { return key.Sum("token", text)[:tagLength] }

// bearerID returns the ID in a bearer token, or "" if the text has another form.
func bearerID(bearer string) string {
	if len(bearer) != bearerLength || !strings.HasPrefix(bearer, bearerPrefix) {
		return ""
	}
	return bearer[len(bearerPrefix):][:2*idBytes]
}

// issued reports whether a holder of the key made the bearer token.
func issued(key *seal.Key, bearer string) bool {
	const cut = bearerLength - tagLength
	return bearerID(bearer) != "" && equal(bearer[cut:], bearerTag(key, bearer[:cut]))
}

// hash needs no salt or stretching, since a token has 160 random bits.
func hash(bearer string) [sha256.Size]byte { return sha256.Sum256([]byte(bearer)) }

func signedToken(key *seal.Key, tenant, id string) *seal.Signed {
	return key.Signed(assertionPrefix+id+"_", "assertion", tenant, id)
}

func assertion(key *seal.Key, tenant, id string) string { return signedToken(key, tenant, id).Text() }

// Signed is [Caller.Assertion] for a request that may be sent again later.
func (c *Caller) Signed() *seal.Signed { return c.assertion }

// Renew returns an assertion under the present key for one that may be under a former. It verifies
// nothing, and so is only for one that a key holder has kept sealed.
func Renew(key *seal.Key, tenant, kept string) string {
	if rest, ok := strings.CutPrefix(kept, claimsPrefix); ok {
		claims, _, _ := strings.Cut(rest, ".")
		return signedClaims(key, claims).Text()
	}
	if rest, ok := strings.CutPrefix(kept, assertionPrefix); ok {
		id, _, _ := strings.Cut(rest, "_")
		return assertion(key, tenant, id)
	}
	return kept
}

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }
