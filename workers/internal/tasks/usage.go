package tasks

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/store"
)

const (
	// maxUnfinished and maxKept cap one caller's tasks: those that are not over, and all.
	maxUnfinished, maxKept = 200, 2000
	// recordBytes is what a record counts for, which also bounds the mirror.
	recordBytes = 8 << 10
)

// share is the part of the bucket's limit, in eighths, that one caller and all of them may fill.
type share struct{ caller, all int64 }

// What is stored for a task that has begun has more room than a new task. The last eighth
// is for records, so that a task can always be given an outcome.
var (
	forNew   = share{caller: 2, all: 6}
	forBegun = share{caller: 4, all: 7}
)

// amount is what some tasks take up.
type amount struct {
	unfinished, kept int
	bytes            int64
}

func (a amount) plus(b amount, sign int) amount {
	return amount{a.unfinished + sign*b.unfinished, a.kept + sign*b.kept, a.bytes + int64(sign)*b.bytes}
}

// usage counts the tasks in the mirror, and those that this worker is about to store.
// Workers that accept tasks at the same moment can together pass a cap by a few.
type usage struct {
	mu      sync.Mutex
	limit   int64 // of the bucket; its default until that has been read
	all     amount
	callers map[budget.Owner]amount
}

func (r *record) owner() budget.Owner { return budget.Owner{Tenant: r.Tenant, Caller: r.Caller} }

func (r *record) amount() amount {
	a := amount{kept: 1, bytes: int64(recordBytes + r.Bytes)}
	if !r.State.Over() {
		a.unfinished = 1
	}
	return a
}

func (u *usage) readLimit(ctx context.Context, bucket store.Tasks) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	_ = store.Retry(ctx, func() error { // or the last one stands
		limit, err := bucket.Limit(ctx)
		if err == nil {
			u.mu.Lock()
			u.limit = limit
			u.mu.Unlock()
		}
		return err
	})
}

// replace counts one version of a task in place of another. Either may be nil.
func (u *usage) replace(old, next *record) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if old != nil {
		u.addLocked(old.owner(), old.amount(), -1)
	}
	if next != nil {
		u.addLocked(next.owner(), next.amount(), 1)
	}
}

func (u *usage) addLocked(owner budget.Owner, a amount, sign int) {
	u.all, u.callers[owner] = u.all.plus(a, sign), u.callers[owner].plus(a, sign)
	if u.callers[owner] == (amount{}) {
		delete(u.callers, owner)
	}
}

// reserveTask counts a new task with arguments of that size until release is called.
func (u *usage) reserveTask(owner budget.Owner, size int) (release func(), refusal *events.Error) {
	return u.reserve(owner, amount{1, 1, int64(recordBytes + size)}, forNew)
}

// reserveBody counts a result, a question or an answer until release is called.
func (u *usage) reserveBody(owner budget.Owner, size int) (release func(), refusal *events.Error) {
	return u.reserve(owner, amount{bytes: int64(size)}, forBegun)
}

func (u *usage) reserve(owner budget.Owner, want amount, room share) (release func(), refusal *events.Error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	own, most := u.callers[owner].plus(want, 1), u.limit/8*room.caller
	switch {
	case want.bytes > most:
		return nil, events.Errorf(events.TooLarge, "%d bytes do not fit in the %d that the store has for one caller's tasks; raise --max-store", want.bytes, most)
	case want.kept > 0 && own.unfinished > maxUnfinished:
		refusal = events.Errorf(events.Busy, "this caller has %d tasks that are not over; wait for one, or cancel it", maxUnfinished)
	case want.kept > 0 && own.kept > maxKept:
		refusal = events.Errorf(events.Busy, "this caller has %d tasks that have not expired; give them a shorter TTL", maxKept)
	case own.bytes > most:
		refusal = events.Errorf(events.Busy, "this caller's tasks fill the %d bytes that the store has for them, until some expire", most)
	case u.all.bytes+want.bytes > u.limit/8*room.all:
		refusal = events.Errorf(events.Busy, "the store is full of tasks, until some expire")
	}
	if refusal != nil {
		refusal.RetryAfter = events.Duration(5 * time.Second)
		return nil, refusal
	}
	u.addLocked(owner, want, 1)
	return func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.addLocked(owner, want, -1)
	}, nil
}

func errNoBucket(bucket store.Tasks, cause error) *events.Error {
	if errors.Is(cause, store.ErrNoStore) {
		return events.Errorf(events.Unavailable, "the bucket %s could not be made: the NATS account needs room for it, or the worker a --max-store within the account's limits", bucket.Name)
	}
	return events.Errorf(events.Unavailable, "this worker has not read the bucket %s yet; if that lasts, give it what `toolberth permissions worker` prints", bucket.Name)
}
