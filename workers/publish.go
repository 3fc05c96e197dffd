package workers

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/store"
)

// maxEventNameBytes bounds the names in one event, and so the size of a record.
const maxEventNameBytes = 8 << 10

// offer is what calls are checked against: the published catalog, in brief.
type offer struct {
	digest   string
	readOnly map[string]bool // by the name of every tool
	held     map[heldName]bool
}

type heldName struct {
	kind events.Kind
	name string
}

func newOffer(c *events.Catalog, digest string, held map[heldName]bool) *offer {
	o := &offer{digest: digest, readOnly: make(map[string]bool, len(c.Tools)), held: held}
	for _, tool := range c.Tools {
		// A clone, so that the name does not keep the whole listing alive.
		o.readOnly[strings.Clone(tool.Name)] = gjson.Get(string(tool.JSON), "annotations.readOnlyHint").Type == gjson.True
	}
	return o
}

// publish makes a listing the server's catalog, and reports whether it differed.
// If it does not and also is nil, nothing is written. The body is stored before
// the record points at it, and the one write of the record carries the new
// revision, whatever also changes, and the events of both.
func (t *tenure) publish(ctx context.Context, listed *events.Catalog, conn *connection, also func(*events.Record) []events.Event) (bool, error) {
	catalog, held, err := t.screen(ctx, listed)
	if err != nil {
		return false, err
	}
	digest := catalog.Digest()
	// Calls follow the new catalog before watchers can, or a watcher could be
	// refused a tool that it has just been told of.
	t.mu.Lock()
	t.offer = newOffer(catalog, digest, held)
	if conn != nil {
		conn.open.Store(true)
	}
	t.broadcastLocked()
	t.mu.Unlock()

	r, _ := t.current()
	update, manifest, err := t.storeRevision(ctx, r, catalog, digest, also != nil)
	if err != nil || manifest == nil && also == nil {
		return false, err
	}
	return update != nil, t.commit(ctx, func(r *events.Record) {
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
		}
		registry.Emit(r, time.Now(), happened...)
	})
}

// storeRevision stores a catalog that differs from the record's, and returns its
// event. With verify it also stores again, as the same revision, one that is equal
// but can no longer be read.
func (t *tenure) storeRevision(ctx context.Context, r *events.Record, c *events.Catalog, digest string, verify bool) (*events.Event, *events.Manifest, error) {
	same := r.Catalog != nil && r.Catalog.Digest == digest
	if same && !verify {
		return nil, nil, nil
	}
	before, err := t.readPublished(ctx, r)
	if err != nil || same && before != nil {
		return nil, nil, err
	}
	if same {
		manifest, err := t.w.bus.Bodies.WriteCatalog(ctx, r, r.Revision, c, digest)
		return nil, manifest, err
	}
	manifest, err := t.w.bus.Bodies.WriteCatalog(ctx, r, r.Revision+1, c, digest)
	if err != nil {
		return nil, nil, err
	}
	diff, room := events.Compare(before, c), maxEventNameBytes
	update := &events.Event{Type: events.CatalogUpdated, Revision: r.Revision + 1, Digest: digest, Breaking: diff.Breaking(), Body: &manifest.Body}
	fitting := func(op events.Op) (names []string) {
		for _, name := range diff.Names(events.Tool, op) {
			if room -= len(name) + 3; room < 0 {
				update.More++
			} else {
				names = append(names, strings.Clone(name))
			}
		}
		return names
	}
	update.Removed, update.Changed, update.Added = fitting(events.Deleted), fitting(events.Changed), fitting(events.Added)
	return update, manifest, nil
}

// readPublished returns a record's catalog, or nil if it has none that can be read.
func (t *tenure) readPublished(ctx context.Context, r *events.Record) (c *events.Catalog, err error) {
	if r.Catalog == nil {
		return nil, nil
	}
	err = store.Retry(ctx, func() (err error) {
		if c, err = t.w.bus.Bodies.ReadLatestCatalog(ctx, r.Catalog.Body); errors.Is(err, store.ErrNoBody) {
			return nil
		}
		return err
	})
	return c, err
}
