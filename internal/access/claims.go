package access

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"strings"
	"time"

	"github.com/toolberth/toolberth/internal/rawjson"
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
	c := d.claimed(claimsPrefix + claims + "." + d.key.Sum("claims", claims))
	if c == nil {
		return nil, denied()
	}
	return c, nil
}

// claimed returns the caller that an assertion carries, or nil.
func (d *Directory) claimed(assertion string) *Caller {
	d.mu.RLock()
	k := d.vouched[assertion]
	d.mu.RUnlock()
	if k == nil {
		k = d.learnClaims(strings.Clone(assertion)) // or the map would hold on to the whole request
	}
	if !k.active() {
		return nil
	}
	return k.caller
}

func (d *Directory) learnClaims(assertion string) *known {
	claims, tag, _ := strings.Cut(assertion[len(claimsPrefix):], ".")
	if !equal(tag, d.key.Sum("claims", claims)) {
		return nil
	}
	var t Token
	plain, err := base64.RawURLEncoding.DecodeString(claims)
	if err != nil || json.Unmarshal(plain, &t) != nil || len(rawjson.Unknown[Token](plain)) > 0 || t.Expires.IsZero() {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.vouched[assertion] == nil && len(d.vouched) < maxVouched && d.ctx.Err() == nil {
		d.vouched[assertion] = d.newKnownLocked(stored{Token: t}, assertion)
	}
	return d.vouched[assertion]
}
