package keyring

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

// Feature is in the heartbeat of a worker that follows a rotation.
const Feature = "keyRotation"

const defaultSettle = time.Second

// Step is how far a rotation has come. Each is in the store before the next begins.
type Step string

// The steps, in order.
const (
	// Announced has every process accept both keys.
	Announced Step = "announced"
	// Switched has them seal under the new one.
	Switched Step = "switched"
	// Resealed leaves nothing in the store under the old one.
	Resealed Step = "resealed"
	// Retired has them refuse the old one.
	Retired Step = "retired"
)

// Rotation describes a change of the fleet key.
type Rotation struct {
	// NewKey is the text of the new key.
	NewKey string
	// Handover lets a running process that has only the old key be sent the new one under it.
	Handover bool
	// Settle, if set, stands in for the second that processes get to end what they began before a step.
	Settle time.Duration
	// Reached, if set, is told of each step, and stops the rotation there with an error.
	Reached func(Step) error
}

// Rotate changes the fleet's key, or finishes a change to that same key. Any number may run at once.
func (h *Holder) Rotate(ctx context.Context, o Rotation) error {
	next, err := seal.Parse(o.NewKey)
	if err != nil {
		return err
	}
	_ = h.Key.Hold(o.NewKey) // it has just been parsed
	if err := h.CheckRotation(ctx, next.ID()); err != nil {
		return err
	}
	h.rotates.Store(true)
	r := &rotation{Rotation: o, holder: h, keyID: next.ID(), roll: roll{h.store, map[string]answer{}}}
	r.Settle = cmp.Or(o.Settle, defaultSettle)
	if err := r.advance(ctx, Announced, r.announce); err != nil {
		return err
	}
	if err := r.finish(ctx); err != nil {
		return fmt.Errorf("%w; the rotation is unfinished, and the fleet goes on working: run the same command again", err)
	}
	return nil
}

// CheckRotation reports why the key cannot be rotated to that one now.
func (h *Holder) CheckRotation(ctx context.Context, keyID string) error {
	fleet, err := h.Sync(ctx)
	switch {
	case err != nil:
		return err
	case fleet.Rotating() && fleet.Newest() != keyID:
		return errOther(fleet.Ring)
	case fleet.KeyID == keyID && fleet.Keys == "":
		return fmt.Errorf("the fleet has key %s already: make a new one with `openssl rand -base64 32`", keyID)
	}
	return checkWorkers(ctx, h.store)
}

func errOther(ring seal.Ring) error {
	return fmt.Errorf("a rotation to key %s is unfinished: finish it first, by running `toolberth key rotate` with that key", ring.Newest())
}

func checkWorkers(ctx context.Context, s *store.Store) error {
	workers, err := liveWorkers(ctx, s)
	for _, w := range workers {
		if !slices.Contains(w.Features, Feature) {
			return fmt.Errorf("worker %s on %s has version %q, which cannot take up a new key: upgrade or stop it first", w.ID, w.Host, w.Version)
		}
	}
	return err
}

// rotation is one run of Rotate.
type rotation struct {
	Rotation
	holder *Holder
	keyID  string
	roll   roll
}

// finish takes the steps after the announcement.
func (r *rotation) finish(ctx context.Context) error {
	if err := r.roll.await(ctx, r.Settle); err != nil {
		return err
	}
	if err := r.advance(ctx, Switched, r.switchKeys); err != nil {
		return err
	}
	if err := r.roll.await(ctx, r.Settle); err != nil {
		return err
	}
	both := resealer{r.holder.store, r.holder.Key.Frozen()}
	if err := both.all(ctx); err != nil {
		return err
	}
	// Whoever had just read a record must still find the bodies that it pointed at.
	if err := r.roll.await(ctx, r.Settle); err != nil {
		return err
	}
	if err := both.finish(ctx); err != nil {
		return err
	}
	if err := r.reached(Resealed); err != nil {
		return err
	}
	if err := r.advance(ctx, Retired, r.retire); err != nil {
		return err
	}
	if err := r.roll.await(ctx, r.Settle/4); err != nil {
		return err
	}
	if err := both.finish(ctx); err != nil { // for a write that was held up all this while
		return err
	}
	// This waits for the second copy, which first drops what it had under the old key.
	return r.holder.store.State.ChangeRing(ctx, func(ring seal.Ring) (seal.Ring, error) { return ring, store.Unchanged })
}

// advance stores a step, unless it has been taken.
func (r *rotation) advance(ctx context.Context, step Step, change func(seal.Ring) (seal.Ring, error)) error {
	if err := r.holder.store.State.ChangeRing(ctx, func(ring seal.Ring) (seal.Ring, error) {
		if ring.Newest() != r.keyID && (ring.Rotating() || step != Announced) {
			return ring, errOther(ring)
		}
		return change(ring)
	}); err != nil {
		return err
	}
	if _, err := r.holder.reread(ctx); err != nil {
		return err
	}
	return r.reached(step)
}

func (r *rotation) reached(step Step) error {
	if r.Reached == nil {
		return nil
	}
	return r.Reached(step)
}

// announce may come twice, so that a second run can allow the handover that a first did not.
func (r *rotation) announce(ring seal.Ring) (seal.Ring, error) {
	if ring.KeyID == r.keyID {
		return ring, store.Unchanged
	}
	return r.holder.Key.Announce(ring, r.keyID, r.Handover)
}

func (r *rotation) switchKeys(ring seal.Ring) (seal.Ring, error) {
	if ring.NextKeyID == "" {
		return ring, store.Unchanged
	}
	return ring.Switch(), nil
}

func (r *rotation) retire(ring seal.Ring) (seal.Ring, error) {
	if ring.OldKeyID == "" {
		return ring, store.Unchanged
	}
	return r.holder.Key.Finish(ring)
}

// Pick returns the key in a text that a fleet with that ring is to be rotated to: that of an
// unfinished rotation, or one that the fleet has never had, or else its present one. It may be "".
func Pick(ring seal.Ring, text string) (picked string) {
	for _, one := range seal.Split(text) {
		key, err := seal.Parse(one)
		switch {
		case err != nil:
		case key.ID() == ring.Newest():
			picked = one
		case !ring.Rotating() && !ring.Had(key.ID()):
			return one
		}
	}
	return picked
}
