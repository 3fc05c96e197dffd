package embeddings

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/search"
	"github.com/toolberth/toolberth/internal/store"
)

// leaseTime is how long the others wait for a process that died while it was embedding.
const leaseTime = batchTimeout + 10*time.Second

var errAway = errors.New("the endpoint is away")

// runner runs jobs, one at a time.
type runner struct {
	id      string // as the holder of leases
	store   *store.Store
	batcher *batcher
	mirrors *mirrors
	log     *slog.Logger
	// keep is how long after its making a vector stays though no tool needs it.
	keep time.Duration
}

// run fails with [store.ErrConflict] while another process embeds for the tenant.
func (r *runner) run(ctx context.Context, j *job) error {
	if r.batcher.health.away.Load() {
		return errAway
	}
	// Every search lacks a refused tool's vector, and must not have the store read for that.
	maps.DeleteFunc(j.wanted, func(d search.Digest, _ search.Text) bool { return r.batcher.refuses(d) })
	if err := r.embedPrivate(ctx, j); err != nil || !j.whole && len(j.servers)+len(j.wanted) == 0 {
		return err
	}
	vectors := r.store.Bodies.Vectors(j.tenant, r.batcher.health.endpoint.model)
	lease := vectors.Lease(r.id, leaseTime)
	if err := lease.Take(ctx); err != nil {
		return err
	}
	defer lease.Release(ctx)
	needed, stored, err := r.read(ctx, j, vectors)
	if err != nil {
		return err
	}
	if j.whole {
		if err := r.collect(ctx, j.tenant, vectors, needed, stored); err != nil {
			return err
		}
	}
	maps.DeleteFunc(needed, func(d search.Digest, _ search.Text) bool { return stored[d] })
	if len(needed) == 0 {
		return nil
	}
	r.log.Debug("embedding tools", "tenant", j.tenant, "tools", len(needed))
	return r.batcher.embed(ctx, slices.Collect(maps.Values(needed)), func() error {
		return errors.Join(lease.Take(ctx), vectors.CheckRoom(ctx))
	}, func(d search.Digest, v *search.Vector) error {
		return vectors.Put(ctx, d, v.Bytes())
	})
}

// embedPrivate keeps its vectors out of the store, where a tenant's agents could read them.
func (r *runner) embedPrivate(ctx context.Context, j *job) error {
	if len(j.private) == 0 {
		return nil
	}
	m := r.mirrors.of(j.tenant)
	_, lacking := m.get(slices.Collect(maps.Values(j.private)), j.like)
	return r.batcher.embed(ctx, lacking, func() error { return nil }, func(d search.Digest, v *search.Vector) error {
		m.putPrivate(d, v)
		return nil
	})
}

// read returns the texts that a job is about, and the digests of the stored vectors that will do.
func (r *runner) read(ctx context.Context, j *job, vectors store.Vectors) (needed texts, stored map[store.VectorDigest]bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	if needed, err = r.readCatalogs(ctx, j); err != nil {
		return nil, nil, err
	}
	if stored, err = vectors.Digests(ctx); err != nil {
		return nil, nil, err
	}
	for d, text := range j.wanted {
		needed[d] = text
		if !stored[d] {
			continue
		}
		value, err := vectors.Read(ctx, d)
		if err != nil {
			return nil, nil, err
		}
		vector := search.VectorOf(value)
		stored[d] = vector.Fits(j.like)
		r.mirrors.of(j.tenant).put(d, vector)
	}
	return needed, stored, nil
}

// readCatalogs returns the texts of the tools that the job's servers offer.
func (r *runner) readCatalogs(ctx context.Context, j *job) (texts, error) {
	servers := slices.Collect(maps.Keys(j.servers))
	if j.whole {
		keys, err := r.store.Records.Keys(ctx, events.Token(j.tenant)+".*")
		if err != nil {
			return nil, err
		}
		servers = nil
		for _, key := range keys {
			servers = append(servers, events.Key(key))
		}
	}
	found := texts{}
	for _, key := range servers {
		// What cannot be read of one server must not hold up the others. A search asks for it later.
		err := r.readCatalog(ctx, key, found)
		if err != nil && !errors.Is(err, store.ErrNoBody) && !errors.Is(err, store.ErrMalformed) && !errors.Is(err, store.ErrNewerFormat) {
			return nil, fmt.Errorf("reading the tools of %s: %w", key, err)
		}
	}
	return found, nil
}

func (r *runner) readCatalog(ctx context.Context, key events.Key, into texts) error {
	stored, err := r.store.Records.Read(ctx, key)
	record := stored.Record
	if err != nil || record == nil || record.Removed || record.Catalog == nil {
		return err
	}
	catalog, err := r.store.Bodies.ReadLatestCatalog(ctx, record.Catalog.Body)
	if err != nil {
		return err
	}
	for _, tool := range catalog.Tools {
		description, given := record.View.Describe[tool.Name]
		if !given {
			description = gjson.Get(string(tool.JSON), "description").Str
		}
		if record.View.Offers(tool.Name) && !mcpwire.AppOnly(string(tool.JSON)) {
			text := search.TextOf(record.Name, tool.Name, description)
			into[text.Digest] = text
		}
	}
	return nil
}

// collect drops the vectors that none of a tenant's tools needs.
func (r *runner) collect(ctx context.Context, tenant string, vectors store.Vectors, needed texts, stored map[store.VectorDigest]bool) error {
	for d := range stored {
		if _, ok := needed[d]; ok {
			continue
		}
		dropped, err := vectors.Drop(ctx, d, time.Now().Add(-r.keep))
		if err != nil {
			return err
		}
		stored[d] = !dropped
	}
	r.mirrors.ifAny(tenant, func(m *mirror) { m.keepOnly(stored) })
	return nil
}
