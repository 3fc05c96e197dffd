package reconcile

import (
	"context"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// maxEventNameBytes bounds the names in one event, and so the size of a record.
const maxEventNameBytes = 8 << 10

// publisher turns a server's listings into revisions in the store.
type publisher struct {
	store  *store.Store
	record *owned.Record
	calls  *owned.Catalog // what calls are checked against
	holder holder
}

func newPublisher(env *owned.Env, server *owned.Server) *publisher {
	return &publisher{
		store: env.Store, record: server.Record, calls: &server.Catalog,
		holder: holder{store: env.Store, key: env.Key, record: server.Record},
	}
}

// offered is the part of a listing that may be published.
type offered struct {
	catalog *events.Catalog
	digest  string
	// held names what was taken out of the listing, and approval is what it was held against.
	held     map[owned.Name]bool
	approval approval
}

// approval is the latest approval of a server's own catalog.
type approval struct{ digest, by string }

func approvalOf(r *events.Record) approval { return approval{r.Approved[""].Digest, r.ApprovedBy} }

// change edits a record, and returns the events that tell of it.
type change func(*events.Record) []events.Event

// offer takes out of a listing what is held for approval, and lets calls use the rest.
func (p *publisher) offer(ctx context.Context, listed *events.Catalog) (offered, error) {
	o, err := p.holder.screen(ctx, listed)
	if err != nil {
		return offered{}, err
	}
	o.digest = o.catalog.Digest()
	p.calls.Set(o.catalog, o.digest, o.held)
	return o, nil
}

// recall takes from the store what an earlier owner's last listing left, in place of a new
// listing, and reports whether all of it is there.
func (p *publisher) recall(ctx context.Context) (bool, error) {
	r, _ := p.record.Current()
	published, err := owned.ReadPublished(ctx, p.store.Bodies, r)
	if err != nil || published == nil {
		return false, err
	}
	p.calls.Set(published, r.Catalog.Digest, nil)
	found, err := p.holder.recall(ctx)
	if err == nil && p.candidate() != nil {
		_, err = p.offer(ctx, p.candidate())
	}
	return found, err
}

// candidate returns the last listing if part of it is held, or nil.
func (p *publisher) candidate() *events.Catalog { return p.holder.candidate }

// publish stores a catalog, and reports whether it differed. If it does not and also
// is nil, nothing is written. The body is stored before the record points at it, and
// the one write of the record carries the new revision, whatever also changes, and
// the events of both.
func (p *publisher) publish(ctx context.Context, o offered, also change) (bool, error) {
	r, _ := p.record.Current()
	update, manifest, err := p.storeRevision(ctx, r, o, also != nil)
	if err != nil || manifest == nil && also == nil {
		return false, err
	}
	return update != nil, p.record.Commit(ctx, func(r *events.Record) {
		var happened []events.Event
		if also != nil {
			happened = also(r)
		}
		if manifest != nil {
			r.Catalog = manifest
		}
		if update != nil {
			r.Revision = update.Revision
			happened = append(happened, *update)
			if approvalOf(r) == o.approval {
				r.ApprovedBy = ""
			}
		}
		registry.Emit(r, time.Now(), happened...)
	})
}

// storeRevision stores a catalog that differs from the record's, and returns its
// event. With verify it also stores again, as the same revision, one that is equal
// but can no longer be read.
func (p *publisher) storeRevision(ctx context.Context, r *events.Record, o offered, verify bool) (*events.Event, *events.Manifest, error) {
	c, digest := o.catalog, o.digest
	same := r.Catalog != nil && r.Catalog.Digest == digest
	if same && !verify {
		return nil, nil, nil
	}
	before, err := owned.ReadPublished(ctx, p.store.Bodies, r)
	if err != nil || same && before != nil {
		return nil, nil, err
	}
	if same {
		manifest, err := p.store.Bodies.WriteCatalog(ctx, r, r.Revision, c, digest)
		return nil, manifest, err
	}
	manifest, err := p.store.Bodies.WriteCatalog(ctx, r, r.Revision+1, c, digest)
	if err != nil {
		return nil, nil, err
	}
	update := updateEvent(events.Compare(before, c), maxEventNameBytes)
	update.Revision, update.Digest, update.Body = r.Revision+1, digest, &manifest.Body
	update.Review, err = review(ctx, p.store, r, before, o)
	return update, manifest, err
}

// updateEvent describes a change, with as many of its tools' names as fit in so many bytes.
func updateEvent(diff events.Diff, room int) *events.Event {
	update := &events.Event{Type: events.CatalogUpdated, Breaking: diff.Breaking()}
	fitting := func(op events.Op) (names []string) {
		for _, name := range diff.Names(events.Tool, op) {
			room -= len(name) + 3
			if room < 0 {
				update.More++
			} else {
				names = append(names, strings.Clone(name))
			}
		}
		return names
	}
	update.Removed, update.Changed, update.Added = fitting(events.Deleted), fitting(events.Changed), fitting(events.Added)
	return update
}

// purge drops a tombstone whose events are out, and all that it leaves behind.
// The record goes last, so that a crash leaves the next owner the rest to do.
func (p *publisher) purge(ctx context.Context) error {
	r, _ := p.record.Current()
	if err := store.Retry(ctx, func() error {
		if r.Private == nil {
			if err := p.store.State.RaiseRevisionFloor(ctx, r.Revision); err != nil {
				return err
			}
			if err := p.store.State.Purge(ctx, registry.SecretsPattern(r)); err != nil {
				return err
			}
		}
		return p.store.Bodies.Purge(ctx, store.BodyPrefix(r)+".>")
	}); err != nil {
		return err
	}
	_, err := p.store.Records.Update(ctx, p.record.Key, nil, func(r *events.Record) (*events.Record, error) { return nil, p.record.Fence(r) })
	return err
}
