package store

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrConflict is a compare-and-swap that lost.
var ErrConflict = errors.New("the value changed since it was read")

// Bucket is a KV bucket with history 1. Values are never empty.
type Bucket struct {
	Name     string
	stream   Stream
	contents contents
}

// Entry is a key's value, nil if it has none, and the sequence to swap against.
type Entry struct {
	Key   string
	Value []byte
	Seq   uint64
}

// Stream returns the name of the stream behind the bucket.
func (k Bucket) Stream() string { return k.stream.Name }

// Subject returns the subject of a key or key pattern.
func (k Bucket) Subject(key string) string { return k.stream.Subject(key) }

func (k Bucket) config() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: k.Stream(), Subjects: []string{k.Subject(">")},
		MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew,
		AllowRollup: true, DenyDelete: true, AllowDirect: true, AllowMsgTTL: true,
	}
}

func (k Bucket) entry(m Message) Entry {
	e := Entry{Key: strings.TrimPrefix(m.Subject, k.Subject("")), Seq: m.Seq}
	if len(m.Data) > 0 { // delete markers are empty
		e.Value = m.Data
	}
	return e
}

// Get reads a key from any replica, which may be behind.
func (k Bucket) Get(ctx context.Context, key string) (Entry, error) {
	m, err := k.stream.Newest(ctx, key)
	return k.entry(m), err
}

// Latest reads a key from the stream's leader.
func (k Bucket) Latest(ctx context.Context, key string) (Entry, error) {
	m, err := k.stream.Last(ctx, key)
	return k.entry(m), err
}

// latestFrom is Latest for a reader that has seen sequence seq of the key. A
// replica can apply a write before the leader does, so a leader that has less gets
// a moment to catch up. After that the store has lost the write.
func (k Bucket) latestFrom(ctx context.Context, key string, seq uint64) (Entry, error) {
	wait, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	for pace := Backoff(wait); ; {
		if e, err := k.Latest(ctx, key); err != nil || e.Seq >= seq || !Pause(pace) {
			return e, cmp.Or(err, ctx.Err())
		}
	}
}

// Put writes a key whatever it holds. A nil value deletes it.
func (k Bucket) Put(ctx context.Context, key string, value []byte) error {
	_, err := k.write(ctx, key, value)
	return err
}

// Swap writes a key if its entry still has sequence seq, and returns the new
// one. A nil value deletes the key, leaving a marker. After
// any error but ErrConflict the write may have happened.
func (k Bucket) Swap(ctx context.Context, key string, value []byte, seq uint64) (uint64, error) {
	ack, err := k.write(ctx, key, value, jetstream.WithExpectLastSequencePerSubject(seq))
	if err != nil {
		return 0, asConflict(err)
	}
	return ack.Sequence, nil
}

func asConflict(err error) error {
	const wrongSequenceInFlight = 10164 // a cluster's answer while the other write is being replicated
	if Refused(err, jetstream.JSErrCodeStreamWrongLastSequence, wrongSequenceInFlight) {
		return ErrConflict
	}
	return err
}

// Unchanged is what a change function returns when there is nothing to write.
var Unchanged = errors.New("unchanged") //nolint:staticcheck // a signal like io.EOF, not a failure

// Update reads a key from the leader and swaps in what change makes of its value,
// until that succeeds, change fails, or ctx ends. It starts from known, if that
// is given, to save the first read. A write whose answer was lost is seen by
// the next call of change, which must therefore be idempotent.
func (k Bucket) Update(ctx context.Context, key string, known *Entry, change func(value []byte) ([]byte, error)) (Entry, error) {
	var result Entry
	var seen uint64
	try := func() (err error) {
		if known != nil {
			result, seen, known = *known, known.Seq, nil
		} else if result, err = k.latestFrom(ctx, key, seen); errors.Is(err, ErrNoStore) {
			return backoff.Permanent(err)
		} else if err != nil {
			return err
		}
		value, err := change(result.Value)
		if errors.Is(err, Unchanged) {
			return nil
		} else if err != nil {
			return backoff.Permanent(err)
		}
		seq, err := k.Swap(ctx, key, value, result.Seq)
		if errors.Is(err, nats.ErrMaxPayload) || errors.Is(err, errFull) {
			return backoff.Permanent(err)
		}
		result = Entry{Key: key, Value: value, Seq: seq}
		return err
	}
	err := Retry(ctx, func() error {
		err := try()
		if errors.Is(err, ErrConflict) { // one lost race is routine, and needs no pause
			err = try()
		}
		return err
	})
	return result, err
}

// Purge drops every key that matches a pattern, leaving no marker. A crash of NATS can
// bring back an earlier value of one that was written more than once.
func (k Bucket) Purge(ctx context.Context, pattern string) error {
	return k.stream.purge(ctx, pattern, 0)
}

// Keys lists the keys that match a pattern, delete markers included.
func (k Bucket) Keys(ctx context.Context, pattern string) ([]string, error) {
	return k.stream.subjects(ctx, pattern)
}

// Usage returns the bytes that the bucket holds, and its limit, which is 0 or less for none.
func (k Bucket) Usage(ctx context.Context) (used, limit int64, err error) {
	var info jetstream.StreamInfo
	err = k.stream.link.api(ctx, "STREAM.INFO."+k.Stream(), nil, &info)
	return int64(info.State.Bytes), info.Config.MaxBytes, err
}
