package session

import (
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// sweepWidth is how many records a sweep reads or writes at once.
const sweepWidth = 16

// interval is the time between sweeps.
func (t *Table) interval() time.Duration { return max(min(t.idle/8, time.Second), time.Millisecond) }

// expired allows for a use that another gateway's sweep is about to note.
func (t *Table) expired(s *Session) bool { return s.idle() >= t.idle+2*t.interval() }

// Run keeps the table and the store in step until ctx ends: it notes which sessions are in
// use, saves what requests left unsaved, and ends the sessions that have been idle too long.
func (t *Table) Run(ctx context.Context) {
	ticker := time.NewTicker(t.interval())
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			t.sweep(ctx, t.idle/4)
		}
	}
}

// Flush saves what the store lacks, for a gateway that is about to stop. It does not take long.
func (t *Table) Flush() {
	if t.failing.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), storeWait)
	defer cancel()
	t.sweep(ctx, 0)
}

// sweep notes the use of each session whose record has none within that age. It stops at
// the store's first failure.
func (t *Table) sweep(ctx context.Context, age time.Duration) {
	t.mu.RLock()
	sessions, ending := slices.Collect(maps.Values(t.byID)), slices.Collect(maps.Keys(t.ending))
	t.mu.RUnlock()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(sweepWidth)
	run := func(step func() error) {
		if ctx.Err() != nil {
			return
		}
		group.Go(func() error {
			if err := step(); storeFailed(err) {
				return err
			}
			return nil
		})
	}
	for _, name := range ending {
		run(func() error {
			err := t.erase(ctx, name)
			if err == nil {
				t.tell(ctx, news{Kind: newsEnded, Session: name, Erased: true})
			}
			return err
		})
	}
	var idle []*Session
	breaks := t.peers.Breaks()
	for _, s := range sessions {
		v := s.noteUse(age)
		switch {
		case t.expired(s):
			idle = append(idle, s)
			run(func() error { return t.update(ctx, s, t.expire) })
		case v.breaks != breaks && v.seq != 0:
			run(func() error { return t.update(ctx, s, t.read) })
		case v.unsaved():
			run(func() error { return t.update(ctx, s, t.write) })
		}
	}
	_ = group.Wait() // the next sweep tries again
	for _, s := range idle {
		if t.expired(s) { // its record could not be read, and decides at the next request
			t.drop(s)
		}
	}
}

// update runs steps that may bring another gateway's changes.
func (t *Table) update(ctx context.Context, s *Session, steps func(context.Context, *Session) error) error {
	err := t.withStore(ctx, s, steps)
	t.refollow(s)
	return err
}

// noteUse puts the session's last use in its record, if that has none within that age.
func (s *Session) noteUse(age time.Duration) versions {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.active > 0 {
		s.lastUsed = time.Now()
	}
	if used := s.record.current.Used; s.lastUsed.After(used) && time.Since(used) >= age {
		s.record.current.Used = s.lastUsed
	}
	return s.record
}
