package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/keyring"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/store"
)

// registrar writes the record of one server at a time, and waits until the mirror has that.
type registrar struct {
	store  *store.Store
	tenant string
	mirror *mirror
	keys   *keyring.Holder // which only register needs
}

func (g registrar) register(ctx context.Context, batch *store.RecordBatch, spec events.Spec, o ApplyOptions, floor uint64) (Action, error) {
	if err := events.CheckName(spec.Name); err != nil {
		return Failed, err
	}
	if spec.Waiting {
		return Skipped, nil
	}
	spec = registry.Admit(spec, int(g.store.Conn.MaxPayload()))
	key, action := events.KeyOf(g.tenant, spec.Name), Unchanged
	// A name that the mirror lacks is most likely new, which saves two reads. If
	// it was purged since the floor was read, its marker fails the swap.
	var known *store.Stored
	if g.mirror.latest(spec.Name).Record == nil {
		known = &store.Stored{}
	}
	guessing := known != nil
	stored, err := batch.Update(ctx, key, known, func(r *events.Record) (_ *events.Record, err error) {
		added := r == nil || r.Removed
		if added && !guessing {
			if floor, err = g.revisionFloor(ctx); err != nil {
				return nil, err
			}
		}
		guessing = false
		returned := registry.Return(g.keys.Key, r, spec, o.Source, time.Now())
		if added {
			r = cmp.Or(returned, registry.Successor(r, g.tenant, spec.Name, floor))
		}
		identity := r.Identity
		switch changed := registry.Register(g.keys.Key, r, spec, o.Source, time.Now()); {
		case added:
			action = Added
		case !changed:
			return nil, store.Unchanged
		case r.Identity != identity:
			action = Replaced
		default:
			action = Updated
		}
		if o.DryRun {
			return nil, store.Unchanged
		}
		return r, nil
	})
	if errors.Is(err, store.ErrMalformed) {
		if o.DryRun {
			return Added, nil
		}
		if err = g.replaceMalformed(ctx, spec.Name); err == nil {
			return g.register(ctx, batch, spec, o, floor)
		}
	}
	if err != nil || o.DryRun || action == Unchanged {
		return action, err
	}
	if action != Updated && stored.Record.Runs() {
		// If this is lost, the owner starts the discovery by itself after a few seconds.
		_, _ = g.store.Jobs.Queue(ctx, events.Discover, key, events.Job{})
	}
	g.mirror.catchUp(ctx, spec.Name, func(s *Server) bool {
		return s != nil && s.record.UID == stored.Record.UID && s.record.SpecSum == stored.Record.SpecSum && s.record.Source == o.Source
	})
	return action, nil
}

func (g registrar) remove(ctx context.Context, server string, keep time.Duration) error {
	if err := events.CheckName(server); err != nil {
		return g.mirror.unknown(server)
	}
	uid := ""
	_, err := g.store.Records.Update(ctx, events.KeyOf(g.tenant, server), nil, func(r *events.Record) (*events.Record, error) {
		switch now := time.Now(); {
		case r == nil || uid != "" && r.UID != uid || r.Removed && (r.Kept == nil || keep > 0):
			return nil, store.Unchanged
		case r.Removed: // it has been announced, and only what it kept is left to drop
			r.Kept, r.Approved, r.Callers = nil, nil, nil
		case keep > 0:
			registry.TombstoneKeeping(r, now, now.Add(keep))
		default:
			registry.Tombstone(r, now)
		}
		uid = r.UID
		return r, nil
	})
	if errors.Is(err, store.ErrMalformed) {
		if err = g.replaceMalformed(ctx, server); err == nil {
			g.mirror.catchUp(ctx, server, func(s *Server) bool { return s == nil })
		}
		return err
	}
	if err != nil {
		return err
	}
	if uid == "" {
		return g.mirror.unknown(server)
	}
	g.mirror.catchUp(ctx, server, func(s *Server) bool { return s == nil || s.record.UID != uid })
	return nil
}

// replaceMalformed puts a tombstone in the place of a malformed record, so that its owner and
// its watchers let go of what they remember. The record took its revision with it,
// which the last event still knows.
func (g registrar) replaceMalformed(ctx context.Context, server string) error {
	subject := string(events.KeyOf(g.tenant, server)) + "." + string(events.CatalogUpdated)
	m, err := g.store.Events.Newest(ctx, subject)
	if err != nil {
		return fmt.Errorf("repairing the record of %q: %w", server, err)
	}
	var last events.Event
	_ = json.Unmarshal(m.Data, &last) // there is none if it never listed, or not for a week
	if known := g.mirror.latest(server).Record; known != nil {
		last.Revision = max(last.Revision, known.Revision)
	}
	r := registry.Successor(nil, g.tenant, server, last.Revision)
	registry.Tombstone(r, time.Now())
	return g.store.Records.ReplaceMalformed(ctx, r)
}

func (g registrar) revisionFloor(ctx context.Context) (floor uint64, err error) {
	err = store.Retry(ctx, func() (err error) {
		floor, err = g.store.State.RevisionFloor(ctx)
		return err
	})
	return floor, err
}
