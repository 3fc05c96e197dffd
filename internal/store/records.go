package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	fastjson "github.com/segmentio/encoding/json"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// ErrMalformed is a value in the catalog bucket that is not its key's record.
var ErrMalformed = errors.New("something other than toolberth has overwritten it; apply the server again, or remove it")

// Records is the catalog bucket.
type Records struct{ Bucket }

// Stored is a record, nil if the key has none, with the sequence to swap against.
// The record is shared, and never changed.
type Stored struct {
	Record *events.Record
	Seq    uint64
}

const usualRecordBytes = 32 << 10

// DecodeStored reads an entry of the catalog bucket.
func DecodeStored(entry Entry) (Stored, error) {
	r, err := DecodeRecord(entry.Key, entry.Value)
	return Stored{Record: r, Seq: entry.Seq}, err
}

// DecodeRecord reads the value of a key in the catalog bucket.
func DecodeRecord(key string, value []byte) (*events.Record, error) {
	if value == nil {
		return nil, nil
	}
	// The decoder would make room for ten events, which outweighs all the rest.
	r := &events.Record{Events: make([]events.Event, 0, 2)}
	// Every worker and every client decodes every write, which encoding/json makes the
	// largest cost of a fleet's start. But only it has a limit on nesting.
	decode := fastjson.Unmarshal
	if len(value) > usualRecordBytes {
		decode = json.Unmarshal
	}
	err := decode(value, r)
	if len(r.Events) == 0 {
		r.Events = nil
	}
	if err == nil && (r.UID == "" || events.Token(r.UID) != r.UID || string(r.Key()) != key) {
		err = errors.New("it does not describe the server that its key names")
	}
	if err == nil {
		return r, nil
	}
	if format := gjson.GetBytes(value, "v").Int(); format > RecordFormat {
		return nil, fmt.Errorf("record %s has format %d: %w", key, format, ErrNewerFormat)
	}
	return nil, fmt.Errorf("record %s is malformed (%w): %w", key, err, ErrMalformed)
}

// ReplaceMalformed writes r if its key holds a malformed value.
func (k Records) ReplaceMalformed(ctx context.Context, r *events.Record) error {
	key := string(r.Key())
	r.Format = RecordFormat
	_, err := k.Bucket.Update(ctx, key, nil, func(value []byte) ([]byte, error) {
		if _, err := DecodeRecord(key, value); !errors.Is(err, ErrMalformed) {
			return nil, Unchanged
		}
		return rawjson.Marshal(r)
	})
	return err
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
	r, err := DecodeRecord(string(key), entry.Value)
	return Stored{r, entry.Seq}, err
}

// Update is [Bucket.Update] for a record. The change function gets a copy
// of its own, or nil if there is no record, and returns nil to delete it.
func (k Records) Update(ctx context.Context, key events.Key, known *Stored, change func(*events.Record) (*events.Record, error)) (Stored, error) {
	var start *Entry
	if known != nil {
		start = &Entry{Seq: known.Seq}
	}
	var current *events.Record
	entry, err := k.Bucket.Update(ctx, string(key), start, func(value []byte) (_ []byte, err error) {
		if known != nil {
			current, known = known.Record, nil
		} else if current, err = DecodeRecord(string(key), value); err != nil {
			return nil, err
		}
		var draft *events.Record
		if current != nil {
			if current.Format > RecordFormat {
				return nil, fmt.Errorf("record %s has format %d: %w", key, current.Format, ErrNewerFormat)
			}
			draft = current.Clone()
		}
		if draft, err = change(draft); err != nil {
			return nil, err
		}
		if current = draft; draft == nil {
			return nil, nil
		}
		draft.Format = RecordFormat
		return rawjson.Marshal(draft)
	})
	return Stored{current, entry.Seq}, err
}
