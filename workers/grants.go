package workers

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/oauth"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/upstream"
)

// leaseLimit is how long a live worker may keep the right to refresh a grant.
const leaseLimit = 45 * time.Second

// renewTokens gives the tenure its source of OAuth tokens. An explicit reconnect
// gets a new one, which reads what a login has just stored.
func (t *tenure) renewTokens(ctx context.Context, r *events.Record, e events.Endpoint) error {
	if t.tokens != nil && !r.Reconnect.Pending() {
		return nil
	}
	home := r
	if r.Private != nil {
		var err error
		if home, err = t.home(ctx, r); err != nil || home == nil {
			return errors.Join(err, errors.New("the server that this instance belongs to was removed"))
		}
	}
	web, err := upstream.HTTPClient(e)
	if err != nil {
		return err
	}
	t.flushTokens()
	grant := registry.Grant(t.w.bus, t.w.key, home, ownCredential(r, home), e.URL)
	t.tokens = oauth.NewSource(e, web, &grantStore{t: t, grant: grant, fetches: e.OAuth != nil && e.OAuth.ClientCredentials})
	return nil
}

// flushTokens lets a refresh that is under way store its rotated token.
func (t *tenure) flushTokens() {
	if t.tokens == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), handOverPatience)
	defer cancel()
	if err := t.tokens.Flush(ctx); err != nil {
		t.log().Warn("a refreshed OAuth token could not be stored, and the server may need a new login", "error", err)
	}
}

// grantStore keeps one OAuth grant in the state bucket. A refresh token may be
// good for one use only, and a draining owner, its successor and private
// instances can all hold the same one, so whoever refreshes takes a lease first.
type grantStore struct {
	t       *tenure
	grant   registry.Secret
	fetches bool // tokens can be had without a stored grant
}

func (s *grantStore) Update(ctx context.Context, f func(stored []byte) ([]byte, error)) error {
	stored, seq, err := s.grant.Read(ctx)
	if err != nil {
		return err
	}
	if stored != nil || s.fetches { // most servers have no grant, and need no lease
		release, err := s.t.w.grants.lease(ctx, s.t.w, s.grant.Key()+"=lease")
		if err != nil {
			return err
		}
		defer release()
		if stored, seq, err = s.grant.Read(ctx); err != nil {
			return err
		}
	}
	next, err := f(stored)
	if err != nil || next == nil {
		return err
	}
	return s.grant.Swap(ctx, next, seq)
}

// grantLocks keeps this worker's tenures from sharing a lease, which names only
// the worker.
type grantLocks struct{ held sync.Map }

var errLeased = errors.New("another worker is refreshing the token")

func (g *grantLocks) lease(ctx context.Context, w *Worker, key string) (release func(), err error) {
	var taken, waitingOn uint64
	var since time.Time
	err = store.Retry(ctx, func() error {
		if _, held := g.held.LoadOrStore(key, true); held {
			return errLeased
		}
		entry, err := w.bus.State.Latest(ctx, key)
		if entry.Seq != waitingOn {
			waitingOn, since = entry.Seq, time.Now()
		}
		if holder := string(entry.Value); holder != "" && holder != w.opts.ID && !w.members.roster.Dead(holder) && time.Since(since) < leaseLimit {
			err = errLeased
		}
		if err == nil {
			taken, err = w.bus.State.Swap(ctx, key, []byte(w.opts.ID), entry.Seq)
		}
		if err != nil {
			g.held.Delete(key)
		}
		return err
	})
	return func() {
		_, _ = w.bus.State.Swap(context.WithoutCancel(ctx), key, nil, taken) // or it runs out
		g.held.Delete(key)
	}, err
}
