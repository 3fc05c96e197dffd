package store

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// quietHeartbeat paces the heartbeats of a consumer that a [Lookout] checks. They only bring
// back one that was lost while nothing was written.
const quietHeartbeat = 15 * time.Second

var (
	errAlarm     = errors.New("a write may have been missed")
	errNoLookout = errors.New("the lookout has closed")
)

// quietRead is one consumer's place with a [Lookout]. A nil one is that of a consumer with no
// lookout, which has frequent heartbeats, as does one that does not rely on its lookout.
type quietRead struct {
	lookout *Lookout
	tenant  string
	relies  bool
	// settled, which is the reader's own, says that only a new message would give it work.
	settled bool
	taken   atomic.Uint64 // the sequence of its last message

	// These are guarded by Lookout.mu, but the reader alone replaces alarm.
	alarm    context.Context // ends when the consumer must be checked
	raise    context.CancelFunc
	expected uint64
	check    *time.Timer // nil while no write is awaited
}

func (q *quietRead) heartbeat() time.Duration {
	if q == nil || !q.relies {
		return BeatInterval
	}
	return quietHeartbeat
}

// next waits for a message. That is a short wait, unless the read is settled and in no doubt.
func (q *quietRead) next(messages jetstream.MessagesContext, doubted bool) (jetstream.Msg, error) {
	const shortWait = 3 * BeatInterval
	if q == nil || !q.relies || doubted {
		return messages.Next(jetstream.NextMaxWait(shortWait))
	}
	if q.lookout.ctx.Err() != nil {
		return nil, errNoLookout
	}
	wait := q.alarm
	if !q.settled {
		var cancel context.CancelFunc
		wait, cancel = context.WithTimeout(wait, shortWait)
		defer cancel()
	}
	msg, err := messages.Next(jetstream.NextContext(wait))
	if err == nil || !errors.Is(err, wait.Err()) {
		return msg, err
	}
	q.lookout.mu.Lock()
	defer q.lookout.mu.Unlock()
	q.alarm, q.raise = context.WithCancel(context.Background())
	return nil, errAlarm
}

func (q *quietRead) took(seq uint64) {
	if q != nil {
		q.taken.Store(seq)
		q.settled = false
	}
}

func (q *quietRead) settle(settled bool) {
	if q != nil {
		q.settled = settled
	}
}

func (q *quietRead) leave() {
	if q != nil {
		q.lookout.leave(q)
	}
}

// expectLocked raises the alarm unless the reader soon takes that sequence, or a later one.
func (q *quietRead) expectLocked(seq uint64) {
	q.expected = seq
	if q.check != nil {
		return
	}
	q.check = time.AfterFunc(BeatInterval/2, func() {
		q.lookout.mu.Lock()
		defer q.lookout.mu.Unlock()
		q.check = nil
		if q.taken.Load() < seq {
			q.raise()
		}
		if q.expected != seq {
			q.expectLocked(q.expected)
		}
	})
}
