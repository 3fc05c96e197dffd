package secondcopy

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/backup"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/store/archive"
)

// loggedItems is how many restored things get a line of their own.
const loggedItems = 100

// repair puts the items back. Nobody else is connected, so nothing is written meanwhile.
func repair(ctx context.Context, s *store.Store, items []archive.Item, log *slog.Logger) error {
	if err := s.MakeStreams(ctx); err != nil {
		return err
	}
	buckets := copied(s)
	buckets[archive.Body] = s.Bodies.Bucket
	restored := map[string]bool{}
	for i, item := range items {
		if err := put(ctx, buckets[item.Kind], item.Entry); err != nil {
			return err
		}
		restored[item.Key] = true
		if i < loggedItems {
			log.Warn("restored from the second copy", "what", describe(item))
		}
	}
	if len(items) > 0 {
		log.Warn("the store had lost data, and has been repaired from its second copy", "restored", len(items))
	}
	return advanceRecords(ctx, s, restored)
}

func put(ctx context.Context, bucket store.Bucket, e store.Entry) error {
	if e.Value != nil {
		return bucket.Put(ctx, e.Key, e.Value)
	}
	// A marker, unlike a purge, tells the processes that have outlived the server.
	_, err := bucket.Update(ctx, e.Key, nil, func(value []byte) ([]byte, error) {
		if value == nil {
			return nil, store.Unchanged
		}
		return nil, nil
	})
	return err
}

// advanceRecords brings the records that went back up to the last revision that their
// servers have had, which the copy does not follow and the bodies still show.
func advanceRecords(ctx context.Context, s *store.Store, restored map[string]bool) error {
	highest, err := highestRevisions(ctx, s)
	if err != nil {
		return err
	}
	var behind []events.Key
	if err := s.Records.Each(ctx, ">", func(e store.Entry) error {
		if r := recordOf(e); r != nil && r.Private == nil && r.Format <= store.RecordFormat && (restored[e.Key] || highest[store.BodyPrefix(r)] > r.Revision) {
			behind = append(behind, r.Key())
		}
		return nil
	}); err != nil {
		return err
	}
	for _, key := range behind {
		if _, err := s.Records.Update(ctx, key, nil, func(r *events.Record) (_ *events.Record, err error) {
			if revision := highest[store.BodyPrefix(r)]; revision > r.Revision {
				r.Revision, r.Catalog, r.StaleSince = revision, nil, time.Time{}
				if r.Runs() {
					r.Catalog, err = manifestAt(ctx, s, r, revision)
				}
			}
			return r, errors.Join(err, backup.Rebase(ctx, s, r, nil))
		}); err != nil {
			return err
		}
	}
	return nil
}

// highestRevisions reads the keys "<tenant>.<server>.<uid>.<revision>.", by their first three words.
func highestRevisions(ctx context.Context, s *store.Store) (map[string]uint64, error) {
	keys, err := s.Bodies.Keys(ctx, ">")
	highest := map[string]uint64{}
	for _, key := range keys {
		if words := strings.Split(key, "."); len(words) > 4 {
			revision, _ := strconv.ParseUint(words[3], 10, 64) // 0 for a sealed body
			prefix := strings.Join(words[:3], ".")
			highest[prefix] = max(highest[prefix], revision)
		}
	}
	return highest, err
}

// manifestAt describes a published revision, or returns nil if it cannot be read.
func manifestAt(ctx context.Context, s *store.Store, r *events.Record, revision uint64) (*events.Manifest, error) {
	entry, err := s.Bodies.Latest(ctx, store.IndexKey(r, revision))
	var e events.Event
	if err != nil || json.Unmarshal(entry.Value, &e) != nil || e.Body == nil {
		return nil, err
	}
	c, err := s.Bodies.ReadLatestCatalog(ctx, *e.Body)
	if errors.Is(err, store.ErrNoBody) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &events.Manifest{
		Digest: e.Digest, Body: *e.Body, Skipped: len(c.Skipped),
		Tools: len(c.Tools), Prompts: len(c.Prompts), Resources: len(c.Resources), Templates: len(c.Templates),
	}, nil
}
