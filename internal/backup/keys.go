package backup

import (
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

// ringChange is what a store's ring must become to open a backup of a rotated fleet.
type ringChange struct{ from, to seal.Ring }

func noteOf(ring seal.Ring) note {
	if ring.Keys == "" {
		return note{KeyID: ring.KeyID}
	}
	// A version that knows no rotation takes this for another key, and shows it in its refusal.
	return note{KeyID: ring.KeyID + " (after a rotation, which needs a newer toolberth)", Ring: ring}
}

func (n note) ring() seal.Ring {
	if n.Ring.KeyID != "" {
		return n.Ring
	}
	return seal.Ring{KeyID: n.KeyID}
}

// Reseal puts the backup, in memory, under the fleet's present key, if it was made under that
// or an earlier one. It returns the key for [File.Plan], which refuses any other backup.
func (f *File) Reseal(ctx context.Context, s *store.Store, key *seal.Key) (*seal.Key, error) {
	fleet, err := s.State.ReadFleet(ctx)
	switch {
	case errors.Is(err, store.ErrNoStore):
		fleet.KeyID = key.ID()
	case err != nil:
		return nil, err
	case fleet.Rotating():
		return nil, errors.New("a rotation of the fleet key is unfinished, and nothing was changed; finish it first, with `toolberth key rotate`")
	}
	ring, both, err := key.Inherit(fleet.Ring, f.note.ring())
	if errors.Is(err, seal.ErrLacking) {
		if fleet.Had(key.ID()) {
			return nil, fleet.Admit(key.ID())
		}
		return key, nil
	} else if err != nil {
		return nil, err
	}
	f.note.KeyID, f.note.Ring, f.ring = ring.KeyID, seal.Ring{}, ringChange{fleet.Ring, ring}
	for name, e := range f.state {
		e.Value, _ = both.Reseal(e.Value)
		f.state[name] = e
	}
	for _, r := range f.records {
		r.Spec, _ = both.Reseal(r.Spec)
		for _, manifests := range []map[string]events.Manifest{r.Held, r.Approved} {
			for caller, m := range manifests {
				m.Body = f.resealBody(ctx, m.Body, both, store.ChunkSize(s.Conn))
				manifests[caller] = m
			}
		}
	}
	f.dropBodies(both)
	return both, nil
}

func (f *File) resealBody(ctx context.Context, body events.Body, key *seal.Key, size int) events.Body {
	body, chunks, _ := store.ResealBody(ctx, body, key, size, func(_ context.Context, name string) (store.Entry, error) {
		return f.bodies[name], nil // so nothing fails
	})
	for _, chunk := range chunks {
		f.bodies[chunk.Key] = chunk
	}
	return body
}

// dropBodies lets go of the bodies that are under an earlier key.
func (f *File) dropBodies(key *seal.Key) {
	stale := map[string]bool{}
	for name, e := range f.bodies {
		if body, first := strings.CutSuffix(name, ".0"); first && key.Leaves(e.Value) {
			stale[body] = true
		}
	}
	maps.DeleteFunc(f.bodies, func(name string, _ store.Entry) bool { return stale[name[:max(strings.LastIndexByte(name, '.'), 0)]] })
}
