package secondcopy

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/backup"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/store/archive"
)

const marksKey = "marks"

// mark is how far a stream had come. Times are in Unix nanoseconds.
type mark struct {
	Created int64 `json:"created"`
	// Last is its last sequence. The copy has followed a copied bucket up to there.
	Last     uint64 `json:"last"`
	Messages uint64 `json:"messages"`
	// Oldest is the time of its first message, and Full says that a cap may soon drop that.
	Oldest int64 `json:"oldest,omitempty"`
	Full   bool  `json:"full,omitempty"`
	// Task is the sequence of the task that was written last. NATS can keep a last sequence
	// whose message it has lost, and the number of tasks falls by itself.
	Task uint64 `json:"task,omitempty"`
}

// marks has a mark for each stream that exists, by name.
type marks map[string]mark

func readMarks(ctx context.Context, s *store.Store) (marks, error) {
	all := marks{}
	for _, name := range []string{s.Records.Stream(), s.State.Stream(), s.Bodies.Stream(), s.Tasks.Stream(), s.Events.Name, s.Audit.Name} {
		stream, err := s.JetStream.Stream(ctx, name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		info := stream.CachedInfo()
		m := mark{Created: info.Created.UnixNano(), Last: info.State.LastSeq, Messages: info.State.Msgs}
		if limit := info.Config.MaxBytes; limit > 0 && m.Messages > 0 {
			m.Oldest, m.Full = info.State.FirstTime.UnixNano(), info.State.Bytes > uint64(limit-limit/10)
		}
		if name == s.Tasks.Stream() && m.Messages > 0 {
			last, err := s.Tasks.LastWritten(ctx)
			if err != nil {
				return nil, err
			} else if last.Value != nil {
				m.Task = last.Seq
			}
		}
		all[name] = m
	}
	return all, nil
}

func (m marks) item() archive.Item {
	value, _ := json.Marshal(m) // plain data always encodes
	return archive.Item{Kind: archive.Note, Entry: store.Entry{Key: marksKey, Value: value}}
}

func marksOf(c archive.Contents) marks {
	m := marks{}
	_ = json.Unmarshal(c[archive.Note][marksKey].Value, &m) // a copy that was cut may have none
	return m
}

// mayShrink reports whether an append-only stream may have had fewer messages since.
func (m mark) mayShrink(now time.Time) bool {
	return m.Full || now.Sub(time.Unix(0, m.Oldest)) > store.Retention-time.Minute
}

// copied returns the buckets that the copy follows.
func copied(s *store.Store) map[archive.Kind]store.Bucket {
	return map[archive.Kind]store.Bucket{archive.Record: s.Records.Bucket, archive.State: s.State.Bucket}
}

// recordOf returns an entry's record, or nil if it has none that can be read.
func recordOf(e store.Entry) *events.Record {
	r, _ := store.DecodeRecord(e.Key, e.Value)
	return r
}

// essence is what must not be lost of an entry: of a record what people decided, and all of
// anything else. It is "" for no value.
func essence(kind archive.Kind, e store.Entry) string {
	if kind == archive.Record {
		if r := recordOf(e); r != nil {
			return store.Acts(r)
		}
	}
	return string(e.Value)
}

// sealedKeys returns the keys of the bodies that an entry of the catalog bucket points at,
// and that no listing brings back.
func sealedKeys(e store.Entry) []string {
	if r := recordOf(e); r != nil {
		return backup.SealedKeys(r)
	}
	return nil
}

// readStore returns all that a copy would have of the store as it is now.
func readStore(ctx context.Context, s *store.Store) (archive.Contents, error) {
	now, err := readMarks(ctx, s)
	if err != nil {
		return nil, err
	}
	c := archive.Contents{}
	c.Add(now.item())
	read := func(kind archive.Kind, bucket store.Bucket, pattern string) error {
		if now[bucket.Stream()].Messages == 0 {
			return nil
		}
		return bucket.Each(ctx, pattern, func(e store.Entry) error {
			if !backup.Fleeting(e.Key) {
				c.Add(archive.Item{Kind: kind, Entry: e})
			}
			return nil
		})
	}
	for kind, bucket := range copied(s) {
		if err := read(kind, bucket, ">"); err != nil {
			return nil, err
		}
	}
	return c, read(archive.Body, s.Bodies.Bucket, "*.*.*."+store.SealedSlot+".>")
}

// prune drops the bodies that no record points at, and the deletions that the marks imply.
func prune(c archive.Contents, s *store.Store) {
	at := marksOf(c)
	for kind, bucket := range copied(s) {
		maps.DeleteFunc(c[kind], func(_ string, e store.Entry) bool { return e.Value == nil && e.Seq <= at[bucket.Stream()].Last })
	}
	if len(c[archive.Body]) == 0 {
		return
	}
	needed := map[string]bool{}
	for _, e := range c[archive.Record] {
		for _, key := range sealedKeys(e) {
			needed[key] = true
		}
	}
	maps.DeleteFunc(c[archive.Body], func(key string, _ store.Entry) bool { return !needed[key] })
}
