package store

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/seal"
)

// State is the bucket of what belongs to no catalog.
type State struct{ Bucket }

const fleetKey = "fleet"

// ErrWrongKey is a fleet key other than the one that the store was made with.
var ErrWrongKey = errors.New("wrong fleet key")

// Fleet identifies a store.
type Fleet struct {
	Format int `json:"v"`
	// Store is new whenever the store is made, so a change shows a wipe.
	Store string `json:"store"`
	seal.Ring
}

// ReadFleet returns the store's identity.
func (s State) ReadFleet(ctx context.Context) (Fleet, error) {
	var fleet Fleet
	entry, err := s.Latest(ctx, fleetKey)
	if err != nil {
		return fleet, err
	}
	if entry.Value == nil {
		return fleet, ErrNoStore
	}
	if err := json.Unmarshal(entry.Value, &fleet); err != nil {
		return fleet, fmt.Errorf("reading %q in bucket %s: %w", fleetKey, s.Name, err)
	}
	return fleet, nil
}

// Admit reports why a holder of the given key may not write to this store.
func (f Fleet) Admit(keyID string) error {
	if f.Format > rotatedFleetFormat {
		return fmt.Errorf("the store has format %d: %w", f.Format, ErrNewerFormat)
	}
	switch {
	case f.KeyID == keyID, f.NextKeyID == keyID: // its holder may have read the store since
		return nil
	case f.Had(keyID):
		return fmt.Errorf("%w: the key was rotated to %s, and this process has the old key %s; set TOOLBERTH_KEY or --key-file to the new one, which for a data folder `toolberth env` prints",
			ErrWrongKey, f.KeyID, keyID)
	}
	return fmt.Errorf("%w: this store was made with key %s, and this process has key %s; set TOOLBERTH_KEY or --key-file to the fleet's key",
		ErrWrongKey, f.KeyID, keyID)
}

// AdmitWriter is Admit for a process that follows rotations, and so may be a step behind one.
func (f Fleet) AdmitWriter(keyID string) error {
	if f.OldKeyID == keyID {
		keyID = f.KeyID
	}
	return f.Admit(keyID)
}

// renewID gives the store a new ID, which tells of a wipe.
func (s State) renewID(ctx context.Context) error {
	_, err := s.Update(ctx, fleetKey, nil, func(value []byte) ([]byte, error) {
		var fleet Fleet
		if json.Unmarshal(value, &fleet) != nil {
			return nil, Unchanged
		}
		fleet.Store = rand.Text()
		next, err := json.Marshal(fleet)
		return rawjson.KeepUnknown[Fleet](value, next, nil), err
	})
	if errors.Is(err, ErrNoStore) {
		return nil
	}
	return err
}

const floorKey = "floor"

type floor struct {
	Format   int    `json:"v"`
	Revision uint64 `json:"revision"`
}

// RevisionFloor returns the highest revision of any removed server. New records
// count on from it, so a name that comes back repeats no revision, and nothing
// need be kept for each name that went.
func (s State) RevisionFloor(ctx context.Context) (uint64, error) {
	var f floor
	entry, err := s.Latest(ctx, floorKey)
	if err == nil && entry.Value != nil {
		err = json.Unmarshal(entry.Value, &f)
	}
	return f.Revision, err
}

// RaiseRevisionFloor must succeed before a record at that revision is purged.
func (s State) RaiseRevisionFloor(ctx context.Context, revision uint64) error {
	_, err := s.Update(ctx, floorKey, nil, func(value []byte) ([]byte, error) {
		var f floor
		switch err := json.Unmarshal(value, &f); {
		case err == nil && f.Revision >= revision:
			return nil, Unchanged
		case f.Format > floorFormat:
			return nil, fmt.Errorf("the revision floor has format %d: %w", f.Format, ErrNewerFormat)
		case err != nil:
			value = nil // there is none, or nothing of it to keep
		}
		next, err := json.Marshal(floor{floorFormat, revision})
		return rawjson.KeepUnknown[floor](value, next, nil), err
	})
	return err
}
