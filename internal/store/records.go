package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"

	fastjson "github.com/segmentio/encoding/json"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// ErrMalformed is a value in the catalog bucket that is not its key's record.
var ErrMalformed = errors.New("something other than toolberth has overwritten it; apply the server again, or remove it")

// Records is the catalog bucket.
type Records struct {
	Bucket
	lookout *atomic.Pointer[Lookout] // empty unless one is open
}

// Stored is a record, nil if the key has none, with the sequence to swap against.
// The record is shared, and never changed.
type Stored struct {
	Record *events.Record
	Seq    uint64
	// source is the stored value, and is kept only if that has fields that Record lacks.
	source string
}

const usualRecordBytes = 32 << 10

// DecodeRecord reads the value of a key in the catalog bucket, for a reader that
// will not write it back.
func DecodeRecord(key string, value []byte) (*events.Record, error) {
	stored, err := DecodeStored(Entry{Key: key, Value: value})
	return stored.Record, err
}

// DecodeStored reads an entry of the catalog bucket, in the form that [Records.Update] starts from.
func DecodeStored(entry Entry) (Stored, error) {
	stored, key, value := Stored{Seq: entry.Seq}, entry.Key, entry.Value
	if value == nil {
		return stored, nil
	}
	r, source, err := decode(value)
	if err == nil && (r.UID == "" || events.Token(r.UID) != r.UID || string(r.Key()) != key) {
		err = errors.New("it does not describe the server that its key names")
	}
	if err == nil {
		stored.Record, stored.source = r, source
		return stored, nil
	}
	if format := gjson.GetBytes(value, "v").Int(); format > RecordFormat {
		return stored, fmt.Errorf("record %s has format %d: %w", key, format, ErrNewerFormat)
	}
	return stored, fmt.Errorf("record %s is malformed (%w): %w", key, err, ErrMalformed)
}

func decode(value []byte) (r *events.Record, source string, err error) {
	// Every worker and every client decodes every write, which encoding/json makes the
	// largest cost of a fleet's start. But only it has a limit on nesting.
	if len(value) <= usualRecordBytes || json.Valid(value) {
		// The decoder would make room for ten events, which outweighs all the rest, and
		// 5 KiB for labels, which every sleeping server has.
		r = &events.Record{Events: make([]events.Event, 0, min(bytes.Count(value, []byte(`"seq":`)), 10))}
		if bytes.Contains(value, []byte(`"placement":{"`)) {
			r.Placement = map[string]string{}
		}
		if rest, err := fastjson.Parse(value, r, fastjson.DisallowUnknownFields); err == nil && len(rest) == 0 {
			if len(r.Events) == 0 {
				r.Events = nil
			}
			return r, "", nil
		}
	}
	r = new(events.Record)
	return r, string(value), json.Unmarshal(value, r)
}

// ReplaceMalformed writes r if its key holds a malformed value.
func (k Records) ReplaceMalformed(ctx context.Context, r *events.Record) error {
	key, server := string(r.Key()), k.server()
	r.Format = RecordFormat
	_, err := k.Bucket.Update(ctx, key, nil, func(value []byte) ([]byte, error) {
		if _, err := DecodeRecord(key, value); !errors.Is(err, ErrMalformed) {
			return nil, Unchanged
		}
		return rawjson.Marshal(r)
	})
	if err != nil {
		return err
	}
	return k.awaitCopy(ctx, server, key)
}

// Read reads a record from the stream's leader.
func (k Records) Read(ctx context.Context, key events.Key) (Stored, error) {
	return k.Reread(ctx, key, 0)
}

// Reread is Read for a reader that has seen the record at sequence seq,
// perhaps before the leader has.
func (k Records) Reread(ctx context.Context, key events.Key, seq uint64) (Stored, error) {
	entry, err := k.latestFrom(ctx, string(key), seq)
	if err != nil {
		return Stored{}, err
	}
	entry.Key = string(key)
	return DecodeStored(entry)
}

// Update is [Bucket.Update] for a record. The change function gets a copy
// of its own, or nil if there is no record, and returns nil to delete it. Fields
// that this build does not know are kept, so known must have come from this package.
func (k Records) Update(ctx context.Context, key events.Key, known *Stored, change func(*events.Record) (*events.Record, error)) (Stored, error) {
	server := k.server()
	stored, acted, err := k.update(ctx, key, known, change)
	if err == nil && acted {
		err = k.awaitCopy(ctx, server, string(key))
	}
	return stored, err
}

// update also reports whether the record's [Acts] changed.
func (k Records) update(ctx context.Context, key events.Key, known *Stored, change func(*events.Record) (*events.Record, error)) (_ Stored, acted bool, _ error) {
	var start *Entry
	if known != nil {
		start = &Entry{Seq: known.Seq}
	}
	var current Stored
	entry, err := k.Bucket.Update(ctx, string(key), start, func(value []byte) (next []byte, err error) {
		if known != nil {
			current, known = *known, nil
		} else if current, err = DecodeStored(Entry{Key: string(key), Value: value}); err != nil {
			return nil, err
		}
		var draft *events.Record
		if r := current.Record; r != nil {
			if r.Format > RecordFormat {
				return nil, fmt.Errorf("record %s has format %d: %w", key, r.Format, ErrNewerFormat)
			}
			draft = r.Clone()
		}
		if draft, err = change(draft); err != nil {
			return nil, err
		}
		acted = acted || Acts(draft) != Acts(current.Record)
		if draft == nil {
			current = Stored{}
			return nil, nil
		}
		draft.Format = RecordFormat
		current, next, err = current.followedBy(draft)
		return next, err
	})
	current.Seq = entry.Seq
	return current, acted, err
}
