// Package seal is the fleet key: it seals secrets for the store and makes keyed
// digests of them.
//
// A rotation does not open what is stored. It wraps each value, as it is, in the new key,
// and so needs no binding and knows no kind of value. The former keys are kept in a [Ring]
// under the new one, for what is inside the wrapping. By itself, a value under one is refused.
package seal

import (
	"encoding/hex"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
)

// The first byte of a sealed value is its format. The key's ID follows, and then the
// nonce and the ciphertext.
const (
	plainFormat = 1
	// wrapFormat holds a value of plainFormat under an earlier key.
	wrapFormat  = 2
	headerBytes = 1 + idBytes

	wrapBinding = "wrapped"
)

// ErrOtherKey is a value under a key that this process lacks, or no longer accepts.
var ErrOtherKey = errors.New("the value was sealed under fleet key")

// Key is a fleet's key, through any rotation. It is safe for concurrent use.
type Key struct {
	keys atomic.Pointer[keys]

	mu sync.Mutex
	// held has the keys that the process was given or has learnt, and retired those that
	// it has seen a rotation end. It never accepts those again, whatever the store says.
	held, retired []*secret
}

// keys are those in use at one time. They never change.
type keys struct {
	// accepted has the one that seals, and then during a rotation the other.
	accepted []*secret
	// former has the fleet's earlier keys, oldest first.
	former []*secret
}

// Parse reads a key: 32 bytes in base64. Around a rotation the text may have several, of
// which the first is used until [Key.Adopt] picks.
func Parse(text string) (*Key, error) {
	held, err := parseSecrets(text)
	if err != nil {
		return nil, err
	}
	k := &Key{held: held}
	k.keys.Store(&keys{accepted: held[:1]})
	return k, nil
}

func (k *Key) current() *secret { return k.keys.Load().accepted[0] }

// ID names the key without giving it away.
func (k *Key) ID() string { return k.current().id }

// Seal encrypts and authenticates plain. It opens only with the same binding,
// such as a purpose, a tenant and a name, so it cannot be moved elsewhere.
func (k *Key) Seal(plain []byte, binding ...string) []byte {
	return k.current().seal(plainFormat, plain, binding...)
}

// Under returns the ID of the key that a value is sealed under, or "" if it is not sealed.
func Under(value []byte) string {
	if len(value) < headerBytes || value[0] != plainFormat && value[0] != wrapFormat {
		return ""
	}
	return hex.EncodeToString(value[1:headerBytes])
}

// Open undoes Seal.
func (k *Key) Open(sealed []byte, binding ...string) ([]byte, error) {
	now := k.keys.Load()
	s, err := now.pick(now.accepted, sealed)
	if err == nil && sealed[0] == wrapFormat {
		if sealed, err = s.open(sealed, wrapBinding); err == nil {
			s, err = now.pick(with(now.accepted, now.former...), sealed)
		}
	}
	if err != nil {
		return nil, err
	}
	return s.open(sealed, binding...)
}

func (now *keys) pick(among []*secret, sealed []byte) (*secret, error) {
	id := Under(sealed)
	if id == "" {
		return nil, errors.New("the value is not sealed in a format that this version knows")
	}
	s := find(among, id)
	if s == nil {
		return nil, fmt.Errorf("%w %s, and this process has key %s", ErrOtherKey, id, now.accepted[0].id)
	}
	return s, nil
}

// Reseal returns a value under the key that now seals, and true, if it was under another
// that is accepted. It returns anything else as it is.
func (k *Key) Reseal(value []byte) ([]byte, bool) {
	now := k.keys.Load()
	old := find(now.accepted[1:], Under(value))
	if old == nil {
		return value, false
	}
	inner := value
	if value[0] == wrapFormat {
		var err error
		if inner, err = old.open(value, wrapBinding); err != nil {
			return value, false // it is damaged, and opens under no key
		}
	}
	return now.accepted[0].seal(wrapFormat, inner, wrapBinding), true
}

// Leaves reports whether a value, or its start, is under an accepted key that does not seal.
func (k *Key) Leaves(value []byte) bool { return find(k.keys.Load().accepted[1:], Under(value)) != nil }

// Frozen returns a copy that stays as the key is now.
func (k *Key) Frozen() *Key { return frozen(k.keys.Load()) }

// WithFormer is Frozen, and also accepts the former keys. Whoever has one of those can forge
// what it opens, so that needs some other proof.
func (k *Key) WithFormer() *Key {
	now := k.keys.Load()
	return frozen(&keys{accepted: with(now.accepted, now.former...), former: now.former})
}

func frozen(now *keys) *Key {
	k := &Key{held: now.accepted}
	k.keys.Store(now)
	return k
}

// Sum returns a keyed 128-bit digest of the parts, in hex. It is made with the fleet's first
// key, so that no rotation changes it. It therefore names things, and must grant nothing:
// that is what [Key.Signed] is for.
func (k *Key) Sum(parts ...string) string {
	now := k.keys.Load()
	if len(now.former) > 0 {
		return now.former[0].sum(parts)
	}
	return now.accepted[0].sum(parts)
}
