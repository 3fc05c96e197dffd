// Package backup writes what a running fleet has in its store to a file, and puts it back
// into the same fleet or another with the same key. Secrets stay sealed throughout.
package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/store/archive"
	"github.com/toolberth/toolberth/internal/toolset"
)

const (
	noteKey = "backup"

	tokenPrefix  = store.TokenPrefix
	secretPrefix = "secret."
)

// Fleeting reports whether a key of any bucket is not worth bringing back: it belongs to a
// private server, is the lock on refreshing a login or a cache, or is a session that may have ended since.
func Fleeting(key string) bool {
	return events.Key(key).Private() || strings.HasSuffix(key, "=lease") || strings.HasSuffix(key, "=cache") ||
		strings.HasPrefix(key, store.SessionPrefix)
}

// note describes a backup.
type note struct {
	KeyID string    `json:"keyId"`
	Taken time.Time `json:"taken"`
	// Ring is set if the fleet's key has been rotated.
	Ring seal.Ring `json:"ring,omitzero"`
	// Floor is the store's revision floor.
	Floor uint64 `json:"floor"`
}

// Counts say how much a backup has.
type Counts struct {
	Servers int `json:"servers"`
	Tokens  int `json:"tokens"`
	// Secrets counts credentials and logins.
	Secrets  int `json:"secrets"`
	Toolsets int `json:"toolsets,omitempty"`
}

// Write makes a backup at path, whole or not at all.
func Write(ctx context.Context, s *store.Store, path string) (Counts, error) {
	fleet, err := s.State.ReadFleet(ctx)
	if err != nil {
		return Counts{}, err
	}
	about := noteOf(fleet.Ring)
	about.Taken = time.Now().UTC()
	servers, state := map[string]bool{}, map[string]bool{}
	err = archive.Write(path, func(w *archive.Writer) error {
		// Records go first: what one points at was written before it, and so is read after.
		for _, part := range []struct {
			kind   archive.Kind
			bucket store.Bucket
		}{{archive.Record, s.Records.Bucket}, {archive.State, s.State.Bucket}, {archive.Body, s.Bodies.Bucket}} {
			if err := part.bucket.Each(ctx, ">", func(e store.Entry) error {
				switch {
				case Fleeting(e.Key):
					return nil
				case part.kind == archive.Record:
					r, _ := store.DecodeRecord(e.Key, e.Value)
					servers[e.Key] = r != nil && !r.Removed
				case part.kind == archive.State:
					state[e.Key] = e.Value != nil
				}
				return w.Add(archive.Item{Kind: part.kind, Entry: e})
			}); err != nil {
				return err
			}
		}
		if now, err := s.State.ReadFleet(ctx); err != nil || now != fleet {
			return errors.Join(errors.New("the store went away or was wiped meanwhile, or its key was rotated"), err)
		}
		if about.Floor, err = s.State.RevisionFloor(ctx); err != nil {
			return err
		}
		value, _ := json.Marshal(about) // plain data always encodes
		return w.Add(archive.Item{Kind: archive.Note, Entry: store.Entry{Key: noteKey, Value: value}})
	})
	if err != nil {
		return Counts{}, fmt.Errorf("no backup was written to %s: %w", path, err)
	}
	return Counts{count(servers, ""), count(state, tokenPrefix), count(state, secretPrefix), count(state, toolset.KeyPrefix)}, nil
}

func count(present map[string]bool, prefix string) (n int) {
	for key, there := range present {
		if there && strings.HasPrefix(key, prefix) {
			n++
		}
	}
	return n
}

// File is a backup that has been read whole, and found sound.
type File struct {
	path    string
	note    note
	ring    ringChange
	records map[events.Key]*events.Record
	state   map[string]store.Entry
	bodies  map[string]store.Entry
}

// Open reads a backup.
func Open(path string) (*File, error) {
	contents, err := archive.Read(path)
	if errors.Is(err, archive.ErrDamaged) {
		return nil, fmt.Errorf("%s cannot be restored: %w; nothing was changed; use another copy of it, or an earlier backup", path, err)
	} else if err != nil {
		return nil, fmt.Errorf("%s cannot be restored: %w", path, err)
	}
	f := &File{path: path, records: map[events.Key]*events.Record{}, state: contents[archive.State], bodies: contents[archive.Body]}
	if json.Unmarshal(contents[archive.Note][noteKey].Value, &f.note) != nil {
		return nil, fmt.Errorf("%s is not a backup; name a file that `toolberth backup` wrote", path)
	}
	for key, e := range contents[archive.Record] {
		r, err := store.DecodeRecord(key, e.Value) // one that was malformed in the store is left out
		switch {
		case errors.Is(err, store.ErrNewerFormat), r != nil && r.Format > store.RecordFormat:
			return nil, fmt.Errorf("%s cannot be restored, for its record %s: %w", path, key, store.ErrNewerFormat)
		case r != nil && r.Removed:
			f.note.Floor = max(f.note.Floor, r.Revision)
		case r != nil:
			f.records[r.Key()] = r
		}
	}
	return f, nil
}

// Taken returns when the backup was made.
func (f *File) Taken() time.Time { return f.note.Taken }

// Admit reports why the backup is of no use to a fleet with this key.
func (f *File) Admit(keyID string) error {
	if keyID == f.note.ring().KeyID {
		return nil
	}
	return fmt.Errorf("%w: %s was made under key %s, and this fleet has key %s; nothing was changed. "+
		"The old key is fleet.key in the old data folder, or what TOOLBERTH_KEY or --key-file gave. "+
		"Start a fleet with it, by `toolberth serve --data NEW --key-file OLD.key` or on an empty NATS with --nats URL --key-file OLD.key, "+
		"and restore with the same flags", store.ErrWrongKey, f.path, f.note.ring().KeyID, keyID)
}
