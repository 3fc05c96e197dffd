package keyring

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

const (
	// The subjects, after the namespace. A holder listens to them only once the store has had a second key.
	rollSubject     = "keys.roll"
	handoverSubject = "keys.handover"

	handoverTimeout = time.Second
)

// reread is read, through any outage.
func (h *Holder) reread(ctx context.Context) (fleet store.Fleet, err error) {
	err = store.Retry(ctx, func() error {
		fleet, err = h.read(ctx)
		if errors.Is(err, store.ErrNoStore) || errors.Is(err, store.ErrWrongKey) {
			return backoff.Permanent(err)
		}
		return err
	})
	return fleet, err
}

// read returns the store's identity from the leader, and adopts its ring if the key allows.
func (h *Holder) read(ctx context.Context) (store.Fleet, error) {
	h.syncing.Lock()
	defer h.syncing.Unlock()
	fleet, err := h.store.State.ReadFleet(ctx)
	if err != nil || errors.Is(fleet.Admit(fleet.KeyID), store.ErrNewerFormat) {
		return fleet, err
	}
	ring, was := fleet.Ring, h.adopted()
	if ring == was && h.Key.Holds(ring.Newest()) {
		return fleet, nil
	}
	if ring.Keys != "" || ring.Rotating() {
		h.listen()
		h.seek(ctx, ring)
	}
	if err := h.Key.Adopt(ring); errors.Is(err, seal.ErrLacking) {
		return fleet, nil // Admit has the words for it
	} else if err != nil {
		return fleet, fmt.Errorf("%w: %w", store.ErrWrongKey, err)
	}
	if was.KeyID != "" && was.KeyID != ring.KeyID && !h.rotates.Load() {
		h.options.Logger.Info("the fleet key was rotated", "from", was.KeyID, "to", ring.KeyID)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ring = ring
	return fleet, nil
}

// seek looks for a ring's newest key: in the key files, and then with the other processes.
func (h *Holder) seek(ctx context.Context, ring seal.Ring) {
	if h.options.Reread != nil && !h.Key.Holds(ring.Newest()) {
		for _, text := range h.options.Reread() {
			if other, err := seal.Parse(text); err == nil && other.Holds(ring.Newest()) && h.belongs(ring) {
				_ = h.Key.Hold(text) // it has just been parsed
			}
		}
	}
	if h.Key.Holds(ring.Newest()) || !ring.Rotating() || !h.belongs(ring) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, handoverTimeout)
	defer cancel()
	if reply, err := h.store.Conn.RequestWithContext(ctx, h.store.Subject(handoverSubject), nil); err == nil {
		_ = h.Key.TakeHandover(reply.Data) // the next roll call has it ask again
	}
}

// belongs reports whether the process has one of the fleet's keys, and did not just start
// with a wrong one, which must be refused whatever some file has.
func (h *Holder) belongs(ring seal.Ring) bool {
	return h.adopted() != seal.Ring{} || h.Key.Holds(ring.KeyID) || h.Key.Holds(ring.OldKeyID)
}

// listen starts answering roll calls, and requests for the new key.
func (h *Holder) listen() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.subs != nil || h.ctx.Err() != nil {
		return
	}
	for subject, handle := range map[string]nats.MsgHandler{rollSubject: h.answerRoll, handoverSubject: h.handOver} {
		if sub, err := h.store.Conn.Subscribe(h.store.Subject(subject), handle); err == nil { // or the connection has closed
			h.subs = append(h.subs, sub)
		}
	}
}

func (h *Holder) handOver(msg *nats.Msg) {
	if sealed := h.Key.Handover(h.adopted()); sealed != nil {
		reply(msg, sealed)
	}
}
