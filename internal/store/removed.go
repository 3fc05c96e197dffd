package store

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
)

// clockSkew is how far the clocks of two streams' leaders may be apart.
const clockSkew = time.Minute

// KeysWithEvents lists the keys of the records, present or not, that the stream has events of.
func (s *Store) KeysWithEvents(ctx context.Context) ([]events.Key, error) {
	subjects, err := s.Events.subjects(ctx, "*.*.*")
	keys := make([]events.Key, len(subjects))
	for i, subject := range subjects {
		keys[i] = events.Key(subject[:strings.LastIndexByte(subject, '.')])
	}
	slices.Sort(keys)
	return slices.Compact(keys), err
}

// DropEvents drops all the events of a key, if its record was removed before that time of
// the store, and nothing has happened to it since. It asks only leaders.
func (s *Store) DropEvents(ctx context.Context, key events.Key, before time.Time) error {
	subjects := string(key) + ".*"
	last, err := s.Events.Last(ctx, subjects)
	if err != nil || last.Seq == 0 || !last.Time.Before(before) {
		return err
	}
	record, err := s.Records.stream.Last(ctx, string(key))
	if err != nil || len(record.Data) > 0 || !record.Time.Before(before) {
		return err
	}
	// A record with no marker may have been lost and not removed, and CanResume could not tell.
	if record.Seq == 0 && !key.Private() {
		return nil
	}
	// The bound spares the events of a server that takes the name just now.
	return s.Events.purge(ctx, subjects, last.Seq+1)
}

// CanResume reports whether the stream has the tenant's event at that position, and has not
// dropped the events of a server that was removed after it. It needs only an agent's permissions.
func (s *Store) CanResume(ctx context.Context, tenant string, position uint64) (bool, error) {
	if position == 0 {
		return false, nil
	}
	// A direct get by sequence would be quicker, but permission for one cannot be confined to a tenant.
	token, at := events.Token(tenant), Message{}
	err := s.Events.Tail(ctx, Tail{Filter: token + ".>", After: position - 1, Stop: true}, func(m Message) bool {
		at = m
		return false
	})
	if err != nil || at.Seq != position {
		return false, err
	}
	whole := true
	var failure error
	err = s.Records.stream.Tail(ctx, Tail{Filter: token + ".*", Since: at.Time.Add(-clockSkew), Stop: true}, func(m Message) bool {
		if marker := s.Records.entry(m); marker.Value == nil {
			var last Message
			last, failure = s.Events.Newest(ctx, marker.Key+".*")
			whole = last.Seq != 0
		}
		return whole
	})
	return whole, errors.Join(failure, err)
}
