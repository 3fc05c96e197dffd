package access

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"strings"
	"time"

	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/seal"
)

// The assertion of a caller that is stored nowhere is "tba_claims_<its Token as JSON>.<tag>".
// A worker of the first release refuses it.
const (
	claimsPrefix = assertionPrefix + "claims_"
	// maxVouched bounds such callers in one process.
	maxVouched = 100_000
)

// Vouch returns a caller for a description that the gateway has verified by other means, such
// as an identity provider's JWT. Its assertion carries the description, and both end at
// t.Expires. Its ID is the same for as long as all else is.
func (d *Directory) Vouch(t Token) (*Caller, error) {
	expires := t.Expires
	t.Expires = time.Time{}
	lasting, _ := json.Marshal(t) // plain data always encodes
	sum := sha256.Sum256(lasting)
	t.ID, t.Expires = "jwt-"+hex.EncodeToString(sum[:personBytes]), expires.UTC()
	plain, err := json.Marshal(t)
	if err != nil {
		return nil, denied()
	}
	claims := base64.RawURLEncoding.EncodeToString(plain)
	c := d.claimed(signedClaims(d.key, claims).Text())
	if c == nil {
		return nil, denied()
	}
	return c, nil
}

func signedClaims(key *seal.Key, claims string) *seal.Signed {
	return key.Signed(claimsPrefix+claims+".", "claims", claims)
}

// claimed returns the caller that an assertion carries, or nil.
func (d *Directory) claimed(assertion string) *Caller {
	claims, _, _ := strings.Cut(assertion[len(claimsPrefix):], ".")
	d.mu.RLock()
	k := d.vouched[claims]
	d.mu.RUnlock()
	if k == nil {
		k = d.learnClaims(strings.Clone(claims), assertion) // or the map would hold on to the whole request
	}
	if !k.active() || !k.caller.assertion.Is(assertion) {
		return nil
	}
	return k.caller
}

func (d *Directory) learnClaims(claims, assertion string) *known {
	signed := signedClaims(d.key, claims)
	if !signed.Is(assertion) {
		return nil
	}
	var t Token
	plain, err := base64.RawURLEncoding.DecodeString(claims)
	if err != nil || json.Unmarshal(plain, &t) != nil || len(rawjson.Unknown[Token](plain)) > 0 || t.Expires.IsZero() {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.vouched[claims] == nil && len(d.vouched) < maxVouched && d.ctx.Err() == nil {
		d.vouched[claims] = d.newKnownLocked(stored{Token: t}, signed)
	}
	return d.vouched[claims]
}
