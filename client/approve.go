package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/keyring"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/store"
)

// ErrNothingHeld is returned for a server with no change that awaits approval.
var ErrNothingHeld = errors.New("no change is held")

// Held is a change that awaits approval.
type Held struct {
	// Digest identifies Candidate, and is what [Client.Approve] takes.
	Digest string
	// Approved is the catalog last approved, and Candidate the one now listed.
	Approved  *events.Catalog
	Candidate *events.Catalog
}

// Held returns a server's change that awaits approval. With a caller's name, it
// is the change in the catalog of that caller's own credential. It needs the
// fleet key.
func (c *Client) Held(ctx context.Context, server, caller string) (*Held, error) {
	_, held, err := c.approver.held(ctx, server, caller)
	return held, err
}

// approver reads and releases held changes to catalogs.
type approver struct {
	store         *store.Store
	tenant, actor string
	mirror        *mirror
	keys          *keyring.Holder
}

func (a approver) held(ctx context.Context, server, caller string) (*events.Record, *Held, error) {
	if err := checkKey(ctx, a.keys); err != nil {
		return nil, nil, err
	}
	stored, err := a.store.Records.Read(ctx, events.KeyOf(a.tenant, server))
	r := stored.Record
	if err != nil {
		return nil, nil, err
	}
	if r == nil || r.Removed {
		return nil, nil, a.mirror.unknown(server)
	}
	candidate, ok := r.Held[caller]
	if !ok {
		return nil, nil, fmt.Errorf("server %q: %w", server, ErrNothingHeld)
	}
	held := new(Held)
	if held.Candidate, err = a.store.Bodies.ReadSealedCatalog(ctx, candidate.Body, a.keys.Key, registry.HeldBinding(r, caller)...); err != nil {
		return nil, nil, err
	}
	held.Digest = held.Candidate.Digest()
	held.Approved, err = a.store.Bodies.ReadSealedCatalog(ctx, r.Approved[caller].Body, a.keys.Key, registry.ApprovedBinding(r, caller)...)
	if errors.Is(err, store.ErrNoBody) {
		// The owner then holds everything back, and approving is the way out.
		held.Approved, err = &events.Catalog{}, nil
	}
	return r, held, err
}

// Approve releases the held change that has the given digest, and fails if the
// server has changed again since. While the server is ready, it returns once the
// change is published. It needs the fleet key.
func (c *Client) Approve(ctx context.Context, server, caller, digest string) error {
	began := time.Now()
	err := c.approver.approve(ctx, server, caller, digest)
	what := digest
	if caller != "" {
		what += " for " + caller
	}
	c.auditor.record(ctx, c.auditor.act(ctx, audit.Approve, server, what, began, err))
	return err
}

func (a approver) approve(ctx context.Context, server, caller, digest string) error {
	r, held, err := a.held(ctx, server, caller)
	if err != nil {
		return err
	}
	changedAgain := fmt.Errorf("the held change of %q is not %s: review it again with `toolberth diff`", server, digest)
	if held.Digest != digest {
		return changedAgain
	}
	approved, err := a.store.Bodies.WriteSealedCatalog(ctx, r, held.Candidate, a.keys.Key, registry.ApprovedBinding(r, caller)...)
	if err != nil {
		return err
	}
	if _, err := a.store.Records.Update(ctx, r.Key(), nil, func(now *events.Record) (*events.Record, error) {
		switch {
		case now == nil || now.UID != r.UID:
			return nil, a.mirror.unknown(server)
		case now.Approved[caller] == *approved:
			return nil, store.Unchanged
		case now.Held[caller].Digest != digest:
			return nil, changedAgain
		}
		delete(now.Held, caller)
		now.Approved = registry.With(now.Approved, caller, *approved)
		if caller == "" {
			now.ApprovedBy = cmp.Or(audit.Person(ctx), audit.Actor(ctx, a.actor))
		}
		return now, nil
	}); err != nil {
		return err
	}
	a.mirror.catchUp(ctx, server, func(s *Server) bool {
		if s == nil {
			return true
		}
		// One that lists but refuses calls needs a login, and has no retry.
		connected := s.status.State == events.Ready || s.status.State == events.NeedsAuth && s.record.Retry == nil
		return s.record.Approved[caller] == *approved &&
			(caller != "" || !connected || s.status.Digest == digest || s.status.Held)
	})
	if caller != "" || !registry.MaySleep(r) {
		return nil
	}
	// If no owner had the candidate in hand, only a listing publishes it.
	_, err = a.store.Records.Update(ctx, r.Key(), nil, func(now *events.Record) (*events.Record, error) {
		if now == nil || !now.Asleep || now.Catalog == nil || now.Catalog.Digest == digest {
			return nil, store.Unchanged
		}
		registry.ListAgain(now, time.Now())
		return now, nil
	})
	return err
}
