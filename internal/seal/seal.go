// Package seal is the fleet key: it seals secrets for the store and makes keyed
// digests of them.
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
	"fmt"
	"strings"
)

const (
	keyBytes = 32
	idBytes  = 4
	// format is the first byte of a sealed value. The key's ID follows, so that
	// a later format can hold several keys; then the nonce and the ciphertext.
	format = 1
)

// Key is a fleet key. It is safe for concurrent use.
type Key struct {
	id   []byte
	mac  []byte
	aead cipher.AEAD
}

// Generate returns the text of a new key.
func Generate() string {
	secret := make([]byte, keyBytes)
	_, _ = rand.Read(secret) // never fails
	return base64.StdEncoding.EncodeToString(secret)
}

// Parse reads a key: 32 bytes in base64.
func Parse(text string) (*Key, error) {
	secret, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
	if err != nil || len(secret) != keyBytes {
		return nil, errors.New("the fleet key must be 32 bytes in base64: take it from `toolberth env`, or make one with `openssl rand -base64 32`")
	}
	derived, err := hkdf.Key(sha256.New, secret, nil, "toolberth fleet key 1", 2*keyBytes+idBytes)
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
	return &Key{aead: aead, mac: derived[keyBytes : 2*keyBytes], id: derived[2*keyBytes:]}, nil
}

// ID names the key without giving it away.
func (k *Key) ID() string { return hex.EncodeToString(k.id) }

// Seal encrypts and authenticates plain. It opens only with the same binding,
// such as a purpose, a tenant and a name, so it cannot be moved elsewhere.
func (k *Key) Seal(plain []byte, binding ...string) []byte {
	return k.aead.Seal(append([]byte{format}, k.id...), nil, plain, join(binding))
}

// Open undoes Seal.
func (k *Key) Open(sealed []byte, binding ...string) ([]byte, error) {
	if len(sealed) < 1+idBytes || sealed[0] != format {
		return nil, errors.New("the value is not sealed in a format that this version knows")
	}
	if id := sealed[1 : 1+idBytes]; !hmac.Equal(id, k.id) {
		return nil, fmt.Errorf("the value was sealed under fleet key %x, and this process has key %s", id, k.ID())
	}
	plain, err := k.aead.Open(nil, nil, sealed[1+idBytes:], join(binding))
	if err != nil {
		return nil, errors.New("the sealed value was altered, or belongs elsewhere")
	}
	return plain, nil
}

// Sum returns a keyed 128-bit digest of the parts, in hex.
func (k *Key) Sum(parts ...string) string {
	h := hmac.New(sha256.New, k.mac)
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
