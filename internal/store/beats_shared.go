package store

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/roster"
)

// rosterInUse has a store's roster while anyone shares it. Its lock comes before that of the roster.
type rosterInUse struct {
	sync.Mutex
	roster *sharedRoster
}

// sharedRoster hears the beats and counts the ticks for all the clients of one [Store].
type sharedRoster struct {
	roster.Roster
	beats   *nats.Subscription
	stop    chan struct{}
	ticking sync.WaitGroup

	usersMu sync.RWMutex // held for reading while they are told
	users   map[*func(bool)]struct{}
}

// Share returns the store's roster, which is kept current until leave is called. Tell is
// called at every tick and change, with whether the live workers have changed. It must be quick.
func (b Beats) Share(ctx context.Context, tell func(changed bool)) (_ *roster.Roster, leave func(), err error) {
	r, err := b.joinRoster(&tell)
	if err != nil {
		return nil, nil, err
	}
	// Without this, workers are missing until their next beats. A stored beat may be
	// seconds old, so it must not prolong the life of one that is known.
	_ = b.Read(ctx, func(w events.Worker) {
		if !r.HeardOf(w.ID) {
			r.hear(w)
		}
	})
	return &r.Roster, func() { b.leaveRoster(r, &tell) }, nil
}

func (b Beats) joinRoster(user *func(bool)) (r *sharedRoster, err error) {
	b.inUse.Lock()
	defer b.inUse.Unlock()
	r = b.inUse.roster
	if r == nil {
		r = &sharedRoster{stop: make(chan struct{}), users: map[*func(bool)]struct{}{}}
		if r.beats, err = b.Hear(r.hear); err != nil {
			return nil, err
		}
		r.ticking.Go(r.tick)
		b.inUse.roster = r
	}
	r.usersMu.Lock()
	defer r.usersMu.Unlock()
	r.users[user] = struct{}{}
	return r, nil
}

func (b Beats) leaveRoster(r *sharedRoster, user *func(bool)) {
	b.inUse.Lock()
	r.usersMu.Lock()
	delete(r.users, user)
	last := len(r.users) == 0
	r.usersMu.Unlock()
	if last {
		b.inUse.roster = nil
	}
	b.inUse.Unlock()
	if last {
		_ = r.beats.Unsubscribe() // the connection may have closed
		close(r.stop)
		r.ticking.Wait()
	}
}

func (r *sharedRoster) hear(w events.Worker) {
	if r.Hear(w) {
		r.tell(true)
	}
}

func (r *sharedRoster) tick() {
	ticker := time.NewTicker(BeatInterval)
	defer ticker.Stop()
	for {
		select {
		case <-r.stop:
			return
		case <-ticker.C:
			r.tell(r.Tick(false))
		}
	}
}

func (r *sharedRoster) tell(changed bool) {
	r.usersMu.RLock()
	defer r.usersMu.RUnlock()
	for user := range r.users {
		(*user)(changed)
	}
}
