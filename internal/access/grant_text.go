package access

import (
	"crypto/rand"
	"crypto/sha3"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/toolberth/toolberth/internal/seal"
)

// Kind is one of the texts that a grant's client is given. Each is
// "<kind><id>_<field><tag><mac>". The MAC is under the grant's own secret, so it needs no
// record of its own and outlasts the fleet key. The tag is as in a bearer token.
type Kind string

// The kinds. The field of a code or a refresh token is a turn, and an access token's its expiry.
const (
	Code         Kind = "tbc_"
	RefreshToken Kind = "tbr_"
	AccessToken  Kind = "tbs_"
)

const (
	fieldBytes = 8
	macBytes   = 16

	idEnd      = len(Code) + 2*idBytes
	fieldEnd   = idEnd + 1 + 2*fieldBytes
	tagEnd     = fieldEnd + tagLength
	textLength = tagEnd + 2*macBytes
)

// grantText has the length of a grant's texts.
type grantText string

// parse reports whether a text has the form of this kind. It verifies nothing.
func (k Kind) parse(text string) (grantText, bool) {
	return grantText(text), len(text) == textLength && strings.HasPrefix(text, string(k))
}

func (k Kind) text(key *seal.Key, s stored, field string) string {
	text := string(k) + s.ID + "_" + field
	text += bearerTag(key, text)
	mac := grantMAC(s.Proof.Secret, text)
	return text + string(mac[:])
}

// grantMAC is in hex. It runs for each request, and SHA-3 of a key and a text is a MAC as it
// is, where HMAC would allocate.
func grantMAC(secret []byte, text string) (mac [2 * macBytes]byte) {
	sum := sha3.Sum256(append(append(make([]byte, 0, 128), secret...), text...))
	hex.Encode(mac[:], sum[:macBytes])
	return mac
}

func (t grantText) id() string    { return string(t[len(Code):idEnd]) }
func (t grantText) field() string { return string(t[idEnd+1 : fieldEnd]) }

// issued reports whether a holder of the key made the text.
func (t grantText) issued(key *seal.Key) bool {
	return equal(string(t[fieldEnd:tagEnd]), bearerTag(key, string(t[:fieldEnd])))
}

// proves reports whether the text was made for this grant.
func (t grantText) proves(s stored) bool {
	if s.Grant == nil || s.Proof == nil {
		return false
	}
	mac := grantMAC(s.Proof.Secret, string(t[:tagEnd]))
	return equal(string(t[tagEnd:]), string(mac[:]))
}

func expiryField(at time.Time) string { return fmt.Sprintf("%0*x", 2*fieldBytes, at.Unix()) }

func (t grantText) expired(now time.Time) bool {
	seconds, err := strconv.ParseInt(t.field(), 16, 64)
	return err != nil || now.Unix() >= seconds
}

func randomHex(bytes int) string {
	b := make([]byte, bytes)
	_, _ = rand.Read(b) // never fails
	return hex.EncodeToString(b)
}
