package reconcile

import (
	"context"
	"errors"
	"time"

	"github.com/tidwall/pretty"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/upstream"
	"github.com/toolberth/toolberth/workers/internal/quota"
)

// noRoomPause is how long a server waits whose catalog had no room, since each try
// reads all of it.
const noRoomPause = time.Minute

// claimRoom fails a listing that its tenant has no room for, as one over its own cap fails.
func (rc *Reconciler) claimRoom(c *events.Catalog) error {
	r, _ := rc.record.Current()
	if registry.IsReplica(r) { // its listing is not stored
		return nil
	}
	size := sizeOf(c, func(json events.Raw) int { return len(json) })
	if size > quota.Free { // only then does it matter that catalogs are stored without spacing
		size = sizeOf(c, func(json events.Raw) int { return len(pretty.UglyInPlace([]byte(json))) })
	}
	if err := rc.opts.Claim(r, size); err != nil {
		return &upstream.Error{Cause: events.CauseSizeCap, Message: err.Error(), RetryAfter: noRoomPause}
	}
	return nil
}

// evictIfNoRoom makes the server's failure of a catalog that the store has no room for, so that
// its status says why. It returns any other error as it is.
func (rc *Reconciler) evictIfNoRoom(ctx context.Context, err error) error {
	if !errors.Is(err, store.ErrNoCatalogRoom) {
		return err
	}
	r, _ := rc.record.Current()
	return rc.evict(ctx, &upstream.Error{Cause: events.CauseStore, Message: store.ErrNoCatalogRoom.Error(), RetryAfter: noRoomPause}, askedOf(r))
}

func sizeOf(c *events.Catalog, measure func(events.Raw) int) int {
	size := len(c.Instructions) + measure(c.Capabilities) + measure(c.ServerInfo) + measure(c.Meta)
	for _, list := range [...][]events.Definition{c.Tools, c.Prompts, c.Resources, c.Templates} {
		for _, definition := range list {
			size += measure(definition.JSON) + 1
		}
	}
	for _, skipped := range c.Skipped {
		size += len(skipped.Name) + len(skipped.Reason)
	}
	return size
}
