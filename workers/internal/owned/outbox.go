package owned

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
)

// An event is written into the record together with its change, and copied to the
// event stream afterwards. These methods do the copying.

// FindSent learns how far the last owner came in copying events to the stream. It
// may have gone further than it had time to write down.
func (o *Record) FindSent(ctx context.Context) error {
	r, _ := o.Current()
	o.sent = r.Sent
	if n := len(r.Events); n == 0 || r.Events[n-1].Seq <= o.sent {
		return nil
	}
	return store.Retry(ctx, func() error {
		last, err := o.env.Store.Events.Last(ctx, string(o.Key)+".*")
		var sent events.Event
		_ = json.Unmarshal(last.Data, &sent) // none, or not ours: nothing was sent
		for _, e := range r.Events {
			if e.ID == sent.ID || time.Since(e.Time) > store.Retention {
				o.sent = max(o.sent, e.Seq)
			}
		}
		return err
	})
}

// SendEvents copies the record's new events to the event stream, in order. The
// write that made a change also carried its event, so a crash before this loses
// nothing: the next owner sends it, under the same message ID.
func (o *Record) SendEvents(ctx context.Context) error {
	stored, limits := o.known(), o.Limits()
	r := stored.Record
	for _, e := range r.Events {
		if e.Seq <= o.sent {
			continue
		}
		data, err := stored.EncodeEvent(e)
		if err != nil {
			return err
		}
		indexed := e.Type == events.CatalogUpdated && e.UID == r.UID && !r.Removed
		if err := store.Retry(ctx, func() error {
			if indexed {
				if err := o.env.Store.Bodies.Put(ctx, store.IndexKey(r, e.Revision), data); err != nil {
					return err
				}
			}
			_, err := o.env.Store.Events.Publish(ctx, string(o.Key)+"."+string(e.Type), data, jetstream.WithMsgID(e.ID))
			o.env.OnStoreError(err)
			return err
		}); err != nil {
			return err
		}
		o.sent = e.Seq
		if kept := KeptRevisions(r, limits); indexed && e.Revision > kept {
			// What this misses, the sweep collects.
			_ = o.env.Store.Bodies.Purge(ctx, fmt.Sprintf("%s.%d.>", store.BodyPrefix(r), e.Revision-kept))
		}
	}
	return nil
}

// KeptRevisions is how many of a record's revisions stay in the store. Nobody can
// ask for a private record's history.
func KeptRevisions(r *events.Record, l events.Limits) uint64 {
	if r.Private != nil {
		return 2
	}
	return uint64(l.History)
}
