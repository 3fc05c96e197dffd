package owned

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
)

// Catalog has what calls are checked against. The zero value has nothing yet.
type Catalog struct{ index atomic.Pointer[Index] }

// Index is a published catalog in brief. It never changes.
type Index struct {
	Digest string
	// ReadOnly has every tool by name, and whether it is marked read-only.
	ReadOnly map[string]bool
	// Held has the definitions that await approval.
	Held map[Name]bool
	// Copied is set on a replica.
	Copied *Copied
}

// Name names a definition.
type Name struct {
	Kind events.Kind
	Name string
}

// Index returns the index, or nil if this owner has not listed the server yet.
func (c *Catalog) Index() *Index { return c.index.Load() }

// Set replaces the index.
func (c *Catalog) Set(published *events.Catalog, digest string, held map[Name]bool) {
	c.index.Store(newIndex(published, digest, held))
}

func newIndex(published *events.Catalog, digest string, held map[Name]bool) *Index {
	index := &Index{Digest: digest, ReadOnly: make(map[string]bool, len(published.Tools)), Held: held}
	for _, tool := range published.Tools {
		// A clone, so that the name does not keep the whole listing alive.
		index.ReadOnly[strings.Clone(tool.Name)] = gjson.Get(string(tool.JSON), "annotations.readOnlyHint").Type == gjson.True
	}
	return index
}

// ReadPublished returns a record's catalog, or nil if it has none that can be read.
func ReadPublished(ctx context.Context, bodies store.Bodies, r *events.Record) (c *events.Catalog, err error) {
	if r.Catalog == nil {
		return nil, nil
	}
	err = store.Retry(ctx, func() (err error) {
		c, err = bodies.ReadLatestCatalog(ctx, r.Catalog.Body)
		if errors.Is(err, store.ErrNoBody) {
			return nil
		}
		return err
	})
	return c, err
}
