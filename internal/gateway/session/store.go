package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/toolberth/toolberth/internal/gateway/link"
	"github.com/toolberth/toolberth/internal/rawjson"
)

const (
	// storeWait is how long the store gets for one session. One that is full does not answer.
	storeWait     = time.Second
	recordBinding = "session record"
)

var (
	// errNotStored is a record that the store lacks, and was never seen to have.
	errNotStored  = errors.New("the session is not in the store")
	errUnreadable = errors.New("its record was altered, or written by a newer toolberth")
)

// withStore runs steps on a session's record, apart from any others and within storeWait.
// It drops a session that has turned out to have ended.
func (t *Table) withStore(ctx context.Context, s *Session, steps func(context.Context, *Session) error) error {
	s.storing.Lock()
	defer s.storing.Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeWait)
	defer cancel()
	err := steps(ctx, s)
	if errors.Is(err, ErrUnknown) {
		t.drop(s)
	}
	return err
}

// storeFailed tells a failure of the store from one of a single session.
func storeFailed(err error) bool {
	return err != nil && !errors.Is(err, ErrUnknown) && !errors.Is(err, errNotStored) &&
		!errors.Is(err, errUnreadable) && !errors.Is(err, link.ErrNoRoom)
}

// read brings the session up to date with its record. It returns ErrUnknown if that has gone.
func (t *Table) read(ctx context.Context, s *Session) error {
	before, breaks := s.versions().seq, t.peers.Breaks()
	sealed, seq, err := t.records.Get(ctx, s.name)
	switch {
	case err != nil:
		return err
	case sealed == nil && seq == 0 && before == 0:
		return errNotStored
	case sealed == nil:
		return ErrUnknown
	}
	var stored record
	plain, err := t.key.Open(sealed, recordBinding, s.name)
	if err != nil || json.Unmarshal(plain, &stored) != nil || stored.Format != recordFormat {
		return errUnreadable
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.record.seq == before || s.record.seq < seq { // or else another gateway has told of a later one
		s.record.adopt(stored, seq)
	}
	s.record.breaks, s.record.raw = breaks, nil
	if len(rawjson.Unknown[record](plain)) > 0 {
		s.record.raw = plain
	}
	return nil
}

// write saves the changes that the store lacks.
func (t *Table) write(ctx context.Context, s *Session) error {
	for {
		v := s.versions()
		if !v.unsaved() || s.ctx.Err() != nil {
			return nil
		}
		err := link.ErrConflict
		if v.seq != 0 || v.makes {
			err = t.swap(ctx, s, v)
		}
		if !errors.Is(err, link.ErrConflict) {
			return err
		}
		if err := t.read(ctx, s); err != nil {
			return err
		}
	}
}

func (t *Table) swap(ctx context.Context, s *Session, v versions) error {
	s.mu.Lock()
	s.record.tried = true
	s.mu.Unlock()
	v.current.Format = recordFormat
	plain, _ := rawjson.Marshal(v.current) // plain data always encodes
	sealed := t.key.Seal(rawjson.KeepUnknown[record](v.raw, plain, nil), recordBinding, s.name)
	// Gateways delete a record that has expired. NATS does for one that no gateway has any more.
	seq, err := t.records.Swap(ctx, s.name, sealed, v.seq, 2*t.idle+time.Minute)
	t.noteWrite(err)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.record.seq == v.seq {
		s.record.stored, s.record.seq = v.current, seq
	}
	return nil
}

// noteWrite keeps requests from waiting for a store that has just failed. The sweep goes on trying.
func (t *Table) noteWrite(err error) {
	if errors.Is(err, link.ErrConflict) {
		err = nil
	}
	t.failing.Store(storeFailed(err))
	if err != nil {
		t.log.Log(context.Background(), t.failures.Level(time.Minute), "cannot store a session; until it can be, it lasts only as long as this gateway", "error", err)
	}
}

// save is write for a request, which goes on whatever comes of it.
func (t *Table) save(ctx context.Context, s *Session) {
	if s.shared() && !t.failing.Load() {
		_ = t.withStore(ctx, s, t.write)
	}
}

// expire reads the record, and deletes it if no gateway has used the session for too long.
func (t *Table) expire(ctx context.Context, s *Session) error {
	for {
		if err := t.read(ctx, s); err != nil || !t.expired(s) {
			return err
		}
		if _, err := t.records.Swap(ctx, s.name, nil, s.versions().seq, 0); !errors.Is(err, link.ErrConflict) {
			return ErrUnknown // a record that could not be deleted is as old for the next reader
		}
	}
}

// erase deletes the record of a session that has ended.
func (t *Table) erase(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeWait)
	defer cancel()
	for {
		sealed, seq, err := t.records.Get(ctx, name)
		// Deleting what is not there leaves a marker, which stops a write that is on its way.
		if err == nil && (sealed != nil || seq == 0) {
			_, err = t.records.Swap(ctx, name, nil, seq, 0)
			t.noteWrite(err)
		}
		if errors.Is(err, link.ErrConflict) {
			continue
		} else if err != nil {
			return fmt.Errorf("deleting a session: %w", err)
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.ending, name)
		return nil
	}
}
