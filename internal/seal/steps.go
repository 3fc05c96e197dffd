package seal

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
)

const handoverBinding = "key handover"

// open returns the held key with that ID, and the contents that are sealed under it.
func (k *Key) open(id, sealed string) (*secret, contents, error) {
	k.mu.Lock()
	s := k.usableLocked(id)
	k.mu.Unlock()
	if s == nil {
		return nil, contents{}, ErrLacking
	}
	c, err := s.openRing(sealed)
	return s, c, err
}

// Announce returns the ring that begins a rotation to a key that is held. Processes then
// accept both keys, and seal under the old.
func (k *Key) Announce(r Ring, nextID string, handover bool) (Ring, error) {
	current, c, err := k.open(r.KeyID, r.Keys)
	if err != nil {
		return r, err
	}
	c.former, c.Rotating, c.Handover = with(c.former, current), true, handover
	if find(c.former, nextID) != nil {
		return r, fmt.Errorf("the fleet has had key %s already: make a new one with `openssl rand -base64 32`", nextID)
	}
	next, _, err := k.open(nextID, "")
	if err != nil {
		return r, err
	}
	r.NextKeyID, r.NextKeys = nextID, next.sealRing(c)
	return r, nil
}

// Switch returns the ring that follows an announced one. Processes then seal under the new key.
func (r Ring) Switch() Ring {
	return Ring{KeyID: r.NextKeyID, Keys: r.NextKeys, OldKeyID: r.KeyID, FormerKeyIDs: strings.TrimSpace(r.FormerKeyIDs + " " + r.KeyID)}
}

// Finish returns the ring that ends a rotation. Processes then refuse the old key.
func (k *Key) Finish(r Ring) (Ring, error) {
	current, c, err := k.open(r.KeyID, r.Keys)
	if err != nil {
		return r, err
	}
	return settled(current, c.former), nil
}

func settled(current *secret, former []*secret) Ring {
	r := Ring{KeyID: current.id}
	if len(former) > 0 {
		r.Keys = current.sealRing(contents{former: former})
	}
	for _, s := range former {
		r.FormerKeyIDs = strings.TrimSpace(r.FormerKeyIDs + " " + s.id)
	}
	return r
}

// Inherit is for a fleet with ring r, which is not rotating, that takes in values from a
// time or place with ring past. It returns a ring that also has past's former keys, or r if that
// has them all, and a frozen key that opens and reseals those values.
func (k *Key) Inherit(r, past Ring) (Ring, *Key, error) {
	current, own, err := k.open(r.KeyID, r.Keys)
	if err != nil {
		return r, nil, err
	}
	then := find(with(own.former, current), past.KeyID)
	if then == nil {
		return r, nil, ErrLacking
	}
	c, err := then.openRing(past.Keys)
	if err != nil {
		return r, nil, err
	}
	former := with(c.former, own.former...)
	if len(former) > len(own.former) {
		r = settled(current, former)
	} else {
		former = own.former
	}
	return r, frozen(&keys{accepted: with([]*secret{current}, former...), former: former}), nil
}

// Handover returns a rotation's new key sealed under its old one, or nil if that may not be sent.
func (k *Key) Handover(r Ring) []byte {
	sealed := r.NextKeys
	if r.NextKeyID == "" {
		sealed = r.Keys
	}
	next, c, err := k.open(r.Newest(), sealed)
	if err != nil || !c.Rotating || !c.Handover {
		return nil
	}
	return c.old().seal(plainFormat, next.raw, handoverBinding)
}

// TakeHandover holds the key that [Key.Handover] has sealed.
func (k *Key) TakeHandover(sealed []byte) error {
	old, _, err := k.open(Under(sealed), "")
	if err != nil {
		return errors.New("the handover is not under a key of this process")
	}
	raw, err := old.open(sealed, handoverBinding)
	if err != nil {
		return err
	}
	return k.Hold(base64.StdEncoding.EncodeToString(raw))
}
