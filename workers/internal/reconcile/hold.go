package reconcile

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// holder keeps back what is new or changed until a person approves it, for a server
// with drift: hold.
type holder struct {
	store     *store.Store
	key       *seal.Key
	record    *owned.Record
	candidate *events.Catalog // the last listing, while part of it is held
}

// withhold returns listed without the definitions that are new or changed since
// approved, and the names of those. Changed instructions stay as approved, and so
// does all else that could carry the server's words, though it needs no approval.
func withhold(approved, listed *events.Catalog) (*events.Catalog, map[owned.Name]bool) {
	published, held := *listed, map[owned.Name]bool{}
	for _, kind := range []events.Kind{events.Tool, events.Prompt, events.Resource, events.Template} {
		known := map[string]events.Raw{}
		for _, d := range *approved.Of(kind) {
			known[d.Name] = d.JSON
		}
		*published.Of(kind) = slices.DeleteFunc(slices.Clone(*listed.Of(kind)), func(d events.Definition) bool {
			was, ok := known[d.Name]
			if !ok || !rawjson.Equal(string(was), string(d.JSON)) {
				held[owned.Name{Kind: kind, Name: d.Name}] = true
			}
			return held[owned.Name{Kind: kind, Name: d.Name}]
		})
	}
	if listed.Instructions != "" && listed.Instructions != approved.Instructions {
		published.Instructions, held[owned.Name{}] = approved.Instructions, true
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
// the rest goes into a sealed candidate, which awaits approval. It leaves the digest to its caller.
func (h *holder) screen(ctx context.Context, listed *events.Catalog) (offered, error) {
	r, settings := h.record.Current()
	h.candidate = nil
	if settings.Spec == nil || !settings.Spec.Hold {
		return offered{catalog: listed}, nil
	}
	parent, err := h.record.Parent(ctx)
	if err != nil || parent == nil {
		return offered{}, cmp.Or(err, owned.ErrRemoved)
	}
	caller := owned.CredentialOwner(r, parent)
	approved, err := h.approved(ctx, parent, caller, listed)
	if err != nil {
		return offered{}, err
	}
	published, held := withhold(approved, listed)
	if !slices.Equal(published.Skipped, listed.Skipped) && (r.Catalog == nil || r.Catalog.Digest != published.Digest()) {
		h.record.Log().Warn("definitions were left out", "skipped", listed.Skipped[:min(len(listed.Skipped), 20)])
	}
	if len(held) > 0 {
		h.candidate = listed
	}
	// An instance on the server's credential has no say in the server's candidate.
	if r.Private == nil || caller != "" {
		err = h.setHeld(ctx, parent, caller, h.candidate)
	}
	return offered{catalog: published, held: held, approval: approvalOf(parent)}, err
}

// approved returns the catalog that a listing is held against. The first one is
// taken on trust: the published catalog if there is one, or else this listing.
func (h *holder) approved(ctx context.Context, parent *events.Record, caller string, listed *events.Catalog) (*events.Catalog, error) {
	binding := registry.ApprovedBinding(parent, caller)
	if _, ok := parent.Approved[caller]; !ok {
		first := listed
		if caller == "" {
			published, err := owned.ReadPublished(ctx, h.store.Bodies, parent)
			if err != nil {
				return nil, err
			}
			first = cmp.Or(published, listed)
		}
		manifest, err := h.store.Bodies.WriteSealedCatalog(ctx, parent, first, h.key, binding...)
		if err != nil {
			return nil, err
		}
		if parent, err = h.record.UpdateParent(ctx, parent, func(r *events.Record) {
			if _, ok := r.Approved[caller]; !ok {
				r.Approved = registry.With(r.Approved, caller, *manifest)
			}
		}); err != nil {
			return nil, err
		}
	}
	var approved *events.Catalog
	err := store.Retry(ctx, func() (err error) {
		if approved, err = h.store.Bodies.ReadSealedCatalog(ctx, parent.Approved[caller].Body, h.key, binding...); errors.Is(err, store.ErrNoBody) {
			approved, err = &events.Catalog{}, nil // a forged or lost approval approves nothing
		}
		return err
	})
	return approved, err
}

// setHeld records the candidate that awaits approval, or with nil that none does.
func (h *holder) setHeld(ctx context.Context, parent *events.Record, caller string, candidate *events.Catalog) (err error) {
	old, had := parent.Held[caller]
	if candidate == nil && !had || candidate != nil && candidate.Digest() == old.Digest {
		return nil
	}
	var manifest *events.Manifest
	if candidate != nil {
		if manifest, err = h.store.Bodies.WriteSealedCatalog(ctx, parent, candidate, h.key, registry.HeldBinding(parent, caller)...); err != nil {
			return err
		}
		h.record.Log().Warn("a change is held for approval", "digest", manifest.Digest)
	}
	if _, err = h.record.UpdateParent(ctx, parent, func(r *events.Record) {
		delete(r.Held, caller)
		if manifest != nil && r.Hold {
			r.Held = registry.With(r.Held, caller, *manifest)
		}
	}); err == nil && had {
		_ = h.store.Bodies.Purge(ctx, old.Body.Key+".*") // or the sweep does
	}
	return err
}

// recall reads the candidate that an earlier owner held, and reports whether nothing of
// it is lost.
func (h *holder) recall(ctx context.Context) (bool, error) {
	r, _ := h.record.Current()
	if !r.Hold {
		return true, nil
	}
	parent, err := h.record.Parent(ctx)
	if err != nil || parent == nil {
		return false, cmp.Or(err, owned.ErrRemoved)
	}
	caller := owned.CredentialOwner(r, parent)
	held, ok := parent.Held[caller]
	if !ok || r.Private != nil && caller == "" {
		return true, nil
	}
	err = store.Retry(ctx, func() (err error) {
		h.candidate, err = h.store.Bodies.ReadSealedCatalog(ctx, held.Body, h.key, registry.HeldBinding(parent, caller)...)
		if errors.Is(err, store.ErrNoBody) {
			return nil
		}
		return err
	})
	return h.candidate != nil, err
}
