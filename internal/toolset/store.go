package toolset

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

// MaxSets bounds a tenant's sets.
const MaxSets = 1000

// Store reads and writes one tenant's sets. It authorizes nothing.
type Store struct {
	State  store.State
	Key    *seal.Key
	Tenant string
}

// List returns the sets in order of name, as the store's leader has them.
func (s Store) List(ctx context.Context) ([]*Set, error) {
	keys, err := s.State.Keys(ctx, KeyPrefix+events.Token(s.Tenant)+".*")
	if err != nil {
		return nil, fmt.Errorf("listing tool sets: %w", err)
	}
	sets := []*Set{}
	for _, key := range keys {
		e, err := s.State.Latest(ctx, key)
		if err != nil {
			return nil, fmt.Errorf("listing tool sets: %w", err)
		}
		if e.Value != nil {
			sets = append(sets, Decode(s.Key, e))
		}
	}
	slices.SortFunc(sets, func(a, b *Set) int { return strings.Compare(a.Name, b.Name) })
	return sets, nil
}

// Get returns the set of that name as the store's leader has it, or nil.
func (s Store) Get(ctx context.Context, name string) (*Set, error) {
	if err := CheckName(name); err != nil {
		return nil, events.Errorf(events.BadRequest, "%v", err)
	}
	e, err := s.State.Latest(ctx, keyOf(s.Tenant, name))
	if err != nil {
		return nil, fmt.Errorf("reading tool set %q: %w", name, err)
	}
	if e.Value == nil {
		return nil, nil
	}
	return Decode(s.Key, e), nil
}

// Put stores a set in place of any of its name.
func (s Store) Put(ctx context.Context, set Set) error {
	return s.write(ctx, set.Name, encode(s.Key, s.Tenant, set))
}

// Remove drops the set of that name, if there is one.
func (s Store) Remove(ctx context.Context, name string) error { return s.write(ctx, name, nil) }

func (s Store) write(ctx context.Context, name string, value []byte) error {
	fleet, err := s.State.ReadFleet(ctx)
	if err == nil {
		err = fleet.AdmitWriter(s.Key.ID())
	}
	if err == nil {
		_, err = s.State.Update(ctx, keyOf(s.Tenant, name), nil, func([]byte) ([]byte, error) { return value, nil })
	}
	if err != nil {
		return fmt.Errorf("storing tool set %q: %w", name, err)
	}
	return nil
}
