package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/toolset"
)

const (
	// sweepInterval bounds how long an expired token's Done stays open. A timer
	// for each token would not follow the wall clock through a suspend.
	sweepInterval = 250 * time.Millisecond
	// confirmWithin is how long a token read from the leader is trusted without
	// the follower having seen it. If its key is deleted first, the follower never will.
	confirmWithin = 30 * time.Second
)

// Directory knows the fleet's tokens, and turns credentials into callers. While
// NATS is out of reach it goes by what it last knew. It is safe for concurrent use.
type Directory struct {
	store *store.Store
	key   *seal.Key
	log   *slog.Logger
	// toolsets are those that callers are limited to.
	toolsets *toolset.Mirror

	mu     sync.RWMutex
	tokens map[string]*known // by ID
	mortal map[string]*known // those of tokens that the sweep must look at
	locals map[string]*Caller
	// vouched has the callers that are stored nowhere, by the claims in their assertions.
	vouched map[string]*known
	// limiters has each rate limit in use. A token's grants share its own, and a person's one another's.
	limiters map[allowance]*rate.Limiter
	// loaded is set once the whole bucket has been read.
	loaded atomic.Bool
	// door is set before any request is served.
	door Door

	misses *rate.Limiter
	// synced is signalled after each full read of the bucket.
	synced chan struct{}

	ctx        context.Context // ends with Close
	stop       context.CancelFunc
	background sync.WaitGroup
}

// known is a token as the directory has it.
type known struct {
	stored
	caller *Caller
	end    func() // closes caller.done, once
	// unconfirmed is when it was read from the leader, until the follower has
	// seen it. Directory.mu guards it.
	unconfirmed time.Time
	// refreshed is a grant's latest Refreshed. Directory.mu guards it.
	refreshed time.Time
}

// allowance names a rate limit, and the token or person that has it.
type allowance struct {
	holder string
	rate   Rate
}

// Open returns a directory once it has read every token. The context bounds
// only that wait.
func Open(ctx context.Context, b *store.Store, key *seal.Key, log *slog.Logger) (*Directory, error) {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	d := &Directory{
		store: b, key: key, log: log, toolsets: toolset.NewMirror(b.State, key),
		tokens: map[string]*known{}, mortal: map[string]*known{}, locals: map[string]*Caller{},
		vouched: map[string]*known{}, limiters: map[allowance]*rate.Limiter{},
		misses: rate.NewLimiter(missesPerSecond, missesPerSecond), synced: make(chan struct{}, 1),
	}
	d.ctx, d.stop = context.WithCancel(context.WithoutCancel(ctx))
	broken := make(chan error, 1)
	d.background.Go(func() {
		b.State.Follow(d.ctx, keyPrefix+"*", store.Follower{
			Entry: d.follow,
			Synced: func() {
				d.loaded.Store(true)
				offer(d.synced, struct{}{})
			},
			Broken: func(err error) { offer(broken, err) },
		})
	})
	d.background.Go(d.sweep)

	var last error
	for ctx.Err() == nil && !errors.Is(last, store.ErrNoStore) {
		select {
		case <-d.synced:
			return d, nil
		case last = <-broken:
		case <-ctx.Done():
		}
	}
	d.Close()
	return nil, fmt.Errorf("reading the tokens: %w", errors.Join(ctx.Err(), last))
}

func offer[T any](c chan<- T, value T) {
	select {
	case c <- value:
	default:
	}
}

// Close stops following the tokens. From then on none is accepted, since a
// revocation would go unseen.
func (d *Directory) Close() {
	d.stop()
	d.background.Wait()
	d.toolsets.Close()
	d.mu.Lock()
	defer d.mu.Unlock()
	for id := range d.tokens {
		d.forgetLocked(id)
	}
	for _, k := range d.vouched {
		k.end()
	}
	clear(d.vouched)
}

