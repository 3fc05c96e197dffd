// Package keyring keeps a process's fleet key as the store says, and rotates it.
//
// A [Holder] follows the ring in the store's identity. [Rotate] moves that ring through its
// steps, and after each calls the roll of the holders until all have followed.
package keyring

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

// Options say where else a [Holder] may find a new key. The first to ask for one gives them.
type Options struct {
	// Reread, if set, returns the texts of the process's key files as they are now.
	Reread func() []string
	Logger *slog.Logger
}

// Holder is the one fleet key of all that were given the same text on one connection, so
// that a part which is made after a rotation has what the others have learnt.
type Holder struct {
	Key *seal.Key

	id      string
	place   place
	store   *store.Store
	options Options
	failed  chan error
	users   int // guarded by holders
	// rotates says that this process has run a rotation, and so needs no telling of one.
	rotates atomic.Bool

	ctx       context.Context // ends when its last user has released it
	stop      context.CancelFunc
	follow    sync.Once
	following sync.WaitGroup

	// syncing keeps an earlier read of the ring from being adopted after a later.
	syncing sync.Mutex
	mu      sync.Mutex
	ring    seal.Ring // the last that was adopted
	workers []string
	subs    []*nats.Subscription
}

type place struct {
	conn         *nats.Conn
	namespace    events.Namespace
	domain, text string
}

var holders = struct {
	sync.Mutex
	at map[place]*Holder
}{at: map[place]*Holder{}}

// Hold returns the holder of a key's text, for the caller to release, and whether it is
// new. It does no I/O.
func Hold(s *store.Store, text string, o Options) (h *Holder, isNew bool, err error) {
	holders.Lock()
	defer holders.Unlock()
	at := place{s.Conn, s.Namespace, s.Domain, text}
	if holders.at[at] == nil {
		key, err := seal.Parse(text)
		if err != nil {
			return nil, false, err
		}
		if o.Logger == nil {
			o.Logger = slog.New(slog.DiscardHandler)
		}
		h = &Holder{Key: key, id: rand.Text(), place: at, store: s, options: o, failed: make(chan error, 1)}
		h.ctx, h.stop = context.WithCancel(context.Background())
		holders.at[at] = h
	}
	h = holders.at[at]
	h.users++
	return h, h.users == 1, nil
}

// Release undoes one Hold.
func (h *Holder) Release() {
	holders.Lock()
	h.users--
	last := h.users == 0
	if last {
		delete(holders.at, h.place)
	}
	holders.Unlock()
	if !last {
		return
	}
	h.stop()
	h.follow.Do(func() {})
	h.following.Wait()
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, sub := range h.subs {
		_ = sub.Unsubscribe() // the connection may have closed
	}
}

// AnswerFor has the holder answer the roll for a worker.
func (h *Holder) AnswerFor(worker string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.workers = append(slices.Clip(h.workers), worker)
}

// Failed receives an error if a rotation has ended without this process.
func (h *Holder) Failed() <-chan error { return h.failed }

// Follow keeps the key current in the background, until the holder is released.
func (h *Holder) Follow() {
	h.follow.Do(func() {
		h.following.Go(func() { h.store.State.FollowFleet(h.ctx, h.changed) })
	})
}

func (h *Holder) changed(fleet store.Fleet) {
	if fleet.Ring == h.adopted() {
		return
	}
	fleet, _ = h.reread(h.ctx) // after a failure there is nothing to follow until the next change
	if fleet.Had(h.Key.ID()) && !fleet.Rotating() {
		err := fleet.Admit(h.Key.ID())
		select {
		case h.failed <- err:
			h.options.Logger.Error("this process has missed a key rotation", "error", err)
		default:
		}
	}
}

// Sync makes the key current, and keeps it so from then on. It returns the store's
// identity, and fails if the key is not that store's.
func (h *Holder) Sync(ctx context.Context) (store.Fleet, error) {
	fleet, err := h.read(ctx)
	if err == nil {
		err = fleet.Admit(h.Key.ID())
	}
	if err == nil {
		h.Follow()
	}
	return fleet, err
}

// Provision is [store.Store.Provision] with the key that the store has now.
func (h *Holder) Provision(ctx context.Context, s *store.Store, replicas int, waiting func(error)) (store.Fleet, error) {
	for {
		tried := h.Key.ID()
		fleet, err := s.Provision(ctx, tried, replicas, waiting)
		if err != nil && !errors.Is(err, store.ErrWrongKey) {
			return fleet, err
		}
		h.Follow()
		if err == nil && fleet.Ring == h.adopted() {
			return fleet, nil
		}
		if _, failure := h.reread(ctx); failure != nil && !errors.Is(failure, store.ErrNoStore) {
			return fleet, failure
		} else if err == nil || h.Key.ID() == tried {
			return fleet, err
		}
	}
}

func (h *Holder) adopted() seal.Ring {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.ring
}
