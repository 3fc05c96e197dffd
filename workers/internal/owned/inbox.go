package owned

import (
	"sync/atomic"

	"github.com/toolberth/toolberth/internal/wake"
)

// Inbox is how others make a server's reconciler look again. Nothing in it queues:
// the reconciler reads counts and flags, and does what they add up to.
type Inbox struct {
	Rechecks Rechecks

	wake     wake.Signal
	notified atomic.Uint64
	waiting  atomic.Int32
	arrived  wake.Broadcast
	amended  atomic.Bool
	expired  atomic.Bool
	refused  atomic.Pointer[Name]
}

// Woken has a value after anything has come in.
func (in *Inbox) Woken() <-chan struct{} { return in.wake }

// Wake has the reconciler look again, at something that it reads elsewhere.
func (in *Inbox) Wake() { in.wake.Raise() }

// Notify counts a notification that the server's lists have changed.
func (in *Inbox) Notify() {
	in.notified.Add(1)
	in.wake.Raise()
}

// Notified returns the count of notifications so far.
func (in *Inbox) Notified() uint64 { return in.notified.Load() }

// Want says that a request is waiting for a connection, until done is called.
func (in *Inbox) Want() (done func()) {
	in.waiting.Add(1)
	in.arrived.Send()
	in.wake.Raise()
	return func() { in.waiting.Add(-1) }
}

// Wanted reports whether a request is waiting for a connection now.
func (in *Inbox) Wanted() bool { return in.waiting.Load() > 0 }

// NextWant returns a channel that the next Want closes.
func (in *Inbox) NextWant() <-chan struct{} { return in.arrived.Next() }

// Amend says that the server's settings, its approval or its parent have changed.
func (in *Inbox) Amend() {
	in.amended.Store(true)
	in.wake.Raise()
}

// TakeAmended reports whether Amend was called since it was last asked.
func (in *Inbox) TakeAmended() bool { return in.amended.Swap(false) }

// Expire says that the pool has let an on-demand server's connection go.
func (in *Inbox) Expire() {
	in.expired.Store(true)
	in.wake.Raise()
}

// Expired reports whether Expire was called.
func (in *Inbox) Expired() bool { return in.expired.Load() }

// Refuse says that a connection which still answers got a 401 for a call. The zero
// Name is a call that an earlier owner saw.
func (in *Inbox) Refuse(called Name) {
	if in.refused.Swap(&called) == nil {
		in.wake.Raise()
	}
}

// Accept says that a call was answered. That ends a refusal only of the same thing,
// since a server may have tools that need no login.
func (in *Inbox) Accept(called Name) {
	if last := in.refused.Load(); last != nil && (*last == called || *last == Name{}) && in.refused.CompareAndSwap(last, nil) {
		in.wake.Raise()
	}
}

// Refused reports whether a call's refusal still stands.
func (in *Inbox) Refused() bool { return in.refused.Load() != nil }

// ForgetRefusal ends a refusal.
func (in *Inbox) ForgetRefusal() { in.refused.Store(nil) }
