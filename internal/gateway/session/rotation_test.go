package session

import (
	"context"
	"errors"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/gateway/link"
	"github.com/toolberth/toolberth/internal/seal"
)

// oneRecord has the same record for every session.
type oneRecord struct {
	link.Records
	sealed []byte
}

func (r oneRecord) Get(context.Context, string) ([]byte, uint64, error) { return r.sealed, 1, nil }

func TestUnderAFormerKeyOnlyTheIDThatWasHandedOutOpens(t *testing.T) {
	text := seal.Generate()
	old, key := zeroKey(t), zeroKey(t)
	next, _ := seal.Parse(text)
	i := identity{"NAME", "2025-11-25", events.Raw("{}")}
	id := sealID(old, alice, i)

	ring, err := seal.Ring{KeyID: old.ID()}, key.Hold(text)
	if err == nil {
		ring, err = key.Announce(ring, next.ID(), false)
	}
	if err == nil {
		ring, err = key.Finish(ring.Switch())
	}
	if err := errors.Join(err, key.Adopt(ring)); err != nil {
		t.Fatal(err)
	}
	table := &Table{key: key, records: oneRecord{sealed: key.Seal([]byte(`{"id":"`+digest(id)+`"}`), recordBinding, i.Name)}}
	if got, err := table.identify(t.Context(), alice, id); err != nil || got.Name != i.Name {
		t.Errorf("the client's ID gave %+v, %v", got, err)
	}
	if _, err := table.identify(t.Context(), alice, sealID(old, alice, i)); !errors.Is(err, ErrUnknown) {
		t.Errorf("another ID for that session gave %v", err)
	}
}
