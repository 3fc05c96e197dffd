package keyring

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

const (
	writesAtOnce = 16
	// maxPasses bounds the chase after a writer that keeps to the old key.
	maxPasses = 10
)

// resealer moves the store from a rotation's old key to its new one. It finds a sealed value
// by its first bytes, so a new kind in the state or tasks bucket needs nothing here.
type resealer struct {
	store *store.Store
	key   *seal.Key // frozen with both
}

func (r resealer) stale(value []byte) bool {
	_, stale := r.key.Reseal(value)
	return stale
}

// finish is all, and then drops the bodies that it has replaced.
func (r resealer) finish(ctx context.Context) error {
	if err := r.all(ctx); err != nil {
		return err
	}
	return r.dropBodies(ctx)
}

// all goes over the store until it finds nothing to do.
func (r resealer) all(ctx context.Context) error {
	for range maxPasses {
		if found, err := r.pass(ctx); err != nil || !found {
			return err
		}
	}
	return errors.New("some process keeps writing under the old key: stop any of an earlier version")
}

func (r resealer) pass(ctx context.Context) (found bool, err error) {
	s := r.store
	writes, writing := errgroup.WithContext(ctx)
	writes.SetLimit(writesAtOnce)
	values := func(reseal func(context.Context, string, *seal.Key) error) func(store.Entry) error {
		return func(e store.Entry) error {
			if r.stale(e.Value) {
				found = true
				writes.Go(func() error { return reseal(writing, e.Key, r.key) })
			}
			return nil
		}
	}
	err = s.State.Each(writing, ">", values(s.State.Reseal))
	// A store may lack the tasks bucket, for which Each would wait.
	if _, missing := s.Tasks.Limit(writing); err == nil && !errors.Is(missing, store.ErrNoStore) {
		err = s.Tasks.Each(writing, ">", values(s.Tasks.Reseal))
	}
	var bodies map[string]bool
	if err == nil {
		bodies, err = r.staleBodies(writing)
	}
	if err == nil {
		err = s.Records.Each(writing, ">", func(e store.Entry) error {
			record, err := store.DecodeRecord(e.Key, e.Value)
			if errors.Is(err, store.ErrNewerFormat) {
				return err
			}
			if record != nil && (r.stale(record.Spec) || slices.ContainsFunc(sealedBodies(record), func(key string) bool { return bodies[key] })) {
				found = true
				writes.Go(func() error { return r.record(writing, record.Key(), bodies) })
			}
			return nil
		})
	}
	if failure := writes.Wait(); failure != nil {
		return found, failure
	}
	return found, err
}

func sealedBodies(r *events.Record) (keys []string) {
	for _, m := range slices.AppendSeq(slices.Collect(maps.Values(r.Held)), maps.Values(r.Approved)) {
		keys = append(keys, m.Body.Key)
	}
	return keys
}

// staleBodies returns the keys of the bodies under the old key, which only their first chunks show.
func (r resealer) staleBodies(ctx context.Context) (map[string]bool, error) {
	stale := map[string]bool{}
	err := r.store.Bodies.Each(ctx, "*.*.*."+store.SealedSlot+".*.0", func(e store.Entry) error {
		if r.key.Leaves(e.Value) {
			stale[strings.TrimSuffix(e.Key, ".0")] = true
		}
		return nil
	})
	return stale, err
}

// record reseals a record's spec, and points it at copies of its stale bodies.
func (r resealer) record(ctx context.Context, key events.Key, stale map[string]bool) error {
	_, err := r.store.Records.Update(ctx, key, nil, func(record *events.Record) (*events.Record, error) {
		if record == nil {
			return nil, store.Unchanged
		}
		record.Spec, _ = r.key.Reseal(record.Spec)
		for _, manifests := range []map[string]events.Manifest{record.Held, record.Approved} {
			for caller, m := range manifests {
				if !stale[m.Body.Key] {
					continue
				}
				if err := store.Retry(ctx, func() error { return r.copyBody(ctx, &m.Body) }); err != nil {
					return nil, err
				}
				manifests[caller] = m
			}
		}
		return record, nil
	})
	return err
}

func (r resealer) copyBody(ctx context.Context, body *events.Body) error {
	bodies := r.store.Bodies
	next, chunks, err := store.ResealBody(ctx, *body, r.key, store.ChunkSize(r.store.Conn), bodies.Latest)
	if err != nil {
		return err
	}
	if chunks == nil { // it is damaged, and approves nothing with or without its chunks
		return bodies.Purge(ctx, body.Key+".*")
	}
	for _, chunk := range chunks {
		if err := bodies.Put(ctx, chunk.Key, chunk.Value); err != nil {
			return err
		}
	}
	*body = next
	return nil
}

// dropBodies purges the stale bodies that their records no longer point at.
func (r resealer) dropBodies(ctx context.Context) error {
	stale, err := r.staleBodies(ctx)
	if err != nil {
		return err
	}
	for key := range stale {
		if err := store.Retry(ctx, func() error {
			words := strings.Split(key, ".")
			stored, err := r.store.Records.Read(ctx, events.Key(words[0]+"."+words[1]))
			if err != nil && !errors.Is(err, store.ErrMalformed) || stored.Record != nil && slices.Contains(sealedBodies(stored.Record), key) {
				return err
			}
			return r.store.Bodies.Purge(ctx, key+".*")
		}); err != nil {
			return err
		}
	}
	return nil
}
