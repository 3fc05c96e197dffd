package workers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/store"
)

// fence returns why this tenure may not write r, or nil.
func (t *tenure) fence(r *events.Record) error {
	switch {
	case r == nil || r.UID != t.uid:
		return errRemoved
	case r.Owner == t.w.opts.ID && r.Epoch == t.epoch:
		return nil
	case r.Removed:
		return errRemoved
	}
	return errFenced
}

// commit applies change to the record once, by compare-and-swap, and keeps trying
// through an outage. Others stamp jobs and settings into the record, so a
// conflict rereads it and checks the fence again.
func (t *tenure) commit(ctx context.Context, change func(*events.Record)) error {
	t.mu.Lock()
	known := t.stored
	t.mu.Unlock()
	mark, swapped := uint64(0), false
	stored, err := t.w.bus.Records.Update(ctx, t.key, &known, func(r *events.Record) (*events.Record, error) {
		if err := t.fence(r); err != nil {
			return nil, err
		}
		if swapped && r.Writes >= mark {
			return nil, store.Unchanged // the swap went through, and only its answer was lost
		}
		r.Writes++
		mark, swapped, r.Sent = r.Writes, true, t.sent
		change(r)
		return r, nil
	})
	if err == nil {
		t.adopt(known, stored)
	}
	return err
}

// reread takes the record from the stream's leader.
func (t *tenure) reread(ctx context.Context) error {
	t.mu.Lock()
	known := t.stored
	t.mu.Unlock()
	return store.Retry(ctx, func() error {
		stored, err := t.w.bus.Records.Reread(ctx, t.key, known.Seq)
		if err != nil {
			t.w.store.notice(err)
			return err
		}
		if err = t.fence(stored.Record); err == nil && stored.Record.Format > events.Format {
			err = fmt.Errorf("record %s has format %d: %w", t.key, stored.Record.Format, store.ErrNewerFormat)
		} else if err == nil {
			t.adopt(known, stored)
		}
		return backoff.Permanent(err)
	})
}

// adopt takes what the leader has confirmed, unless the mirror has brought
// something later since known. A store restored from a backup can go back.
func (t *tenure) adopt(known, stored store.Stored) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if stored.Seq > t.stored.Seq || t.stored.Seq == known.Seq {
		t.adoptLocked(stored)
	}
}

// findSent learns how far the last owner came in copying events to the stream. It
// may have gone further than it had time to write down.
func (t *tenure) findSent(ctx context.Context, r *events.Record) error {
	t.sent = r.Sent
	if n := len(r.Events); n == 0 || r.Events[n-1].Seq <= t.sent {
		return nil
	}
	b := t.w.bus
	return store.Retry(ctx, func() error {
		last, err := b.Events.Last(ctx, string(t.key)+".*")
		var sent events.Event
		_ = json.Unmarshal(last.Data, &sent) // none, or not ours: nothing was sent
		for _, e := range r.Events {
			if e.ID == sent.ID || time.Since(e.Time) > store.Retention {
				t.sent = max(t.sent, e.Seq)
			}
		}
		return err
	})
}

// sendEvents copies the record's new events to the event stream, in order. The
// write that made a change also carried its event, so a crash before this loses
// nothing: the next owner sends it, under the same message ID.
func (t *tenure) sendEvents(ctx context.Context) error {
	r, terms := t.current()
	for _, e := range r.Events {
		if e.Seq <= t.sent {
			continue
		}
		data, err := rawjson.Marshal(e)
		if err != nil {
			return err
		}
		indexed := e.Type == events.CatalogUpdated && e.UID == r.UID && !r.Removed
		if err := store.Retry(ctx, func() error {
			if indexed {
				if err := t.w.bus.Bodies.Put(ctx, store.IndexKey(r, e.Revision), data); err != nil {
					return err
				}
			}
			_, err := t.w.bus.Events.Publish(ctx, string(t.key)+"."+string(e.Type), data, jetstream.WithMsgID(e.ID))
			if errors.Is(err, jetstream.ErrNoStreamResponse) {
				t.w.store.missing.raise()
			}
			return err
		}); err != nil {
			return err
		}
		t.sent = e.Seq
		if kept := keptRevisions(r, terms.limits); indexed && e.Revision > kept {
			// What this misses, the sweep collects.
			_ = t.w.bus.Bodies.Purge(ctx, fmt.Sprintf("%s.%d.>", store.BodyPrefix(r), e.Revision-kept))
		}
	}
	return nil
}

// keptRevisions is how many of a record's revisions stay in the store. Nobody can
// ask for a private record's history.
func keptRevisions(r *events.Record, l events.Limits) uint64 {
	if r.Private != nil {
		return 2
	}
	return uint64(l.History)
}
