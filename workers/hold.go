package workers

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/store"
)

// withhold returns listed without the definitions that are new or changed since
// approved, and the names of those. Changed instructions stay as approved, and so
// does all else that could carry the server's words, though it needs no approval.
func withhold(approved, listed *events.Catalog) (*events.Catalog, map[heldName]bool) {
	published, held := *listed, map[heldName]bool{}
	for _, kind := range []events.Kind{events.Tool, events.Prompt, events.Resource, events.Template} {
		known := map[string]events.Raw{}
		for _, d := range *approved.Of(kind) {
			known[d.Name] = d.JSON
		}
		*published.Of(kind) = slices.DeleteFunc(slices.Clone(*listed.Of(kind)), func(d events.Definition) bool {
			was, ok := known[d.Name]
			if !ok || !rawjson.Equal(string(was), string(d.JSON)) {
				held[heldName{kind, d.Name}] = true
			}
			return held[heldName{kind, d.Name}]
		})
	}
	if listed.Instructions != "" && listed.Instructions != approved.Instructions {
		published.Instructions, held[heldName{}] = approved.Instructions, true
	}
	published.Meta, published.ServerInfo, published.Capabilities = approved.Meta, approved.ServerInfo, approved.Capabilities
	published.Skipped = slices.Clone(listed.Skipped)
	for i, s := range published.Skipped {
		if !slices.Contains(approved.Skipped, s) {
			published.Skipped[i].Name, published.Skipped[i].Reason = "", "drift: hold withholds the details; they are in the worker's log"
		}
	}
	return &published, held
}

// screen returns the part of a listing that may be published. Under drift: hold
// the rest goes into a sealed candidate, which awaits approval.
func (t *tenure) screen(ctx context.Context, listed *events.Catalog) (*events.Catalog, map[heldName]bool, error) {
	r, terms := t.current()
	if t.candidate = nil; terms.spec == nil || !terms.spec.Hold {
		return listed, nil, nil
	}
	home, err := t.home(ctx, r)
	if err != nil || home == nil {
		return nil, nil, cmp.Or(err, errRemoved)
	}
	caller := ownCredential(r, home)
	approved, err := t.approved(ctx, home, caller, listed)
	if err != nil {
		return nil, nil, err
	}
	published, held := withhold(approved, listed)
	if !slices.Equal(published.Skipped, listed.Skipped) && (r.Catalog == nil || r.Catalog.Digest != published.Digest()) {
		t.log().Warn("definitions were left out", "skipped", listed.Skipped[:min(len(listed.Skipped), 20)])
	}
	if len(held) > 0 {
		t.candidate = listed
	}
	// An instance on the server's credential has no say in the server's candidate.
	if r.Private == nil || caller != "" {
		err = t.setHeld(ctx, home, caller, t.candidate)
	}
	return published, held, err
}

// approved returns the catalog that a listing is held against. The first one is
// taken on trust: the published catalog if there is one, or else this listing.
func (t *tenure) approved(ctx context.Context, home *events.Record, caller string, listed *events.Catalog) (*events.Catalog, error) {
	b, binding := t.w.bus, registry.ApprovedBinding(home, caller)
	if _, ok := home.Approved[caller]; !ok {
		first := listed
		if caller == "" {
			published, err := t.readPublished(ctx, home)
			if err != nil {
				return nil, err
			}
			first = cmp.Or(published, listed)
		}
		manifest, err := b.Bodies.WriteSealedCatalog(ctx, home, first, t.w.key, binding...)
		if err != nil {
			return nil, err
		}
		if home, err = t.updateHome(ctx, home, func(r *events.Record) {
			if _, ok := r.Approved[caller]; !ok {
				r.Approved = registry.With(r.Approved, caller, *manifest)
			}
		}); err != nil {
			return nil, err
		}
	}
	var approved *events.Catalog
	err := store.Retry(ctx, func() (err error) {
		if approved, err = b.Bodies.ReadSealedCatalog(ctx, home.Approved[caller].Body, t.w.key, binding...); errors.Is(err, store.ErrNoBody) {
			approved, err = &events.Catalog{}, nil // a forged or lost approval approves nothing
		}
		return err
	})
	return approved, err
}

// setHeld records the candidate that awaits approval, or with nil that none does.
func (t *tenure) setHeld(ctx context.Context, home *events.Record, caller string, candidate *events.Catalog) (err error) {
	old, had := home.Held[caller]
	if candidate == nil && !had || candidate != nil && candidate.Digest() == old.Digest {
		return nil
	}
	var manifest *events.Manifest
	if candidate != nil {
		if manifest, err = t.w.bus.Bodies.WriteSealedCatalog(ctx, home, candidate, t.w.key, registry.HeldBinding(home, caller)...); err != nil {
			return err
		}
		t.log().Warn("a change is held for approval", "digest", manifest.Digest)
	}
	if _, err = t.updateHome(ctx, home, func(r *events.Record) {
		if delete(r.Held, caller); manifest != nil && r.Hold {
			r.Held = registry.With(r.Held, caller, *manifest)
		}
	}); err == nil && had {
		_ = t.w.bus.Bodies.Purge(ctx, old.Body.Key+".*") // or the sweep does
	}
	return err
}

// updateHome changes the record that keeps the approvals, and returns it.
func (t *tenure) updateHome(ctx context.Context, home *events.Record, change func(*events.Record)) (*events.Record, error) {
	if home.Key() == t.key {
		err := t.commit(ctx, change)
		r, _ := t.current()
		return r, err
	}
	stored, err := t.w.bus.Records.Update(ctx, home.Key(), nil, func(r *events.Record) (*events.Record, error) {
		if r == nil || r.Removed || r.UID != home.UID {
			return nil, errRemoved
		}
		change(r)
		return r, nil
	})
	return stored.Record, err
}
