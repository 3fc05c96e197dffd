package bus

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

// ErrNewerFormat is stored data that only a later version may write.
var ErrNewerFormat = errors.New("it was written by a newer toolberth; upgrade this one")

// ErrMalformed is a value in the catalog bucket that is not its key's record.
var ErrMalformed = errors.New("something other than toolberth has overwritten it; apply the server again, or remove it")

// Stored is a record, nil if the key has none, with the sequence to swap against.
// The record is shared, and never changed.
type Stored struct {
	Record *events.Record
	Seq    uint64
}

const usualRecordBytes = 32 << 10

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
	if format := gjson.GetBytes(value, "v").Int(); format > events.Format {
		return nil, fmt.Errorf("record %s has format %d: %w", key, format, ErrNewerFormat)
	}
	return nil, fmt.Errorf("record %s is malformed (%w): %w", key, err, ErrMalformed)
}

// ReplaceMalformed writes r if its key holds a malformed value.
func (b *Bus) ReplaceMalformed(ctx context.Context, r *events.Record) error {
	key := string(r.Key())
	r.Format = events.Format
	_, err := b.Records.Update(ctx, key, nil, func(value []byte) ([]byte, error) {
		if _, err := DecodeRecord(key, value); !errors.Is(err, ErrMalformed) {
			return nil, Unchanged
		}
		return rawjson.Marshal(r)
	})
	return err
}

// ReadRecord reads a record from the stream's leader.
func (b *Bus) ReadRecord(ctx context.Context, key events.Key) (Stored, error) {
	return b.RereadRecord(ctx, key, 0)
}

// RereadRecord is ReadRecord for a reader that has seen the record at sequence seq,
// perhaps before the leader has.
func (b *Bus) RereadRecord(ctx context.Context, key events.Key, seq uint64) (Stored, error) {
	entry, err := b.Records.latestFrom(ctx, string(key), seq)
	if err != nil {
		return Stored{}, err
	}
	r, err := DecodeRecord(string(key), entry.Value)
	return Stored{r, entry.Seq}, err
}

// UpdateRecord is [Bucket.Update] for a record. The change function gets a copy
// of its own, or nil if there is no record, and returns nil to delete it.
func (b *Bus) UpdateRecord(ctx context.Context, key events.Key, known *Stored, change func(*events.Record) (*events.Record, error)) (Stored, error) {
	var start *Entry
	if known != nil {
		start = &Entry{Seq: known.Seq}
	}
	var current *events.Record
	entry, err := b.Records.Update(ctx, string(key), start, func(value []byte) (_ []byte, err error) {
		if known != nil {
			current, known = known.Record, nil
		} else if current, err = DecodeRecord(string(key), value); err != nil {
			return nil, err
		}
		var draft *events.Record
		if current != nil {
			if current.Format > events.Format {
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
		draft.Format = events.Format
		return rawjson.Marshal(draft)
	})
	return Stored{current, entry.Seq}, err
}

const floorKey = "floor"

type floor struct {
	Format   int    `json:"v"`
	Revision uint64 `json:"revision"`
}

// RevisionFloor returns the highest revision of any removed server. New records
// count on from it, so a name that comes back repeats no revision, and nothing
// need be kept for each name that went.
func (b *Bus) RevisionFloor(ctx context.Context) (uint64, error) {
	var f floor
	entry, err := b.State.Latest(ctx, floorKey)
	if err == nil && entry.Value != nil {
		err = json.Unmarshal(entry.Value, &f)
	}
	return f.Revision, err
}

// RaiseRevisionFloor must succeed before a record at that revision is purged.
func (b *Bus) RaiseRevisionFloor(ctx context.Context, revision uint64) error {
	_, err := b.State.Update(ctx, floorKey, nil, func(value []byte) ([]byte, error) {
		var f floor
		if json.Unmarshal(value, &f) == nil && f.Revision >= revision {
			return nil, Unchanged
		}
		return json.Marshal(floor{events.Format, revision})
	})
	return err
}
