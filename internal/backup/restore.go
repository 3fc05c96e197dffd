package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/keyring"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/store"
)

const (
	writesAtOnce = 32
	// removalWait is how long the owners of removed servers get to finish with them.
	removalWait = 5 * time.Second
)

// Apply makes the changes. Records go last, so that no worker sees one before what it points
// at. If it fails halfway, another restore finishes the work.
func (p *Plan) Apply(ctx context.Context) error {
	if err := p.apply(ctx); err != nil {
		return fmt.Errorf("the restore stopped halfway: %w; run it again to finish it", err)
	}
	return nil
}

func (p *Plan) apply(ctx context.Context) error {
	s := p.store
	if _, err := s.State.ReadFleet(ctx); errors.Is(err, store.ErrNoStore) {
		if _, err := s.Provision(ctx, p.key.ID(), 1, nil); err != nil {
			return err
		}
	}
	if ring := p.file.ring; ring.to != ring.from {
		if err := keyring.Replace(ctx, s, ring.from, ring.to); err != nil {
			return err
		}
	}
	p.awaitRemovals(ctx)
	var servers, state []Change
	for _, c := range p.Changes {
		if c.Kind == serverKind {
			servers = append(servers, c)
		} else {
			state = append(state, c)
		}
	}
	// The floor from before the restore says which revisions this store may have seen.
	floor, err := s.State.RevisionFloor(ctx)
	if err != nil {
		return err
	}
	bodies, err := p.missingBodies(ctx, servers)
	if err != nil {
		return err
	}
	if err := each(ctx, bodies, func(ctx context.Context, e store.Entry) error {
		return store.Retry(ctx, func() error { return s.Bodies.Put(ctx, e.Key, e.Value) })
	}); err != nil {
		return err
	}
	if err := each(ctx, state, p.changeState); err != nil {
		return err
	}
	if err := each(ctx, servers, func(ctx context.Context, c Change) error { return p.changeServer(ctx, c, floor) }); err != nil {
		return err
	}
	return s.State.RaiseRevisionFloor(ctx, p.file.note.Floor)
}

func each[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(writesAtOnce)
	for _, item := range items {
		group.Go(func() error { return do(ctx, item) })
	}
	return group.Wait()
}

// awaitRemovals keeps an owner that is purging a removed server from taking its restored
// catalogs and secrets too. With no worker running there is none to wait for.
func (p *Plan) awaitRemovals(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, removalWait)
	defer cancel()
	for key, r := range p.current {
		if !r.Removed || r.Kept != nil || p.file.records[key] == nil {
			continue
		}
		for pace := store.Backoff(ctx); ; {
			now, err := p.store.Records.Read(ctx, key)
			if err == nil && (now.Record == nil || !now.Record.Removed) || !store.Pause(pace) {
				break
			}
		}
	}
}

// missingBodies returns what the store lacks of the history of the servers that change,
// and of any server's held and approved catalogs.
func (p *Plan) missingBodies(ctx context.Context, servers []Change) (missing []store.Entry, err error) {
	keys, err := p.store.Bodies.Keys(ctx, ">")
	if err != nil {
		return nil, err
	}
	slices.Sort(keys)
	wanted := map[string]bool{}
	for _, r := range p.file.records {
		for _, key := range SealedKeys(r) {
			wanted[key] = true
		}
	}
	for _, c := range servers {
		if r := p.file.records[events.Key(c.key)]; r != nil {
			wanted[store.BodyPrefix(r)] = true
		}
	}
	for key, e := range p.file.bodies {
		words := strings.Split(key, ".")
		_, stored := slices.BinarySearch(keys, key)
		if !stored && e.Value != nil && (wanted[key] || len(words) > 3 && wanted[strings.Join(words[:3], ".")]) {
			missing = append(missing, e)
		}
	}
	return missing, nil
}

func (p *Plan) changeState(ctx context.Context, c Change) error {
	saved := p.file.state[c.key].Value
	_, err := p.store.State.Update(ctx, c.key, nil, func(current []byte) ([]byte, error) {
		if id, ok := strings.CutPrefix(c.key, tokenPrefix); ok {
			// It may have been revoked since the plan was made.
			if action, _ := tokenAction(p.key, id, saved, current); action == "" || action == KeepRevoked {
				return nil, store.Unchanged
			}
		}
		return saved, nil
	})
	return err
}

func (p *Plan) changeServer(ctx context.Context, c Change, floor uint64) error {
	key := events.Key(c.key)
	saved := p.file.records[key]
	change := func(current *events.Record) (*events.Record, error) {
		switch {
		case saved == nil && (current == nil || current.Removed), store.Acts(saved) == store.Acts(current):
			return nil, store.Unchanged
		case saved == nil:
			registry.Tombstone(current, time.Now())
			return current, nil
		}
		r := saved.Clone()
		r.Sent = lastEvent(r) // they are no news
		keepRevisionsUnique(r, current, floor)
		return r, Rebase(ctx, p.store, r, current)
	}
	_, err := p.store.Records.Update(ctx, key, nil, change)
	if errors.Is(err, store.ErrMalformed) && saved != nil {
		var r *events.Record
		if r, err = change(nil); err == nil {
			err = p.store.Records.ReplaceMalformed(ctx, r)
		}
	}
	if err != nil {
		return fmt.Errorf("server %q: %w", c.Name, err)
	}
	return nil
}

// keepRevisionsUnique lets r keep its catalog only if its name has had no later revision.
// Otherwise the next listing is published above all that it has had.
func keepRevisionsUnique(r, current *events.Record, floor uint64) {
	used := floor
	if current != nil {
		used = current.Revision // which began above the floor of its time
		if current.UID != r.UID && used == r.Revision {
			r.Catalog = nil
		}
	}
	if used > r.Revision {
		r.Revision, r.Catalog = used, nil
	}
	if r.Catalog == nil {
		r.StaleSince = time.Time{}
	}
}