func (d *Directory) follow(e store.Entry) {
	id := strings.TrimPrefix(e.Key, keyPrefix)
	d.mu.Lock()
	defer d.mu.Unlock()
	if e.Value == nil {
		d.forgetLocked(id)
		if k := d.tokens[id]; k != nil && k.Grant != nil {
			delete(d.tokens, id) // grants come and go, and a restore brings none back
		}
		return
	}
	s, err := unseal(d.key, id, e.Value)
	if err != nil {
		d.log.Warn("refusing a token that cannot be read", "error", err)
		d.forgetLocked(id)
		return
	}
	d.learnLocked(s).unconfirmed = time.Time{}
}

// learn takes a token that this process has just written.
func (d *Directory) learn(s stored) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx.Err() == nil {
		d.learnLocked(s)
	}
}

// learnLocked takes a stored token. Revoking is the only change to what a token
// allows, so the order in which the follower and a read from the leader report
// does not matter, and an old value written back revives nothing here.
func (d *Directory) learnLocked(s stored) *known {
	k := d.tokens[s.ID]
	if k == nil || k.Revoked.IsZero() && !s.Revoked.IsZero() {
		d.forgetLocked(s.ID)
		k = d.newKnownLocked(s, signedToken(d.key, s.Tenant, s.ID))
		d.tokens[s.ID], d.mortal[s.ID] = k, k
	}
	if s.Grant != nil && s.Grant.Refreshed.After(k.refreshed) {
		k.refreshed = s.Grant.Refreshed
	}
	return k
}

func (d *Directory) newKnownLocked(s stored, assertion *seal.Signed) *known {
	c := &Caller{
		ID: s.ID, Name: s.Caller, Tenant: s.Tenant, Role: s.Role, Servers: s.Servers, Tools: s.Tools,
		rate: s.Rate, expires: s.Expires, Person: s.Person, Groups: s.Groups, assertion: assertion, done: make(chan struct{}),
		Toolset: s.Toolset, mirror: d.toolsets,
	}
	if s.Toolset != "" {
		c.sets = []toolset.Ref{d.toolsets.Ref(s.Tenant, s.Toolset)}
	}
	if s.Rate.Count > 0 {
		shared := allowance{cmp.Or(s.Parent(), s.ID), s.Rate}
		if IsPerson(s.Caller) {
			shared.holder = s.Caller
		}
		if d.limiters[shared] == nil {
			d.limiters[shared] = rate.NewLimiter(rate.Limit(float64(s.Rate.Count)/s.Rate.Per.Seconds()), s.Rate.Count)
		}
		c.limiter = d.limiters[shared]
	}
	return &known{stored: s, caller: c, end: sync.OnceFunc(func() { close(c.done) }), unconfirmed: time.Now()}
}

// forgetLocked ends a token. A revoked one stays known as such.
func (d *Directory) forgetLocked(id string) {
	if k := d.tokens[id]; k != nil && k.Revoked.IsZero() {
		k.end()
		delete(d.tokens, id)
		delete(d.mortal, id)
	}
}

// orphanedLocked reports whether k is a grant whose token has ended. One that is
// unknown may be yet to come, unless the follower has seen the grant, which is younger.
func (d *Directory) orphanedLocked(k *known) bool {
	if k.Parent() == "" {
		return false
	}
	if parent := d.tokens[k.Parent()]; parent != nil {
		return !parent.active()
	}
	return d.loaded.Load() && k.unconfirmed.IsZero()
}

func (d *Directory) sweep() {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-d.ctx.Done():
			return
		case <-ticker.C:
			d.sweepOnce(time.Now())
		}
	}
}

func (d *Directory) sweepOnce(now time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for claims, k := range d.vouched {
		if k.State(now) != Active {
			k.end()
			delete(d.vouched, claims)
		}
	}
	for id, k := range d.mortal {
		switch {
		case k.State(now) != Active || d.orphanedLocked(k):
			k.end()
			delete(d.mortal, id)
		case k.unconfirmed.IsZero() && k.Expires.IsZero():
			delete(d.mortal, id)
		case !k.unconfirmed.IsZero() && now.Sub(k.unconfirmed) > confirmWithin:
			d.forgetLocked(id)
		}
	}
}
