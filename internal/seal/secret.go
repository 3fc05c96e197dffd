package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"unicode"
)

const (
	keyBytes = 32
	idBytes  = 4
)

var errKeyText = errors.New("the fleet key must be 32 bytes in base64: take it from `toolberth env`, or make one with `openssl rand -base64 32`")

// secret is one fleet key, and what is derived from it.
type secret struct {
	raw  []byte
	id   string // in hex
	head []byte // the ID as a sealed value has it
	mac  []byte
	aead cipher.AEAD
}

// Generate returns the text of a new key.
func Generate() string {
	raw := make([]byte, keyBytes)
	_, _ = rand.Read(raw) // never fails
	return base64.StdEncoding.EncodeToString(raw)
}

// Split returns the keys in a text, which has commas or white space between several.
func Split(text string) []string {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if _, err := base64.StdEncoding.DecodeString(text); err == nil { // one key, perhaps over two lines
		return []string{text}
	}
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == '\ufeff' || unicode.IsSpace(r) })
}

func parseSecrets(text string) (secrets []*secret, err error) {
	for _, one := range Split(text) {
		raw, err := base64.StdEncoding.DecodeString(one)
		if err != nil {
			return nil, errKeyText
		}
		s, err := newSecret(raw)
		if err != nil {
			return nil, err
		}
		secrets = with(secrets, s)
	}
	if len(secrets) == 0 {
		return nil, errKeyText
	}
	return secrets, nil
}

func newSecret(raw []byte) (*secret, error) {
	if len(raw) != keyBytes {
		return nil, errKeyText
	}
	derived, err := hkdf.Key(sha256.New, raw, nil, "toolberth fleet key 1", 2*keyBytes+idBytes)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(derived[:keyBytes])
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	head := derived[2*keyBytes:]
	return &secret{raw: raw, id: hex.EncodeToString(head), head: head, mac: derived[keyBytes : 2*keyBytes], aead: aead}, nil
}

func (s *secret) seal(format byte, plain []byte, binding ...string) []byte {
	return s.aead.Seal(append([]byte{format}, s.head...), nil, plain, join(binding))
}

// open takes a value that has a header.
func (s *secret) open(sealed []byte, binding ...string) ([]byte, error) {
	plain, err := s.aead.Open(nil, nil, sealed[headerBytes:], join(binding))
	if err != nil {
		return nil, errors.New("the sealed value was altered, or belongs elsewhere")
	}
	return plain, nil
}

func (s *secret) sum(parts []string) string {
	h := hmac.New(sha256.New, s.mac)
	h.Write(join(parts))
	return hex.EncodeToString(h.Sum(nil)[:16])
}

// join puts each part's length before it, so that no two lists join alike.
func join(parts []string) []byte {
	var b []byte
	for _, p := range parts {
		b = append(binary.AppendUvarint(b, uint64(len(p))), p...)
	}
	return b
}

// find returns the secret with that ID, or nil.
func find(secrets []*secret, id string) *secret {
	for _, s := range secrets {
		if s.id == id {
			return s
		}
	}
	return nil
}

// with returns a new list that also has those of more that it lacked.
func with(secrets []*secret, more ...*secret) []*secret {
	secrets = slices.Clone(secrets)
	for _, s := range more {
		if find(secrets, s.id) == nil {
			secrets = append(secrets, s)
		}
	}
	return secrets
}
