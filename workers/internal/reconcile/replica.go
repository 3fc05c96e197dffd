package reconcile

import (
	"context"
	"errors"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// copier stands in for the [publisher] of a replica, which publishes nothing. Its calls are
// checked against what the parent has published. Its own listings prove its connection,
// and show where that differs.
type copier struct {
	*publisher
	inbox *owned.Inbox

	listed *events.Catalog // the replica's own last listing
	// digest is that of listed. The others are the last that offer indexed, and that publish saw.
	digest, indexed, seen string
}

// newCatalogs returns the part that takes a server's listings.
func newCatalogs(env *owned.Env, server *owned.Server) catalogs {
	p := newPublisher(env, server)
	if r, _ := server.Record.Current(); registry.IsReplica(r) {
		return &copier{publisher: p, inbox: &server.Inbox}
	}
	return p
}

// expires reports whether a record ends when it is idle. A replica lasts as long as it is wanted.
func expires(r *events.Record) bool { return r.Private != nil && !registry.IsReplica(r) }

// offer brings the index up to date with a listing, and with the parent's record.
func (c *copier) offer(ctx context.Context, listed *events.Catalog) (offered, error) {
	_, settings := c.record.Current()
	parent, fresh := settings.Parent, listed != c.listed
	if fresh {
		c.listed, c.digest = listed, listed.Digest()
	}
	o := offered{catalog: listed, digest: c.digest}
	if parent == nil || parent.Catalog == nil {
		return o, nil
	}
	source := owned.SourceOf(parent)
	if index := c.calls.Index(); index != nil && index.Copied.Source == source && c.digest == c.indexed {
		return o, nil
	}
	published, err := owned.ReadPublished(ctx, c.store.Bodies, parent)
	if err != nil || published == nil {
		return o, c.again(err)
	}
	held, err := c.heldAt(ctx, parent, published)
	if err != nil {
		return o, c.again(err)
	}
	c.calls.SetCopied(published, parent.Catalog.Digest, held, owned.Copied{Source: source, Differs: differing(published, listed, parent.Hold)})
	c.indexed = c.digest
	if !fresh && c.digest != parent.Catalog.Digest {
		c.inbox.Notify() // the parent may have found a change that nobody was told of
	}
	return o, nil
}

// again stops the calls after an offer that failed, and has it repeated. For a body that
// has gone, the parent's next record does that.
func (c *copier) again(err error) error {
	c.calls.Clear()
	if err == nil || errors.Is(err, store.ErrNoBody) {
		return nil
	}
	c.inbox.Amend()
	return err
}

// heldAt returns the names of the definitions that await approval at the parent.
func (c *copier) heldAt(ctx context.Context, parent *events.Record, published *events.Catalog) (map[owned.Name]bool, error) {
	manifest, ok := parent.Held[""]
	if !ok {
		return nil, nil
	}
	candidate, err := c.store.Bodies.ReadSealedCatalog(ctx, manifest.Body, c.holder.key, registry.HeldBinding(parent, "")...)
	if err != nil {
		return nil, err
	}
	_, held := withhold(published, candidate)
	return held, nil
}

// differing returns the published tools that a replica's own listing lacks. Under drift: hold
// it also returns whatever that has otherwise than it is published, which nobody has approved.
func differing(published, listed *events.Catalog, hold bool) map[owned.Name]bool {
	differs := map[owned.Name]bool{}
	if hold {
		_, differs = withhold(published, listed)
	}
	has := make(map[string]bool, len(listed.Tools))
	for _, tool := range listed.Tools {
		has[tool.Name] = true
	}
	for _, tool := range published.Tools {
		if !has[tool.Name] {
			differs[owned.Name{Kind: events.Tool, Name: tool.Name}] = true
		}
	}
	return differs
}

// candidate returns the last listing, which each change of the parent has offered again.
func (c *copier) candidate() *events.Catalog { return c.listed }

// publish writes only the replica's state, and reports whether its listing has changed.
func (c *copier) publish(ctx context.Context, o offered, also change) (bool, error) {
	changed := o.digest != c.seen
	c.seen = o.digest
	if also == nil {
		return changed, nil
	}
	return changed, c.record.Commit(ctx, func(r *events.Record) { registry.Emit(r, time.Now(), also(r)...) })
}
