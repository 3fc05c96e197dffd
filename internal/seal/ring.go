package seal

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	ringFormat  = 1
	ringBinding = "key ring"
)

// ErrLacking is a ring whose key this process does not have.
var ErrLacking = errors.New("this process lacks the fleet's key")

// Ring is what a store says of its keys. It has no key under an earlier one, so no former
// key leads to a later. Until a first rotation it is KeyID alone.
type Ring struct {
	// KeyID names the key that seals. Keys is a sealed [contents] under it.
	KeyID string `json:"keyId"`
	Keys  string `json:"keys,omitempty"`
	// NextKeyID and NextKeys are what those two will be, once a rotation has been announced.
	NextKeyID string `json:"nextKeyId,omitempty"`
	NextKeys  string `json:"nextKeys,omitempty"`
	// OldKeyID names the key that is still accepted while the store is resealed.
	OldKeyID string `json:"oldKeyId,omitempty"`
	// FormerKeyIDs names the earlier keys, with spaces between, for messages.
	FormerKeyIDs string `json:"formerKeyIds,omitempty"`
}

// contents is what only a holder of a ring's key can read or write.
type contents struct {
	Format int `json:"v"`
	// Former has the earlier keys, oldest first.
	Former [][]byte `json:"former"`
	// Rotating says that the last of those is still accepted, and Handover that a
	// process which has only that one may be sent this.
	Rotating bool `json:"rotating,omitempty"`
	Handover bool `json:"handover,omitempty"`

	former []*secret
}

func (s *secret) sealRing(c contents) string {
	c.Format, c.Former = ringFormat, nil
	for _, former := range c.former {
		c.Former = append(c.Former, former.raw)
	}
	plain, _ := json.Marshal(c) // plain data always encodes
	return base64.StdEncoding.EncodeToString(s.seal(plainFormat, plain, ringBinding))
}

func (s *secret) openRing(text string) (c contents, err error) {
	if text == "" {
		return c, nil
	}
	damaged := fmt.Errorf("the fleet's former keys do not open under key %s: they were altered, or written by a newer toolberth", s.id)
	sealed, err := base64.StdEncoding.DecodeString(text)
	if err != nil || Under(sealed) == "" {
		return c, damaged
	}
	plain, err := s.open(sealed, ringBinding)
	if err != nil || json.Unmarshal(plain, &c) != nil || c.Format != ringFormat || len(c.Former) == 0 {
		return contents{}, damaged
	}
	for _, raw := range c.Former {
		former, err := newSecret(raw)
		if err != nil {
			return contents{}, damaged
		}
		c.former = append(c.former, former)
	}
	return c, nil
}

// old returns the key that a rotation starts from.
func (c contents) old() *secret { return c.former[len(c.former)-1] }

// Rotating reports whether a rotation has begun and not ended.
func (r Ring) Rotating() bool { return r.NextKeyID != "" || r.OldKeyID != "" }

// Newest names the key that seals, or that will once the rotation has ended.
func (r Ring) Newest() string {
	if r.NextKeyID != "" {
		return r.NextKeyID
	}
	return r.KeyID
}

// Had reports whether the fleet has had a key before the one that seals.
func (r Ring) Had(keyID string) bool { return slices.Contains(strings.Fields(r.FormerKeyIDs), keyID) }

// Hold adds the keys in a text to those that [Key.Adopt] picks from.
func (k *Key) Hold(text string) error {
	more, err := parseSecrets(text)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.held = with(k.held, more...)
	return err
}

// Holds reports whether the process has a key, and may use it.
func (k *Key) Holds(keyID string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.usableLocked(keyID) != nil
}

func (k *Key) usableLocked(id string) *secret {
	if find(k.retired, id) != nil {
		return nil
	}
	return find(k.held, id)
}

// Adopt seals and opens as the ring says from now on. After an error nothing has changed.
func (k *Key) Adopt(r Ring) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	next := k.usableLocked(r.NextKeyID)
	if next != nil {
		c, err := next.openRing(r.NextKeys)
		if err != nil {
			return err
		}
		k.held = with(k.held, c.former...) // so that the new key alone will do
	}
	current := k.usableLocked(r.KeyID)
	if current == nil {
		return ErrLacking
	}
	c, err := current.openRing(r.Keys)
	if err != nil {
		return err
	}
	now, ended := &keys{accepted: []*secret{current}, former: c.former}, c.former
	switch {
	case c.Rotating && find(k.retired, c.old().id) == nil:
		now.accepted, ended = append(now.accepted, c.old()), c.former[:len(c.former)-1]
	case next != nil:
		now.accepted = append(now.accepted, next)
	}
	k.retired = with(k.retired, ended...)
	k.keys.Store(now)
	return nil
}
