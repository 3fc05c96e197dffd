package connections

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/oauth"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/upstream"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

const (
	// lockLimit is how long a live worker may keep the right to refresh a grant.
	lockLimit = 45 * time.Second
	// saveTimeout bounds the wait for a refreshed token to be stored.
	saveTimeout = 5 * time.Second
)

// renewTokens gives the slot its source of OAuth tokens. An explicit reconnect
// gets a new one, which reads what a login has just stored.
func (s *Slot) renewTokens(ctx context.Context, r *events.Record, e events.Endpoint) error {
	if s.tokens != nil && !r.Reconnect.Pending() {
		return nil
	}
	parent := r
	if r.Private != nil {
		var err error
		if parent, err = s.server.Record.Parent(ctx); err != nil || parent == nil {
			return errors.Join(err, errors.New("the server that this instance belongs to was removed"))
		}
	}
	web, err := upstream.HTTPClient(e, s.pool.guard)
	if err != nil {
		return err
	}
	s.SaveTokens()
	grant := registry.Grant(s.pool.opts.Store, s.pool.opts.Key, parent, owned.CredentialOwner(r, parent), e.URL)
	s.tokens = oauth.NewSource(e, web, &grantStore{locks: s.pool.locks, grant: grant, fetches: e.OAuth != nil && e.OAuth.ClientCredentials})
	s.tokens.OnNote(func(note string) {
		s.server.Record.Log().Warn("an OAuth provider departs from the specification", "how", note)
	})
	return nil
}

// SaveTokens lets an OAuth refresh that is under way store its rotated token.
func (s *Slot) SaveTokens() {
	if s.tokens == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), saveTimeout)
	defer cancel()
	if err := s.tokens.Flush(ctx); err != nil {
		s.server.Record.Log().Warn("a refreshed OAuth token could not be stored, and the server may need a new login", "error", err)
	}
}

// grantStore keeps one OAuth grant in the state bucket. A refresh token may be
// good for one use only, and a draining owner, its successor and private
// instances can all hold the same one, so whoever refreshes takes a lock first.
type grantStore struct {
	locks   *oauthRefreshLocks
	grant   registry.Secret
	fetches bool // tokens can be had without a stored grant
}

func (s *grantStore) Update(ctx context.Context, f func(stored []byte) ([]byte, error)) error {
	stored, seq, err := s.grant.Read(ctx)
	if err != nil {
		return err
	}
	if stored != nil || s.fetches { // most servers have no grant, and need no lock
		release, err := s.locks.lock(ctx, s.grant.Key()+"=lease")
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
	err = s.grant.Swap(ctx, next, seq)
	if !errors.Is(err, store.ErrConflict) || len(stored) == 0 {
		return err
	}
	// A key rotation writes the grant again as it was, and next may have the only refresh token that works.
	if now, seq, _ := s.grant.Read(ctx); bytes.Equal(now, stored) {
		return s.grant.Swap(ctx, next, seq)
	}
	return err
}

// oauthRefreshLocks waits for a [store.Lease] on behalf of one of the worker's servers.
type oauthRefreshLocks struct {
	state  store.State
	worker string
	dead   func(worker string) bool
	// held keeps this worker's servers from sharing a lock, which names only the worker.
	held sync.Map
}

var errLocked = errors.New("another worker is refreshing the token")

func (l *oauthRefreshLocks) lock(ctx context.Context, key string) (release func(), err error) {
	lease := l.state.Lease(key, l.worker, lockLimit, l.dead)
	err = store.Retry(ctx, func() error {
		if _, held := l.held.LoadOrStore(key, true); held {
			return errLocked
		}
		err := lease.Take(ctx)
		if err != nil {
			l.held.Delete(key)
		}
		if errors.Is(err, store.ErrConflict) {
			return errLocked
		}
		return err
	})
	return func() {
		lease.Release(ctx)
		l.held.Delete(key)
	}, err
}
