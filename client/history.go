package client

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
)

// History returns the catalog-updated event of each revision of a server that is
// still kept, newest first.
func (c *Client) History(ctx context.Context, server string) ([]events.Event, error) {
	r := c.mirror.latest(server).Record
	if r == nil {
		return nil, c.unknown(server)
	}
	var history []events.Event
	// A restored server lacks the revisions that came after its backup.
	const longestGap = 64
	for revision, gap := r.Revision, 0; revision > 0 && gap <= longestGap; revision-- {
		e, err := c.revision(ctx, r, revision)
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
		return nil, c.unknown(server)
	}
	e, err := c.revision(ctx, r, revision)
	if err != nil {
		return nil, err
	}
	if e == nil || e.Body == nil {
		return nil, fmt.Errorf("revision %d of %q is not kept; `toolberth history` lists those that are", revision, server)
	}
	return c.store.Bodies.ReadCatalog(ctx, *e.Body)
}

// revision returns a revision's event, or nil if it is not kept.
func (c *Client) revision(ctx context.Context, r *events.Record, revision uint64) (*events.Event, error) {
	// The newest reach the index just after the record.
	if i := slices.IndexFunc(r.Events, func(e events.Event) bool {
		return e.Type == events.CatalogUpdated && e.UID == r.UID && e.Revision == revision
	}); i >= 0 {
		return &r.Clone().Events[i], nil
	}
	entry, err := c.store.Bodies.Get(ctx, store.IndexKey(r, revision))
	if err != nil || entry.Value == nil {
		return nil, err
	}
	e := new(events.Event)
	if err := json.Unmarshal(entry.Value, e); err != nil {
		return nil, fmt.Errorf("reading revision %d of %q: %w", revision, r.Name, err)
	}
	return e, nil
}
