package client

import (
	"context"
	"fmt"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
)

// History returns the catalog-updated event of each revision of a server that is
// still kept, newest first.
func (c *Client) History(ctx context.Context, server string) ([]events.Event, error) {
	r := c.mirror.latest(server).Record
	if r == nil {
		return nil, c.mirror.unknown(server)
	}
	var history []events.Event
	// A restored server lacks the revisions that came after its backup.
	const longestGap = 64
	for revision, gap := r.Revision, 0; revision > 0 && gap <= longestGap; revision-- {
		e, err := registry.ReadRevision(ctx, c.store.Bodies, r, revision)
		if err != nil {
			return history, err
		}
		gap++
		if e != nil {
			history, gap = append(history, *e), 0
		}
	}
	return history, nil
}

// CatalogAt returns the catalog that a server had at a revision, before any filter.
func (c *Client) CatalogAt(ctx context.Context, server string, revision uint64) (*events.Catalog, error) {
	r := c.mirror.latest(server).Record
	if r == nil {
		return nil, c.mirror.unknown(server)
	}
	e, err := registry.ReadRevision(ctx, c.store.Bodies, r, revision)
	if err != nil {
		return nil, err
	}
	if e == nil || e.Body == nil {
		return nil, fmt.Errorf("revision %d of %q is not kept; `toolberth history` lists those that are", revision, server)
	}
	return c.store.Bodies.ReadCatalog(ctx, *e.Body)
}
